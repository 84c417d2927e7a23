//! Visits nodes after their predecessors, with no recursion.

use super::graph::{Graph, NONE, NodeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    New,
    Open,
    Done,
}

pub(super) enum Found {
    /// All its wanted predecessors have been found.
    Node(NodeId),
    /// The edge at this position of [`Graph::sources`] closes a cycle.
    Cycle(usize),
}

/// A depth-first search that finds each node once, over any number of starts.
#[derive(Debug)]
pub(super) struct Walk {
    states: Vec<State>,
    /// Each with its next position in [`Graph::sources`].
    open: Vec<(NodeId, u32)>,
}

impl Walk {
    pub fn new(graph: &Graph) -> Self {
        Self { states: vec![State::New; graph.nodes.len()], open: Vec::new() }
    }

    pub fn start(&mut self, graph: &Graph, id: NodeId) {
        if self.states[id as usize] == State::New {
            self.states[id as usize] = State::Open;
            self.open.push((id, graph.starts[id as usize]));
        }
    }

    pub fn next(&mut self, graph: &Graph, wanted: impl Fn(NodeId) -> bool) -> Option<Found> {
        loop {
            let (id, next) = self.open.last_mut()?;
            let (id, slot) = (*id, *next as usize);
            if slot == graph.slots(id).end {
                self.open.pop();
                self.states[id as usize] = State::Done;
                return Some(Found::Node(id));
            }
            *next += 1;
            let source = graph.sources[slot];
            if source != NONE && wanted(source) {
                if self.states[source as usize] == State::Open {
                    return Some(Found::Cycle(slot));
                }
                self.start(graph, source);
            }
        }
    }

    /// Lets these be found again.
    pub fn forget(&mut self, ids: &[NodeId]) {
        ids.iter().for_each(|&id| self.states[id as usize] = State::New);
    }
}
