//! The order of the packets in each hardware queue, which streams may share.

use rustc_hash::FxHashMap;

use super::Place;
use super::graph::{Draft, NONE, NodeId};
use super::names::Places;

/// The first and the last barrier behind each dispatch of each queue.
#[derive(Debug, Default)]
pub(super) struct Queues(FxHashMap<(u64, u64), (NodeId, NodeId)>);

impl Queues {
    /// Barriers are given in the order of time.
    pub fn add_barrier(
        &mut self,
        draft: &mut Draft,
        queue: u64,
        after_dispatch: u64,
        node: NodeId,
    ) {
        let (_, last) = self.0.entry((queue, after_dispatch)).or_insert((node, node));
        draft.edge(*last, node);
        *last = node;
    }

    /// `dispatch_ids` is by node.
    pub fn connect(
        self,
        draft: &mut Draft,
        places: &Places,
        by_begin: &[NodeId],
        dispatch_ids: &[u64],
    ) {
        let mut tails = vec![None; places.all.len()];
        for &work in by_begin {
            let place = draft.node(work).place as usize;
            let Place::Queue { id: queue, .. } = places.all[place] else { continue };
            let opening = || self.0.get(&(queue, 0)).map_or(NONE, |barriers| barriers.1);
            let tail = tails[place].unwrap_or_else(opening);
            // Packets with no barrier bit may overlap.
            if draft.may_follow(tail, work) {
                draft.edge(tail, work);
            }
            let barriers = self.0.get(&(queue, dispatch_ids[work as usize]));
            let (first, last) = barriers.copied().unwrap_or((work, work));
            draft.edge(work, first);
            tails[place] = Some(last);
        }
    }
}
