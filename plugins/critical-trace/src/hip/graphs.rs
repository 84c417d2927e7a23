//! Writes the nodes and edges of an executable graph when it is made, and again when they change.
//!
//! HIP cannot list those of an executable graph, so they are kept here. A child graph is flattened
//! between two empty nodes.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use roctap_plugin_api::args;
use roctap_plugin_api::operations::index;
use roctap_recording::links::{Act, Link, NodeWork};

use super::runtime::{FUNCTION_IN_PARAMETERS, Handle, Runtime};
use crate::journal::Journal;
use crate::payload::{Payload, word_at};

/// A child graph that is nested deeper is one empty node.
const MAX_DEPTH: u32 = 32;

/// Values of `hipGraphNodeType`.
const KERNEL: u32 = 0;
const CHILD: u32 = 4;
const COPIES: [u32; 4] = [1, 2, 12, 13];

/// Where the parameters of its type are in `hipGraphNodeParams`.
const UNION_IN_PARAMETERS: usize = 16;

#[derive(Default)]
struct Graph {
    nodes: Vec<Node>,
    edges: Vec<(u32, u32)>,
    /// By the handles in the graph that it was made from, which later changes name.
    positions: BTreeMap<Handle, usize>,
}

struct Node {
    work: NodeWork,
    symbol: Vec<u8>,
    is_enabled: bool,
}

/// By the executable graph's handle. A launch never looks here.
static GRAPHS: Mutex<BTreeMap<Handle, Graph>> = Mutex::new(BTreeMap::new());

enum Change {
    Make(Graph),
    /// The nodes from the first, or from the one with this handle, get these symbols.
    Rename(Option<Handle>, Vec<Vec<u8>>),
    Enable(Handle, bool),
    Destroy,
}

/// Follows a call that made, changed or destroyed an executable graph. `link` has its times.
///
/// # Safety
/// `call` is that of `operation`, which has that role and has succeeded.
pub unsafe fn follow(
    hip: &Runtime,
    operation: usize,
    call: Payload,
    journal: &Journal,
    link: Link,
) {
    // SAFETY: the caller vouches for it.
    let Some((handle, change)) = (unsafe { Change::of(hip, operation, call) }) else { return };
    let mut graphs = GRAPHS.lock().unwrap_or_else(PoisonError::into_inner);
    let changed = match change {
        Change::Make(graph) => {
            graphs.insert(handle, graph);
            graphs.get(&handle)
        }
        Change::Rename(node, symbols) => {
            graphs.get_mut(&handle).and_then(|it| it.rename(node, symbols))
        }
        Change::Enable(node, is_enabled) => {
            graphs.get_mut(&handle).and_then(|it| it.enable(node, is_enabled))
        }
        Change::Destroy => return drop(graphs.remove(&handle)),
    };
    changed.inspect(|graph| graph.write(handle, journal, link));
}

impl Change {
    /// # Safety
    /// As for [`follow`].
    unsafe fn of(hip: &Runtime, operation: usize, call: Payload) -> Option<(Handle, Self)> {
        // SAFETY: each arm reads its operation's arguments, which the runtime has just accepted.
        unsafe {
            let first = call.at::<Handle>(0);
            let symbols = |graph| Graph::of(hip, graph).nodes.into_iter().map(|node| node.symbol);
            let rename_kernel = |parameters: usize| {
                let function = word_at(parameters, FUNCTION_IN_PARAMETERS)?;
                Some(Self::Rename(Some(call.at(8)), vec![hip.symbol(function)]))
            };
            // The child's nodes follow the empty one that stands for its start.
            let rename_child = |graph| {
                Self::Rename(
                    Some(call.at(8)),
                    [Vec::new()].into_iter().chain(symbols(graph)).collect(),
                )
            };
            let change = match operation {
                index::hipGraphExecDestroy => Self::Destroy,
                index::hipGraphExecUpdate => Self::Rename(None, symbols(call.at(8)).collect()),
                index::hipGraphExecKernelNodeSetParams => rename_kernel(call.at(16))?,
                index::hipGraphExecChildGraphNodeSetParams => rename_child(call.at(16)),
                index::hipGraphExecNodeSetParams => match word_at(call.at(16), 0)? as u32 {
                    KERNEL => rename_kernel(call.at::<usize>(16) + UNION_IN_PARAMETERS)?,
                    CHILD => rename_child(word_at(call.at(16), UNION_IN_PARAMETERS)?),
                    _ => return None,
                },
                index::hipGraphNodeSetEnabled => {
                    let arguments = call.arguments::<args::hipGraphNodeSetEnabled>();
                    Self::Enable(arguments.hNode as Handle, arguments.isEnabled != 0)
                }
                _ => {
                    return Some((
                        word_at(first as usize, 0)?,
                        Self::Make(Graph::of(hip, call.at(8))),
                    ));
                }
            };
            Some((first, change))
        }
    }
}

impl Graph {
    /// # Safety
    /// `graph` is a live graph.
    unsafe fn of(hip: &Runtime, graph: Handle) -> Self {
        let mut new = Self::default();
        // SAFETY: the caller vouches for it.
        unsafe { new.add(hip, graph, 0) };
        new
    }

    /// # Safety
    /// `graph` is a live graph.
    unsafe fn add(&mut self, hip: &Runtime, graph: Handle, depth: u32) {
        // The first and the last position of each node.
        let mut spans = BTreeMap::new();
        // SAFETY: a live graph has live nodes, functions and children.
        unsafe {
            for node in hip.nodes(graph) {
                let first = match hip.node_type(node) {
                    Some(KERNEL) => {
                        self.push(NodeWork::Kernel, hip.symbol(hip.kernel_function(node)))
                    }
                    Some(kind) if COPIES.contains(&kind) => self.push(NodeWork::Copy, Vec::new()),
                    Some(CHILD) if depth < MAX_DEPTH => self
                        .enclose(|all| hip.child_graph(node).map(|it| all.add(hip, it, depth + 1))),
                    _ => self.push(NodeWork::Other, Vec::new()),
                };
                spans.insert(node, (first, self.nodes.len() as u32 - 1));
                self.positions.insert(node, first as usize);
            }
            let edge = |(from, to)| Some((spans.get(&from)?.1, spans.get(&to)?.0));
            self.edges.extend(hip.edges(graph).filter_map(edge));
        }
    }

    fn push(&mut self, work: NodeWork, symbol: Vec<u8>) -> u32 {
        self.nodes.push(Node { work, symbol, is_enabled: true });
        self.nodes.len() as u32 - 1
    }

    /// Puts what `add` adds between two empty nodes, and gives the first.
    fn enclose(&mut self, add: impl FnOnce(&mut Self) -> Option<()>) -> u32 {
        let (start, edges_before) = (self.push(NodeWork::Other, Vec::new()), self.edges.len());
        add(self);
        let end = self.push(NodeWork::Other, Vec::new());
        let mut is_linked = vec![[false; 2]; (end - start) as usize];
        for &(from, to) in &self.edges[edges_before..] {
            is_linked[(to - start) as usize][0] = true;
            is_linked[(from - start) as usize][1] = true;
        }
        for (node, &[has_before, has_after]) in (start..).zip(&is_linked).skip(1) {
            self.edges.extend((!has_before).then_some((start, node)));
            self.edges.extend((!has_after).then_some((node, end)));
        }
        self.edges.extend((end == start + 1).then_some((start, end)));
        start
    }

    /// Gives `None` if nothing changes, as when only a kernel's arguments do.
    fn rename(&mut self, first: Option<Handle>, symbols: Vec<Vec<u8>>) -> Option<&Self> {
        let first = first.map_or(Some(0), |node| self.positions.get(&node).copied())?;
        let mut has_changed = false;
        for (node, symbol) in self.nodes[first..].iter_mut().zip(symbols) {
            has_changed |= node.symbol != symbol;
            node.symbol = symbol;
        }
        has_changed.then_some(self)
    }

    fn enable(&mut self, node: Handle, is_enabled: bool) -> Option<&Self> {
        let node = &mut self.nodes[*self.positions.get(&node)?];
        (std::mem::replace(&mut node.is_enabled, is_enabled) != is_enabled).then_some(self)
    }

    fn write(&self, graph: Handle, journal: &Journal, link: Link) {
        let write = |act, text| journal.write_with_text(Link { act, ..link }, text);
        write(Act::NewGraph { graph }, &[]);
        for (node, Node { work, symbol, is_enabled }) in (0..).zip(&self.nodes) {
            let (work, text) =
                if *is_enabled { (*work, &symbol[..]) } else { (NodeWork::Other, &[][..]) };
            write(Act::GraphNode { graph, node, work }, text);
        }
        self.edges.iter().for_each(|&(from, to)| write(Act::GraphEdge { graph, from, to }, &[]));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn reached(from: u32, edges: impl Iterator<Item = (u32, u32)> + Clone) -> BTreeSet<u32> {
        let (mut seen, mut open) = (BTreeSet::from([from]), vec![from]);
        while let Some(node) = open.pop() {
            open.extend(
                edges.clone().filter(|it| it.0 == node && seen.insert(it.1)).map(|it| it.1),
            );
        }
        seen
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn every_node_of_a_child_lies_between_its_two_ends(
            count in 0..12u32,
            pairs in vec((0..12u32, 0..12u32), 0..30),
        ) {
            let mut graph = Graph::default();
            let outside = [(); 2].map(|()| graph.push(NodeWork::Kernel, Vec::new()));
            graph.edges.push(outside.into());
            let start = graph.enclose(|graph| {
                (0..count).for_each(|_| _ = graph.push(NodeWork::Kernel, Vec::new()));
                let forward = pairs.iter().filter(|&&(from, to)| from < to && to < count);
                graph.edges.extend(forward.map(|(from, to)| (from + 3, to + 3)));
                Some(())
            });
            let (all, edges) = (BTreeSet::from_iter(2..count + 4), graph.edges.iter().copied());
            prop_assert!(edges.clone().all(|(from, to)| from < to));
            prop_assert_eq!(&reached(start, edges.clone()), &all);
            prop_assert_eq!(&reached(count + 3, edges.map(|(from, to)| (to, from))), &all);
        }
    }
}
