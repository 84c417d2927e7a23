//! Finds which node of an executable graph each kernel and copy of a launch is.
//!
//! Nothing in a dispatch names its node. The runtime queues the nodes breadth first, so each node,
//! taken in that order, is the next dispatch of its kernel.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Work;
use super::graph::{Draft, Kind, NONE, NodeId};
use super::names::{NameId, Names};

/// The work that a node stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Wanted {
    Nothing,
    Kernel(NameId),
    AnyKernel,
    Copy,
}

/// An executable graph.
#[derive(Debug, Default)]
pub(super) struct Plan {
    /// By their numbers in the recording.
    positions: FxHashMap<u32, usize>,
    nodes: Vec<Wanted>,
    edges: Vec<(u32, u32)>,
    /// Filled at the first launch: each position, after those that it waits for, and with them.
    order: Vec<(usize, Vec<usize>)>,
}

impl Plan {
    /// A node that is given again has changed its work.
    pub fn add_node(&mut self, number: u32, wanted: Wanted) {
        let position = *self.positions.entry(number).or_insert(self.nodes.len());
        self.nodes.resize(self.nodes.len().max(position + 1), wanted);
        self.nodes[position] = wanted;
    }

    pub fn add_edge(&mut self, from: u32, to: u32) {
        self.edges.push((from, to));
    }

    /// Adds the edges among `works`, which all come after `start`. Returns those that are no node's.
    pub fn launch(
        &mut self,
        draft: &mut Draft,
        names: &Names,
        start: NodeId,
        works: &[NodeId],
    ) -> Vec<NodeId> {
        self.sort();
        let mut waiting = FxHashMap::<Wanted, VecDeque<usize>>::default();
        for (index, &work) in works.iter().enumerate() {
            let name = draft.node(work).subject;
            let keys: &[Wanted] = match names.get(name).1 {
                Work::Kernel => &[Wanted::Kernel(name), Wanted::AnyKernel],
                _ => &[Wanted::Copy],
            };
            keys.iter().for_each(|&key| waiting.entry(key).or_default().push_back(index));
        }
        // The copy engines take no dispatch id, so only the times put copies in order.
        if let Some(copies) = waiting.get_mut(&Wanted::Copy) {
            copies.make_contiguous().sort_by_key(|&index| draft.node(works[index]).begin_ns);
        }

        let (mut left, mut found) = (works.to_vec(), vec![NONE; self.nodes.len()]);
        for (position, sources) in &self.order {
            let mut after: Vec<_> = sources.iter().map(|&source| found[source]).collect();
            after.extend(sources.is_empty().then_some(start));
            let mut queue = waiting.get_mut(&self.nodes[*position]);
            let candidates = std::iter::from_fn(|| queue.as_mut()?.pop_front());
            let mut taken = candidates.map(|index| std::mem::replace(&mut left[index], NONE));
            found[*position] = match taken.find(|&work| work != NONE) {
                Some(work) => {
                    after.iter().for_each(|&source| draft.edge(source, work));
                    work
                }
                None => draft.moment(Kind::JOIN, &after),
            };
        }
        left.retain(|&work| work != NONE);
        left
    }

    /// Nodes on a cycle are left out.
    fn sort(&mut self) {
        if !self.order.is_empty() {
            return;
        }
        let mut sources = vec![Vec::new(); self.nodes.len()];
        let mut targets = sources.clone();
        for (from, to) in self.edges.drain(..) {
            if let (Some(&from), Some(&to)) = (self.positions.get(&from), self.positions.get(&to)) {
                sources[to].push(from);
                targets[from].push(to);
            }
        }
        let mut unmet: Vec<_> = sources.iter().map(Vec::len).collect();
        let mut ready: VecDeque<_> = (0..unmet.len()).filter(|&it| unmet[it] == 0).collect();
        while let Some(position) = ready.pop_front() {
            self.order.push((position, std::mem::take(&mut sources[position])));
            for &target in &targets[position] {
                unmet[target] -= 1;
                ready.extend((unmet[target] == 0).then_some(target));
            }
        }
    }
}
