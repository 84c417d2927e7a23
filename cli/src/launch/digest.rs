//! The few lines that answer, after a run, where its time went.

use roctap_analysis::critical::{self, Question};
use roctap_analysis::samples::Weight;
use roctap_analysis::{Api, Recording, Summary, Table, names};

use super::overhead;
use crate::report::grid::{percent_of, time};
use crate::report::samples::{Sampled, Views};
use crate::report::{choice, devices, findings};
use crate::terminal::{Tone, counted, say, say_in};

/// Past these, the answer would keep a finished job waiting for over a second.
const MAX_PATH_EVENTS: u64 = 2_000_000;
const MAX_SAMPLES: u64 = 1_000_000;

const LEADERS: usize = 3;
const NAME_COLUMNS: usize = 32;

/// Says it all. Gives whether there is a critical path that is worth a closer look.
pub fn say_all(recording: &Recording, summary: &Summary) -> bool {
    let has_path = summary.has_links() || summary.sum(|entry| entry.kernels) > 0;
    let calls = |api| {
        let rows = summary.api.iter().filter(|it| Api::of_domain(&it.0.0) == api);
        total_and_leaders(rows.map(|((_, name), row)| (&**name, row.total_ns)))
    };
    let lines = [
        ("time", elapsed(summary)),
        ("kernels", of_table(&summary.kernels)),
        ("copies", of_table(&summary.copies)),
        ("HIP calls", calls(Api::Hip)),
        ("HSA calls", calls(Api::Hip).is_none().then(|| calls(Api::Hsa)).flatten()),
        ("MPI calls", calls(Api::Mpi)),
        ("ranges", longest_ranges(summary)),
        ("functions", functions(summary)),
        ("samples", samples(recording, summary)),
        ("GPU busy", busy(summary)),
        ("GPU memory", peak(summary)),
        ("critical path", has_path.then(|| path(recording, summary)).flatten()),
        ("left out", Some(left_out(summary))),
        ("overhead", own_cost(summary)),
    ];
    for (label, text) in lines {
        text.inspect(|text| say(format_args!("  {:<14} {text}", format!("{label}:"))));
    }
    for it in findings::all(summary) {
        say_in(Tone::Warning, format_args!("finding: {}. {}", it.title, it.evidence.join(" ")));
        say(format_args!("  suggestion: {}", it.suggestion));
    }
    has_path
}

fn percent(part: u64, whole: u64) -> String {
    match percent_of(part, whole) {
        share if share > 0.0 && share < 1.0 => "<1%".into(),
        share => format!("{share:.0}%"),
    }
}

/// The longest few, each with what `measure` says of it.
fn leaders(mut rows: Vec<(&str, u64)>, measure: impl Fn(u64) -> String) -> Option<String> {
    rows.sort_by_key(|it| std::cmp::Reverse(it.1));
    let least = rows.first()?.1 / 100;
    let rows = Vec::from_iter(rows.into_iter().take(LEADERS).filter(|it| it.1 > least));
    let names = names::shorten_all(rows.iter().map(|it| (it.0, NAME_COLUMNS)));
    let parts = names.iter().zip(&rows).map(|(name, it)| format!("{name} {}", measure(it.1)));
    Some(Vec::from_iter(parts).join(", ")).filter(|text| !text.is_empty())
}

fn total_and_leaders<'a>(rows: impl Iterator<Item = (&'a str, u64)>) -> Option<String> {
    let rows = Vec::from_iter(rows);
    let total_ns = rows.iter().map(|it| it.1).fold(0, u64::saturating_add);
    Some(format!("{}, led by {}", time(total_ns), leaders(rows, |ns| percent(ns, total_ns))?))
}

fn of_table(table: &Table) -> Option<String> {
    total_and_leaders(table.iter().map(|(name, row)| (&**name, row.total_ns)))
}

fn elapsed(summary: &Summary) -> Option<String> {
    let traced = Vec::from_iter(summary.processes.iter().filter(|entry| entry.has_events));
    let longest = traced.iter().max_by_key(|entry| entry.diagnosis.elapsed_ns)?;
    let at_least = if longest.end_ns.is_some() { "" } else { "at least " };
    let whose = if traced.len() > 1 { " in the longest process; totals are of all" } else { "" };
    let elapsed_ns = longest.diagnosis.elapsed_ns;
    (elapsed_ns > 0).then(|| format!("{at_least}{}{whose}", time(elapsed_ns)))
}

/// They nest, so they have no total.
fn longest_ranges(summary: &Summary) -> Option<String> {
    leaders(summary.ranges.iter().map(|(name, row)| (&**name, row.total_ns)).collect(), time)
}

fn functions(summary: &Summary) -> Option<String> {
    let rows = summary.functions.rows();
    let has_own = summary.sum(|entry| entry.function_calls) > 0;
    total_and_leaders(rows.iter().map(|(callee, totals)| (&*callee.name, totals.self_ns)))
        .filter(|_| has_own)
}

fn samples(recording: &Recording, summary: &Summary) -> Option<String> {
    if !(1..=MAX_SAMPLES).contains(&summary.sum(|entry| entry.samples())) {
        return None;
    }
    let choice = choice::Choice { weight: Some("cpu".into()), ..Default::default() };
    let views = Views::default();
    let sampled = Sampled::of(recording, summary, &choice, &views, false).ok()??;
    let tree = sampled.tree(sampled.profile.groups.first()?);
    let rows = Vec::from_iter(
        tree.flat()
            .into_iter()
            .map(|it| (sampled.samples.stacks().label(it.site), it.own.get(&Weight::Cpu))),
    );
    total_and_leaders(rows.iter().map(|(name, ns)| (&**name, ns.unwrap_or(0))))
}

fn busy(summary: &Summary) -> Option<String> {
    let uses = Vec::from_iter(devices::uses(summary));
    let (entry, least) = uses.iter().min_by(|a, b| a.1.percent().total_cmp(&b.1.percent()))?;
    let own = percent(least.busy_ns, least.span_ns);
    if uses.len() == 1 {
        let of_run = percent(least.busy_ns, entry.diagnosis.elapsed_ns.max(least.span_ns));
        let span = time(least.span_ns);
        return Some(format!(
            "{own} of the {span} from its first work to its last, and {of_run} of the run"
        ));
    }
    let mean = devices::mean_percent(summary);
    Some(format!(
        "{mean:.0}% from first work to last, on average over {} GPUs; the least is {own}, on {}",
        uses.len(),
        devices::place(&entry.process, least.gpu)
    ))
}

fn peak(summary: &Summary) -> Option<String> {
    let &(entry, memory) = devices::memories(summary).first()?;
    let about = if memory.is_partial { "about " } else { "" };
    let place = devices::place(&entry.process, memory.gpu);
    Some(format!("{about}{} at its peak, on {place}", devices::size(memory.peak_bytes)))
}

fn path(recording: &Recording, summary: &Summary) -> Option<String> {
    if summary.timed_events() > MAX_PATH_EVENTS {
        return Some(format!(
            "not worked out here for over {} million events",
            MAX_PATH_EVENTS / 1_000_000
        ));
    }
    let answer = critical::ask(recording, &Question::default()).ok()?;
    let share = |ns| percent(ns, answer.length_ns());
    let top = leaders(answer.by_name.iter().map(|it| (&*it.name, it.on_path_ns)).collect(), share)?;
    let on_gpu = share(answer.time_on_gpu());
    Some(format!("led by {top}; {on_gpu} of it is on the GPU"))
}

fn left_out(summary: &Summary) -> String {
    let lost = match summary.sum(|entry| entry.lost_events) {
        0 if summary.processes.iter().any(|it| it.refusal.is_some() || it.damaged_chunks > 0)
            || !summary.unreadable.is_empty() =>
        {
            "some events lost".into()
        }
        0 => "no event lost".into(),
        lost => format!("{} lost", counted(lost, "event", "events")),
    };
    let rows = summary.functions.rows();
    let throttled = Vec::from_iter(rows.iter().map(|it| it.1.skipped_calls()).filter(|&it| it > 0));
    match throttled.iter().copied().fold(0, u64::saturating_add) {
        0 => format!("{lost}, nothing throttled"),
        calls => format!(
            "{lost}; {} of {} only counted",
            counted(calls, "call", "calls"),
            counted(throttled.len() as u64, "throttled function", "throttled functions"),
        ),
    }
}

/// Of the process that paid most.
fn own_cost(summary: &Summary) -> Option<String> {
    let costs = summary.processes.iter().map(|it| (overhead::in_clock_reads(it), it));
    let (reads, entry) = costs.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let cost_ns = (reads * overhead::clock_read_ns()) as u64;
    let share = match entry.diagnosis.elapsed_ns {
        // Its threads may have paid side by side, and an unfinished process has run for longer.
        elapsed_ns if elapsed_ns < cost_ns || entry.end_ns.is_none() => String::new(),
        elapsed_ns => format!(", or {} of the run", percent(cost_ns, elapsed_ns)),
    };
    Some(format!("about {}{share}, estimated from the counts of events", time(cost_ns)))
}
