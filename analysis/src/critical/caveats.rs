//! Says in words what is missing from an answer, and what in it is a guess.

use std::collections::BTreeSet;
use std::fmt::Display;

use roctap_recording::links::Object;
use roctap_support::text::counted;

use super::gather::Unmatched;
use super::graph::{Kind, NodeId};
use super::meetings::Missed;
use super::model::{Member, Model};
use super::names::Cause;
use super::path::Path;
use super::skew::Skew;
use super::{Caveat, Owner};
use crate::Image;

/// What building the graph had to mend or assume.
#[derive(Debug)]
pub(super) struct Doubts {
    pub unmatched: Unmatched,
    pub skew: Skew,
    /// Links that are an importer's guesses.
    pub inferred: u64,
    /// Nodes that lost an edge.
    pub contradicted: u64,
    /// Work of a graph that was not found among its nodes.
    pub unplanned: u64,
    /// Work with no known launch.
    pub orphans: u64,
    /// MPI transfers whose polls were too far apart to count as one wait.
    pub paused_polls: u64,
    /// Whether it has OpenMP parallel regions.
    pub has_teams: bool,
}

/// The same, for joining a job's graphs.
#[derive(Debug)]
pub(super) struct JobDoubts {
    /// So many ranks out of so many.
    pub absent: (u64, u64),
    pub clock_error_ns: Option<u64>,
    pub missed: Missed,
}

impl Caveat {
    pub(super) fn partial(code: &'static str, text: String) -> Self {
        Self { code, is_partial: true, text }
    }

    pub(super) fn note(code: &'static str, text: String) -> Self {
        Self { code, is_partial: false, text }
    }
}

/// Such as `1 kernel` or `2 kernels`. `None` for none.
pub(super) fn some(count: u64, one: &str, many: &str) -> Option<String> {
    (count > 0).then(|| counted(count, one, many))
}

pub(super) fn of(image: &Image, member: &Member, doubts: &Doubts) -> Vec<Caveat> {
    let mut all = missing(image, doubts.unmatched);
    if member.whole_since_ns > 0 {
        let text = "the flight recorder has dropped the beginning, so a path of the whole run starts \
                    where no thread's events are missing";
        all.push(Caveat::note("dropped", text.into()));
    }
    if image.coverage.windows.has_pauses() {
        let text = "only windows of the run were recorded, so the time between two shows as the \
                    threads' own";
        all.push(Caveat::note("windows", text.into()));
    }
    all.extend(assumed(image, member, doubts));
    all
}

/// Of the members' own, only the first member's of each code are given.
pub(super) fn of_job(own: Vec<(Option<Owner>, Caveat)>, doubts: &JobDoubts) -> Vec<Caveat> {
    let mut all = Vec::new();
    for (owner, caveat) in &own {
        let mut same = own.iter().filter(|it| it.1.code == caveat.code).map(|it| it.0);
        if same.next() != Some(*owner) {
            continue;
        }
        let others = same.filter(|it| it != owner).collect::<BTreeSet<_>>().len() as u64;
        let text = match (owner, some(others, "other process", "other processes")) {
            (None, _) => caveat.text.clone(),
            (Some(owner), None) => format!("{owner}: {}", caveat.text),
            (Some(owner), Some(others)) => format!("{owner}, like {others}: {}", caveat.text),
        };
        all.push(Caveat { text, ..*caveat });
    }

    let JobDoubts { absent: (absent, size), clock_error_ns, missed } = *doubts;
    let mut note = |code, text| all.push(Caveat::note(code, text));
    let counts = "counts as time in the call or kernel that waits";
    if absent > 0 {
        let text =
            format!("the path leaves out {absent} of {size} ranks, so a wait for one {counts}");
        note("ranks", text);
    } else if let Some(count) =
        some(missed.unpaired, "send or receive has", "sends or receives have")
    {
        note("unpaired", format!("{count} no recorded other end, so a wait for that {counts}"));
    }
    match clock_error_ns {
        Some(0) => {}
        Some(ns) => note("clocks", format!("the ranks' clocks are aligned to within {ns} ns")),
        None => note("clocks", "it is unknown how well the ranks' clocks are aligned".into()),
    }
    if let Some(count) = some(missed.contradicted, "wait", "waits") {
        let text =
            format!("the recorded times rule out {count} between ranks, which the path leaves out");
        note("contradicted", text);
    }
    all
}

/// Names the first few. Damage to a member of the path also has the code `lost`, which is partial.
pub(super) fn of_files(code: &'static str, files: &[impl Display]) -> Vec<Caveat> {
    const MAX_NAMED: usize = 10;
    let others =
        some(files.len().saturating_sub(MAX_NAMED) as u64, "more file is", "more files are");
    let named = files.iter().take(MAX_NAMED).map(ToString::to_string);
    let texts = named.chain(others.map(|count| format!("{count} {code}")));
    texts.map(|text| Caveat::note(code, text)).collect()
}

/// A what-if can only keep to the waits that happened.
pub(super) fn of_prediction(model: &Model, path: &Path) -> Option<Caveat> {
    let is_lock = |&id: &NodeId| {
        let waits = || &model.threads[model.graph.node(id).subject as usize].waits;
        let on = || Some(waits()[waits().binary_search_by_key(&id, |it| it.0).ok()?].1);
        model.graph.kind(id) == Kind::Woken(Cause::WakeUp)
            && matches!(on(), Some(Object::Mutex | Object::Condition))
    };
    let text = "the path passes a lock or a condition variable, and a thread that was not waited \
                for there might be once the others are faster, so the saving may be less";
    path.nodes.iter().any(is_lock).then(|| Caveat::note("locks", text.into()))
}

fn missing(image: &Image, Unmatched { kernels, calls, ranges }: Unmatched) -> Vec<Caveat> {
    let killed = "the process was killed or still runs, or its trace is cut off, so the path ends \
                  with the last event that was recorded";
    let runs = "the process still runs, so the path ends with the last event that was recorded";
    let open = [
        some(kernels, "kernel", "kernels"),
        some(calls, "call", "calls"),
        some(ranges, "range", "ranges"),
    ];
    let open = open.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let lost = [
        some(image.lost_events, "lost event", "lost events"),
        some(image.damaged_chunks, "damaged chunk", "damaged chunks"),
    ];
    let lost = lost.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    let texts = [
        ("killed", !image.complete && !image.coverage.is_running, killed.into()),
        ("running", image.coverage.is_running, runs.into()),
        (
            "lost",
            !lost.is_empty(),
            format!("the recording has {lost}, so dependencies may be missing"),
        ),
        (
            "unmatched",
            !open.is_empty(),
            format!(
                "some events have no recorded end ({open}); such a kernel is left out, and such a \
                 range lasts as long as its thread"
            ),
        ),
    ];
    texts.into_iter().filter(|it| it.1).map(|(code, _, text)| Caveat::partial(code, text)).collect()
}

fn assumed(image: &Image, member: &Member, doubts: &Doubts) -> Vec<Caveat> {
    let Doubts { ref skew, inferred, contradicted, unplanned, orphans, .. } = *doubts;
    let work = |count| some(count, "kernel or copy", "kernels or copies");
    let mut all = Vec::new();
    let mut note = |code, text| all.push(Caveat::note(code, text));
    if !image.has_links && !member.works.is_empty() {
        let text = "the trace states no dependencies, so they were inferred: the order of work from \
                    its queues, what a call waits for from its name and times, and waits between \
                    queues from work that was held up. Waits between threads are unknown. `roctap \
                    record --profile critical-path` records them all";
        note("inferred", text.into());
    } else if !image.has_links && member.threads.len() > 1 {
        let text = "the trace states no waits between threads, so the path keeps to the thread that \
                    ends last; `roctap record --profile critical-path` records them";
        note("unlinked", text.into());
    }
    if inferred > 0 {
        let text = "some dependencies were inferred from names and times, so work that was held up \
                    is also taken to wait for what ended just before it";
        note("inferred", text.into());
    }
    if let Some(count) = some(doubts.paused_polls, "MPI transfer was", "MPI transfers were") {
        let text = "polled for with pauses, which count as the thread's own time, so a late peer may be \
                    missing from the path";
        note("polled", format!("{count} {text}"));
    }
    if doubts.has_teams && member.threads.len() > 1 {
        let text = "a wait at an OpenMP barrier counts as the thread's own time, so a late worker may \
                    be missing from the path";
        note("openmp", text.into());
    }
    for (gpu, shift_ns) in &skew.shifts_ns {
        let (side, by) = if *shift_ns > 0 { ("behind", "later") } else { ("ahead of", "earlier") };
        let ns = shift_ns.unsigned_abs();
        note(
            "skew",
            format!("GPU {gpu}'s clock is {side} the CPU's, so its work is shown {ns} ns {by}"),
        );
    }
    if let Some(count) = work(skew.moved) {
        note("skew", format!("{count} started before being launched, and had to be moved"));
    }
    if let Some(count) = some(contradicted, "event", "events") {
        note(
            "contradicted",
            format!("the recorded times rule out a dependency of {count}, which is left out"),
        );
    }
    if let Some(count) = work(unplanned) {
        note(
            "graph",
            format!("{count} of graphs matched no node, so only streams and queues order them"),
        );
    }
    if let Some(count) = work(orphans) {
        note("unlaunched", format!("{count} had no recorded launch, so no thread leads to them"));
    }
    all
}
