//! Compares a recording with the workload's own account. Each check gives what it found.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, bail, ensure};

use super::account::{Account, BYTES, Made, ROUND};
use super::trace::{Kind, Recorded, Trace, Work};

const FILL: &str = "hipMemsetAsync";
const COPY: &str = "hipMemcpyAsync";
const WAIT: &str = "hipStreamSynchronize";

/// How far two clocks may disagree, or a GPU's time stamps overlap.
const TOLERANCE_NS: u64 = 20_000;

pub type Check = fn(&Pairing) -> Result<String>;

/// These hold of a process that was killed too.
pub const OF_WORK: [(&str, Check); 7] = [
    ("ranges", ranges),
    ("kernels", kernels),
    ("copies", copies),
    ("joins", joins),
    ("order", order),
    ("windows", windows),
    ("events", events),
];

/// The calls that were made, each with its record.
pub struct Pairing<'a> {
    trace: &'a Trace,
    rounds: Vec<Round<'a>>,
    /// Says how many calls there were.
    pub summary: String,
}

/// What one stream was given between two waits.
struct Round<'a> {
    thread: u32,
    steps: Vec<Step<'a>>,
    wait: &'a Recorded,
    elapsed_ns: u64,
}

/// A fill or a copy.
struct Step<'a> {
    made: &'a Made,
    call: &'a Recorded,
    work: &'a [Work],
}

impl<'a> Pairing<'a> {
    /// Fails unless each thread's records are its calls, in order and at the right times.
    pub fn new(account: &'a Account, trace: &'a Trace) -> Result<Self> {
        let mut rounds = Vec::new();
        for thread in &account.threads {
            let recorded = trace.calls.get(&thread.id).map_or(&[][..], Vec::as_slice);
            let (found, made) = (recorded.len(), thread.calls.len());
            ensure!(found == made, "a thread made {made} HIP calls, and {found} were recorded");
            let (mut steps, mut elapsed_ms) = (Vec::new(), thread.elapsed_ms.iter());
            for (made, call) in thread.calls.iter().zip(recorded) {
                let name = &*made.name;
                ensure!(name == call.name, "{name} was recorded as {}", call.name);
                let early_ns = made.before_ns.saturating_sub(call.start_ns);
                let off_ns = early_ns.max(call.end_ns.saturating_sub(made.after_ns));
                ensure!(off_ns <= TOLERANCE_NS, "{name} is {} off the system's clock", us(off_ns));
                if name == FILL || name == COPY {
                    let work = trace.work.get(&call.correlation_id).map_or(&[][..], Vec::as_slice);
                    steps.push(Step { made, call, work });
                } else if name == WAIT {
                    let elapsed_ns = elapsed_ms.next().map_or(0, |ms| (ms * 1e6) as u64);
                    let steps = std::mem::take(&mut steps);
                    rounds.push(Round { thread: thread.id, steps, wait: call, elapsed_ns });
                }
            }
        }
        ensure!(!rounds.is_empty(), "the workload did nothing on a GPU");
        let calls: usize = account.threads.iter().map(|thread| thread.calls.len()).sum();
        let threads = account.threads.len();
        let summary = format!("{calls} HIP calls of {threads} threads, in order and on time");
        Ok(Self { trace, rounds, summary })
    }

    fn steps(&self, name: &'static str) -> impl Iterator<Item = &Step<'a>> {
        let all = self.rounds.iter().flat_map(|round| &round.steps);
        all.filter(move |step| step.made.name == name)
    }
}

fn us(ns: u64) -> String {
    format!("{:.1} us", ns as f64 / 1e3)
}

fn ranges(Pairing { trace, rounds, .. }: &Pairing) -> Result<String> {
    let (found, made) = (trace.ranges.len(), rounds.len());
    ensure!(found == made, "{made} ROCTx ranges were made, and {found} recorded");
    for Round { thread, steps, wait, .. } in rounds {
        let first = steps.first().map_or(*wait, |step| step.call);
        let is_held = trace.ranges.iter().any(|(range, end_ns)| {
            let is_named = range.thread == *thread && range.name.as_bytes() == ROUND.to_bytes();
            is_named && range.start_ns <= first.start_ns && *end_ns >= Some(wait.end_ns)
        });
        ensure!(is_held, "a round's calls are not inside its range");
    }
    Ok(format!("{made} ROCTx ranges, each around its calls"))
}

fn kernels(pairing: &Pairing) -> Result<String> {
    let fills = pairing.steps(FILL).count();
    let with_one = pairing.steps(FILL).filter(|step| step.work.len() == 1).count();
    ensure!(with_one == fills, "{with_one} of {fills} memsets have exactly one kernel");
    let mut places = BTreeSet::new();
    for Step { made, work, .. } in pairing.steps(FILL) {
        match &work[0].kind {
            Kind::Kernel { name, agent_id } if name.contains("fill") => {
                places.insert((made.gpu, *agent_id))
            }
            Kind::Kernel { name, .. } => bail!("a memset's kernel is named {name:?}"),
            Kind::Copy { .. } => bail!("a memset was recorded as a copy"),
        };
    }
    let (gpus, agents): (HashSet<_>, HashSet<_>) = places.iter().copied().unzip();
    ensure!([gpus.len(), agents.len()] == [places.len(); 2], "GPUs are confused: {places:?}");
    Ok(format!("{fills} memsets, each with one named kernel on its GPU"))
}

/// HIP chooses between a copy engine and a kernel.
fn copies(pairing: &Pairing) -> Result<String> {
    let (mut by_engine, mut by_kernel) = (0, 0);
    for Step { work, .. } in pairing.steps(COPY) {
        let bytes = |work: &Work| match work.kind {
            Kind::Copy { bytes } => Some(bytes),
            Kind::Kernel { .. } => None,
        };
        match work.iter().map(bytes).sum::<Option<u64>>() {
            None => by_kernel += 1,
            Some(bytes) if bytes == BYTES as u64 => by_engine += 1,
            Some(bytes) => bail!("a copy of {BYTES} bytes has records for {bytes}"),
        }
    }
    Ok(format!("{by_engine} by a copy engine with the right size, and {by_kernel} by a kernel"))
}

/// HIP may run further kernels for itself, as when it makes a stream.
fn joins(Pairing { trace, .. }: &Pairing) -> Result<String> {
    let all: usize = trace.work.values().map(Vec::len).sum();
    let mut joined = 0;
    for (&thread, calls) in &trace.calls {
        let work = calls.iter().filter_map(|call| trace.work.get(&call.correlation_id)).flatten();
        joined += work.filter(|work| work.thread == thread).count();
    }
    let text = format!("{joined} of {all} kernels and copies name their HIP call and its thread");
    ensure!(joined == all && all > 0, text);
    Ok(text)
}

fn order(Pairing { rounds, .. }: &Pairing) -> Result<String> {
    let pairs = rounds.iter().flat_map(|round| round.steps.windows(2));
    let overlaps = pairs.filter_map(|pair| {
        let end_ns = pair[0].work.iter().map(|work| work.end_ns).max()?;
        Some(end_ns.saturating_sub(pair[1].work.iter().map(|work| work.start_ns).min()?))
    });
    let worst_ns = overlaps.max().context("no stream has work to compare")?;
    let text = format!("a stream's work overlaps by at most {}", us(worst_ns));
    ensure!(worst_ns <= TOLERANCE_NS, text);
    Ok(text)
}

fn windows(Pairing { rounds, .. }: &Pairing) -> Result<String> {
    let mut margins = Vec::new();
    for Round { steps, wait, .. } in rounds {
        for Step { call, work, .. } in steps {
            for &Work { start_ns, end_ns, .. } in *work {
                ensure!(start_ns < end_ns, "the work of a {} took no time", call.name);
                let margin = |from: u64, to: u64| to.wrapping_sub(from) as i64;
                margins.push([margin(call.start_ns, start_ns), margin(end_ns, wait.end_ns)]);
            }
        }
    }
    let least = |side: usize| margins.iter().map(|margin| margin[side]).min();
    let (after, before) = least(0).zip(least(1)).context("no call has work to compare")?;
    let [after_us, before_us] = [after, before].map(|ns| ns as f64 / 1e3);
    let text = format!(
        "work starts {after_us:.1} us or more after its call, and ends {before_us:.1} or more \
         before its wait"
    );
    ensure!(after.min(before) >= -(TOLERANCE_NS as i64), text);
    Ok(text)
}

/// The events are around the kernels. A busy machine leaves room between them, but not every time.
fn events(Pairing { rounds, .. }: &Pairing) -> Result<String> {
    let mut shares = Vec::new();
    for Round { steps, elapsed_ns, .. } in rounds {
        let fills = steps.iter().filter(|step| step.made.name == FILL).flat_map(|step| step.work);
        let spans = fills.map(|work| (work.start_ns, work.end_ns));
        let span = spans.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
        let (start_ns, end_ns) = span.context("a round has no kernels to compare")?;
        let (took, elapsed) = (end_ns - start_ns, *elapsed_ns);
        ensure!(
            took <= elapsed + elapsed / 100 + TOLERANCE_NS,
            "kernels took {} between HIP events that are {} apart",
            us(took),
            us(elapsed)
        );
        shares.push(took * 100 / elapsed.max(1));
    }
    shares.sort_unstable();
    let (least, most) = (shares[0], shares[shares.len() - 1]);
    let text = format!("kernels span {least}% to {most}% of the time between HIP's events");
    ensure!(most >= 50, text);
    Ok(text)
}

#[cfg(test)]
mod tests;
