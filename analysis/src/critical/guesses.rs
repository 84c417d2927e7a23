//! Dependencies that no link states, and that names and times suggest.

use super::Place;
use super::facts::{Deed, How};
use super::graph::{Draft, HELD_NS, NodeId};
use super::names::Places;
use crate::Operation;

/// What a call does, going by its name.
#[derive(Clone, Copy, Debug)]
pub(super) enum Guess {
    Nothing,
    Submits(How),
    Waits(Deed),
}

impl Guess {
    pub fn of(operation: &Operation) -> Self {
        let has = |parts: &[&str]| parts.iter().any(|part| operation.name.contains(part));
        if has(&["DeviceSynchronize", "CtxSynchronize"]) {
            Self::Waits(Deed::SyncDevice(None))
        } else if has(&["Synchronize", "hsa_signal_wait"]) {
            Self::Waits(Deed::SyncUnknown)
        } else if has(&["Memcpy"]) {
            Self::Submits(How::Guessed { blocks: !has(&["Async", "Node"]) })
        } else if has(&["Launch", "Memset", "Prefetch", "_copy", "nccl"]) {
            Self::Submits(How::Guessed { blocks: false })
        } else {
            Self::Nothing
        }
    }
}

/// Work in the order of its ends.
struct ByEnd(Vec<NodeId>);

impl ByEnd {
    fn of(draft: &Draft, works: impl Iterator<Item = NodeId>) -> Self {
        let mut works: Vec<_> = works.collect();
        works.sort_by_key(|&work| draft.node(work).end_ns);
        Self(works)
    }

    fn latest(&self, draft: &Draft, time_ns: u64) -> Option<NodeId> {
        let ended = self.0.partition_point(|&work| draft.node(work).end_ns <= time_ns);
        self.0[..ended].last().copied()
    }
}

/// Each of `waits` is for the work that ended last before it did.
pub(super) fn connect_waits(draft: &mut Draft, works: &[NodeId], waits: &[NodeId]) {
    if waits.is_empty() {
        return;
    }
    let by_end = ByEnd::of(draft, works.iter().copied());
    for &wait in waits {
        if let Some(work) = by_end.latest(draft, draft.node(wait).end_ns) {
            draft.edge(work, wait);
        }
    }
}

/// Work that was held up waited for what ended last before it began. Copies take turns on their
/// engines, so that holds among them in any trace. With `all`, it is taken to hold for any work.
pub(super) fn connect_held_work(draft: &mut Draft, places: &Places, works: &[NodeId], all: bool) {
    let is_copy =
        |work| matches!(places.all[draft.node(work).place as usize], Place::Copies { .. });
    let by_end = ByEnd::of(draft, works.iter().copied().filter(|&work| all || is_copy(work)));
    if by_end.0.is_empty() {
        return;
    }
    let (mut is_wanted, mut ready_ns) = (vec![false; works.len()], vec![0; works.len()]);
    by_end.0.iter().for_each(|&work| is_wanted[work as usize] = true);
    for &(from, to) in &draft.edges {
        if is_wanted.get(to as usize) == Some(&true) && draft.may_follow(from, to) {
            ready_ns[to as usize] = draft.node(from).end_ns.max(ready_ns[to as usize]);
        }
    }
    for &work in &by_end.0 {
        let (node, ready_ns) = (draft.node(work), ready_ns[work as usize]);
        // What let it go ended nearer to its start than to when it was ready.
        let soonest_ns = (ready_ns + HELD_NS).max(ready_ns.midpoint(node.begin_ns));
        let is_held = |end_ns: u64| ready_ns > 0 && end_ns >= soonest_ns;
        if is_held(node.begin_ns)
            && let Some(other) = by_end.latest(draft, node.begin_ns)
            && is_held(draft.node(other).end_ns)
            && (all || draft.node(other).place == node.place)
        {
            draft.edge(other, work);
        }
    }
}
