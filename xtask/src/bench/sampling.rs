//! The sampler beside `perf record` and gperftools, on a stack of 30 frames at 1 kHz.
//!
//! A round runs the program once under each, once alone for the machine's own noise, and once with a
//! handler that does nothing, for the floor under any sampler that takes a perf clock's signal.

use anyhow::{Result, ensure};

use super::measures::median;
use super::samplers::{HZ, Outcome, Sampler, Samplers};
use super::{SCALES, Table};

const ROUNDS: usize = 15;
const ROUND_MS: &str = "500";
/// For the handler and the disk. A file's fixed parts are in its bytes for each sample.
const LONG_MS: u64 = 5000;

/// The share of the time that the program may lose with no sampler.
const MOST_NOISE: f64 = 0.1;

const ROCTAP: Sampler = Sampler::Roctap { hz: HZ, perf_events: true };
const ROCTAP_SIGNAL: &str = "33";

const PEERS: [(Sampler, &str); 4] = [
    (Sampler::PerfDwarf, "perf, DWARF"),
    (Sampler::PerfFramePointers, "perf, frame pointers"),
    (Sampler::GperftoolsReal, "gperftools, real timer"),
    (Sampler::GperftoolsCpu, "gperftools, CPU timer"),
];

pub fn run(table: &mut Table) -> Result<()> {
    let samplers = Samplers::build()?;
    time_handlers(&samplers, table)?;
    compare_time_taken(&samplers, table)
}

fn time_handlers(samplers: &Samplers, table: &mut Table) -> Result<()> {
    let sigprof = libc::SIGPROF.to_string();
    let (gperftools, targets) = (Sampler::GperftoolsCpu, [Some(2.0), Some(64.0)]);
    let [usual_ms, tenfold_ms] = SCALES.map(|scale| scale * LONG_MS);
    for (name, sampler, stack, ms, targets) in [
        ("roctap, steady stack", ROCTAP, "steady", usual_ms, targets),
        ("roctap, ten times the samples", ROCTAP, "steady", tenfold_ms, targets),
        ("roctap, 300 frames", Sampler::RoctapDeep, "steady", usual_ms, [None; 2]),
        ("roctap, changing stack", ROCTAP, "changing", usual_ms, [None; 2]),
        ("gperftools, steady stack", gperftools, "steady", usual_ms, [None; 2]),
        ("gperftools, changing stack", gperftools, "changing", usual_ms, [None; 2]),
    ] {
        let signal = if sampler == gperftools { &sigprof } else { ROCTAP_SIGNAL };
        let Outcome { mut handler_ns, samples, bytes, .. } =
            samplers.run(sampler, &[stack, &ms.to_string(), signal])?;
        let timed = handler_ns.len();
        ensure!(timed as f64 > 0.9 * samples, "{name}: {timed} of {samples} samples were timed");
        let first_us = handler_ns[0] / 1e3;
        handler_ns.sort_by(f64::total_cmp);
        let at = |per_mille: usize| handler_ns[(timed - 1) * per_mille / 1000] / 1e3;
        table.row(name, at(500), "µs in handler, median", targets[0]);
        table.row(name, at(990), "µs, 99th percentile", None);
        table.row(name, at(999), "µs, 99.9th percentile", None);
        table.row(name, first_us, "µs for the first", None);
        table.row(name, at(1000), "µs at worst", None);
        table.row(name, bytes / samples, "bytes a sample", targets[1]);
    }
    for (sampler, name) in &PEERS[..2] {
        let outcome = samplers.run(*sampler, &["steady", &usual_ms.to_string()])?;
        table.row(name, outcome.bytes / outcome.samples, "bytes a sample", None);
    }
    Ok(())
}

/// One outcome for each sampler.
struct Round(Vec<(Sampler, Outcome)>);

impl Round {
    fn of(&self, sampler: Sampler) -> &Outcome {
        &self.0.iter().find(|run| run.0 == sampler).expect("a round runs every sampler").1
    }
}

fn achieved_hz(outcome: &Outcome) -> f64 {
    outcome.samples * 1e9 / outcome.loop_ns
}

fn compare_time_taken(samplers: &Samplers, table: &mut Table) -> Result<()> {
    let run = |sampler| samplers.run(sampler, &["steady", ROUND_MS]);
    // A CPU timer goes no faster than the kernel's tick, so roctap also runs at that rate.
    let hz = achieved_hz(&run(Sampler::GperftoolsCpu)?).round() as u32;
    let [slow, timers] = [true, false].map(|perf_events| Sampler::Roctap { hz, perf_events });
    let mut all = vec![
        (ROCTAP, "roctap"),
        (slow, "roctap, at the CPU timer's rate"),
        (timers, "roctap, with timers at that rate"),
        (Sampler::Floor, "The floor: an empty handler"),
    ];
    all.extend(PEERS);
    let mut order = Vec::from_iter(all.iter().map(|entry| entry.0).chain([Sampler::None]));
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        // What one leaves for the disk to do must not always fall on the same other.
        order[1..].reverse();
        order.swap(0, 1 + rounds.len() % all.len());
        rounds.push(Round(order.iter().map(|&one| Ok((one, run(one)?))).collect::<Result<_>>()?));
    }

    let typical =
        |sampler, value: &dyn Fn(&Outcome) -> f64| median(&rounds, |r| value(r.of(sampler)));
    let share =
        |outcome: &Outcome| (outcome.short_gaps_ns + outcome.long_gaps_ns) / outcome.loop_ns;
    let noise = typical(Sampler::None, &share);
    let taken_us = |sampler| typical(sampler, &|run| (share(run) - noise) * 1e6 / achieved_hz(run));
    let running_ns = |run: &Outcome| run.loop_ns - run.long_gaps_ns;
    let short_noise = typical(Sampler::None, &|run| run.short_gaps_ns / running_ns(run));
    let short_us =
        |run: &Outcome| (run.short_gaps_ns - short_noise * running_ns(run)) / run.samples / 1e3;
    table.row("No sampler", noise * 1e3, "ms taken a second", None);
    for &(sampler, name) in &all {
        table.row(name, typical(sampler, &achieved_hz), "samples a second", None);
        table.row(name, taken_us(sampler), "µs taken a sample", None);
        table.row(name, typical(sampler, &short_us), "µs in short gaps", None);
        let helpers = typical(sampler, &|run| run.helpers_ns / run.samples / 1e3);
        table.row(name, helpers, "µs a sample, elsewhere", None);
        let ends = typical(sampler, &|run| (run.elsewhere_ns - run.helpers_ns) / 1e6);
        table.row(name, ends, "ms to start and end", None);
    }
    for (peer, name) in PEERS {
        let ours = if peer == Sampler::GperftoolsCpu { slow } else { ROCTAP };
        ensure!(
            noise < MOST_NOISE && taken_us(peer) > 0.0 && taken_us(ours) > 0.0,
            "the machine's noise is more than a sampler's cost; run again when it is quiet"
        );
        // Frame pointers need the program to be built again, so that is no rival.
        let target = (peer != Sampler::PerfFramePointers).then_some(1.0);
        let ratio = taken_us(ours) / taken_us(peer);
        table.row(&format!("Against {name}"), ratio, "of the time it takes", target);
    }
    let ratio = taken_us(Sampler::Floor) / taken_us(Sampler::PerfDwarf);
    table.row("The floor against perf, DWARF", ratio, "of the time it takes", None);
    Ok(())
}
