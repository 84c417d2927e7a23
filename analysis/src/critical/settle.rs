//! Makes the graph agree with the recorded times, and frees it of cycles.

use super::graph::{Graph, Kind, NONE, Node, NodeId};
use super::names::Cause;
use super::walk::{Found, Walk};

/// Clocks that differ by less than this are taken to agree. Some traces count microseconds.
pub(super) const JITTER_NS: u64 = 2_000;

/// A lock that takes longer than this was waited for, whether or not its holder is known.
const SLEPT_NS: u64 = 100_000;

/// How many nodes are tried in place of a predecessor that ends too late.
const MAX_TRIED: usize = 64;

/// Gives each moment the time and the place of the predecessor that makes it.
pub(super) fn time_moments(graph: &mut Graph) {
    let mut walk = Walk::new(graph);
    for id in graph.ids() {
        if graph.kind(id).is_moment() {
            walk.start(graph, id);
        }
        while let Some(found) = walk.next(graph, |it| graph.kind(it).is_moment()) {
            match found {
                Found::Cycle(slot) => graph.sources[slot] = NONE,
                Found::Node(id) => time_moment(graph, id),
            }
        }
    }
}

fn time_moment(graph: &mut Graph, id: NodeId) {
    if graph.kind(id) == Kind::First {
        let first = graph.before(id).min_by_key(|&it| graph.node(it).end_ns);
        let slots = graph.slots(id);
        graph.sources[slots].iter_mut().filter(|it| Some(**it) != first).for_each(|it| *it = NONE);
    }
    let latest = graph.before(id).max_by_key(|&it| graph.node(it).end_ns);
    let on_cpu = latest.is_some_and(|it| graph.kind(it).is_on_cpu());
    let (end_ns, place) =
        latest.map_or((0, NONE), |it| (graph.node(it).end_ns, graph.node(it).place));
    graph.kinds[id as usize] = Kind::Join { on_cpu };
    graph.nodes[id as usize] = Node { begin_ns: end_ns, end_ns, place, ..*graph.node(id) };
}

/// Drops the edges that the times contradict or that close a cycle, and ends the waits. Returns how
/// many nodes lost one.
pub(super) fn settle(graph: &mut Graph) -> u64 {
    let mut contradicted = 0;
    for id in graph.ids() {
        let mut has_lost = false;
        for slot in graph.slots(id) {
            let source = graph.sources[slot];
            if source != NONE && !agrees(graph, source, id) {
                graph.sources[slot] = substitute(graph, source, id);
                has_lost = true;
            }
        }
        contradicted += u64::from(has_lost);
    }
    contradicted + unwind(graph)
}

/// Drops the edges that close a cycle, and ends the waits. Returns how many it dropped.
pub(super) fn unwind(graph: &mut Graph) -> u64 {
    let (mut walk, mut contradicted) = (Walk::new(graph), 0);
    for id in graph.ids() {
        walk.start(graph, id);
        while let Some(found) = walk.next(graph, |_| true) {
            match found {
                Found::Cycle(slot) => {
                    graph.sources[slot] = NONE;
                    contradicted += 1;
                }
                Found::Node(id) if graph.kind(id).is_moment() => time_moment(graph, id),
                Found::Node(id) => end_wait(graph, id),
            }
        }
    }
    contradicted
}

fn agrees(graph: &Graph, source: NodeId, id: NodeId) -> bool {
    let (end_ns, node) = (graph.node(source).end_ns, graph.node(id));
    match graph.kind(id) {
        Kind::Work | Kind::BlockingCopy => node.may_start_after(end_ns),
        // A GPU's clock drifts. A call that returns long before its work ends did not wait for it.
        Kind::GpuWait => end_ns <= node.end_ns + JITTER_NS + (node.end_ns - node.begin_ns) / 2,
        Kind::LockWait | Kind::StartWait | Kind::Preparation => end_ns <= node.end_ns,
        _ => true,
    }
}

/// The latest of what a moment stands for that does agree.
fn substitute(graph: &Graph, source: NodeId, id: NodeId) -> NodeId {
    let (mut untried, mut best) = (vec![source], None);
    for _ in 0..MAX_TRIED {
        let Some(candidate) = untried.pop() else { break };
        if candidate != id && agrees(graph, candidate, id) {
            best = best.max(Some((graph.node(candidate).end_ns, candidate)));
        } else if graph.kind(candidate).is_moment() {
            untried.extend(graph.before(candidate).take(MAX_TRIED));
        }
    }
    best.map_or(NONE, |(_, candidate)| candidate)
}

fn end_wait(graph: &mut Graph, id: NodeId) {
    let (Node { begin_ns, end_ns, .. }, kind) = (*graph.node(id), graph.kind(id));
    if !matches!(kind, Kind::GpuWait | Kind::LockWait | Kind::StartWait | Kind::Preparation) {
        return;
    }
    let ready_ns = graph.ready_ns(id);
    let (kind, begin_ns) = match kind {
        Kind::Preparation => (Kind::Stretch, ready_ns.max(begin_ns)),
        Kind::StartWait if ready_ns > 0 => (Kind::Woken(Cause::ThreadStart), ready_ns),
        _ if ready_ns > begin_ns => (Kind::Woken(Cause::WakeUp), ready_ns),
        Kind::LockWait if end_ns - begin_ns > SLEPT_NS => (Kind::Woken(Cause::Untraced), begin_ns),
        _ => (Kind::Stretch, begin_ns),
    };
    graph.kinds[id as usize] = kind;
    graph.nodes[id as usize].begin_ns = begin_ns.min(end_ns);
}
