//! Says in words what is missing from an answer, and what in it is a guess.

use roctap_recording::links::Object;

use super::Caveat;
use super::gather::Unmatched;
use super::graph::{Kind, NodeId};
use super::model::Model;
use super::names::Cause;
use super::path::Path;
use super::skew::Skew;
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
    (count > 0).then(|| format!("{count} {}", if count == 1 { one } else { many }))
}

pub(super) fn of(image: &Image, model: &Model) -> Vec<Caveat> {
    let mut all = missing(image, model.doubts.unmatched);
    all.extend(assumed(image, model));
    all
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
        ("killed", !image.complete, killed.into()),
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

fn assumed(image: &Image, model: &Model) -> Vec<Caveat> {
    let Doubts { ref skew, inferred, contradicted, unplanned, orphans, .. } = model.doubts;
    let work = |count| some(count, "kernel or copy", "kernels or copies");
    let mut all = Vec::new();
    let mut note = |code, text| all.push(Caveat::note(code, text));
    if !image.has_links && model.works > 0 {
        let text = "the trace states no dependencies, so they were inferred: the order of work from \
                    its queues, what a call waits for from its name and times, and waits between \
                    queues from work that was held up. Waits between threads are unknown. `roctap \
                    record --profile critical-path` records them all";
        note("inferred", text.into());
    } else if !image.has_links && model.threads.len() > 1 {
        let text = "the trace states no waits between threads, so the path keeps to the thread that \
                    ends last; `roctap record --profile critical-path` records them";
        note("unlinked", text.into());
    }
    if inferred > 0 {
        let text = "some dependencies were inferred from names and times, so work that was held up \
                    is also taken to wait for what ended just before it";
        note("inferred", text.into());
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
