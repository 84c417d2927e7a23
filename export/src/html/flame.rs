//! Adds up weights by stack, and makes the page's flame graphs of them.

use std::cmp::Reverse;

use roctap_analysis::trees::CallTree;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Unit;
use super::lanes::Kind;
use super::names::{NameId, Names};

/// Further stacks are counted as [`OTHERS`] under their callers.
const MAX_NODES: usize = 300_000;
const OTHERS: &str = "[others]";
/// A graph keeps its heaviest boxes, down to this depth.
const MAX_BOXES: usize = 20_000;
const MAX_DEPTH: u32 = 250;

pub type NodeId = u32;
pub const ROOT: NodeId = 0;

/// Which of a stack's two weights.
#[derive(Clone, Copy)]
pub enum Side {
    Cpu,
    Gpu,
}

struct Node {
    parent: NodeId,
    depth: u32,
    name: NameId,
    kind: Kind,
    /// Without its children's. It is below zero while a child has ended and it has not.
    own: [i128; 2],
}

pub struct Flame {
    /// Each after its parent.
    nodes: Vec<Node>,
    ids: FxHashMap<(NodeId, NameId), NodeId>,
    others: NameId,
}

/// One graph of the page.
#[derive(Serialize)]
pub struct Graph {
    title: &'static str,
    caption: &'static str,
    unit: Unit,
    total: u64,
    /// The depth, name, kind and weight of each, before its children and its lighter siblings.
    boxes: Vec<(u32, NameId, u8, u64)>,
    left_out: usize,
}

impl Flame {
    pub fn new(names: &mut Names) -> Self {
        let others = names.id(OTHERS);
        let root = Node { parent: ROOT, depth: 0, name: others, kind: Kind::Cpu, own: [0; 2] };
        Self { nodes: vec![root], ids: FxHashMap::default(), others }
    }

    #[inline]
    pub fn child(&mut self, parent: NodeId, name: NameId, kind: Kind) -> NodeId {
        match self.ids.get(&(parent, name)) {
            Some(&id) => id,
            None => self.new_child(parent, name, kind),
        }
    }

    #[cold]
    fn new_child(&mut self, parent: NodeId, name: NameId, kind: Kind) -> NodeId {
        if self.nodes.len() >= MAX_NODES && name != self.others {
            let is_overflow = parent as usize >= MAX_NODES;
            return if is_overflow { parent } else { self.child(parent, self.others, Kind::Gap) };
        }
        let (id, depth) = (self.nodes.len() as NodeId, self.nodes[parent as usize].depth + 1);
        self.nodes.push(Node { parent, depth, name, kind, own: [0; 2] });
        self.ids.insert((parent, name), id);
        id
    }

    /// Counts weight that is the node's alone.
    #[inline]
    pub fn add(&mut self, node: NodeId, side: Side, weight: u64) {
        self.nodes[node as usize].own[side as usize] += i128::from(weight);
    }

    /// Counts a thread's time in `node`, which is also in the time of `outer`.
    #[inline]
    pub fn add_within(&mut self, node: NodeId, outer: NodeId, ns: u64) {
        self.add(node, Side::Cpu, ns);
        self.nodes[outer as usize].own[Side::Cpu as usize] -= i128::from(ns);
    }

    /// A started range is no part of a thread's time, and is left out.
    pub fn add_tree(&mut self, tree: &CallTree, names: &mut Names) {
        let mut path = Vec::new();
        for it in &tree.nodes {
            path.truncate(it.depth as usize);
            let (parent, kind) = (path.last().copied().unwrap_or(ROOT), it.callee.kind);
            let node = *path.push_mut(self.child(parent, names.id(&it.callee.name), kind.into()));
            if kind.is_device_work() {
                self.add(node, Side::Gpu, it.totals.total_ns);
            } else {
                self.add(node, Side::Cpu, it.thread_ns());
            }
        }
    }

    /// `None` if nothing has weight on that side.
    pub fn graph(
        &self,
        side: Side,
        unit: Unit,
        [title, caption]: [&'static str; 2],
    ) -> Option<Graph> {
        let own = |node: &Node| node.own[side as usize].clamp(0, u64::MAX.into()) as u64;
        let mut totals = Vec::from_iter(self.nodes.iter().map(own));
        for (id, node) in self.nodes.iter().enumerate().skip(1).rev() {
            totals[node.parent as usize] = totals[node.parent as usize].saturating_add(totals[id]);
        }
        // A parent weighs no less than its child, and has the lower id, so it is kept first.
        let mut kept = Vec::from_iter((1..self.nodes.len()).filter(|&id| totals[id] > 0));
        let all = kept.len();
        kept.retain(|&id| self.nodes[id].depth <= MAX_DEPTH);
        kept.sort_by_key(|&id| Reverse(totals[id]));
        kept.truncate(MAX_BOXES);

        let mut children = FxHashMap::<_, Vec<_>>::default();
        for &id in kept.iter().rev() {
            children.entry(self.nodes[id].parent as usize).or_default().push(id);
        }
        let (mut boxes, mut waiting) = (Vec::new(), children.remove(&(ROOT as usize))?);
        while let Some(id) = waiting.pop() {
            let Node { depth, name, kind, .. } = self.nodes[id];
            boxes.push((depth, name, kind as u8, totals[id]));
            waiting.extend(children.remove(&id).into_iter().flatten());
        }
        let (total, left_out) = (totals[ROOT as usize], all - boxes.len());
        Some(Graph { title, caption, unit, total, boxes, left_out })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_many_stacks_lose_their_names_and_none_of_their_weight() {
        let mut flame = Flame::new(&mut Names::new());
        let (top, leaves) = (flame.child(ROOT, 2, Kind::Range), MAX_NODES as u32 + 50);
        for name in 3..3 + leaves {
            let call = flame.child(top, name, Kind::Call);
            let inner = flame.child(call, 2, Kind::Call);
            flame.add_within(inner, call, 1);
            flame.add_within(call, top, 2);
        }
        flame.add_within(top, ROOT, 3 * u64::from(leaves));
        assert!(flame.nodes.len() <= MAX_NODES + 2);
        let graph = flame.graph(Side::Cpu, Unit::Ns, ["", ""]).unwrap();
        assert_eq!((graph.total, graph.boxes.len()), (3 * u64::from(leaves), MAX_BOXES));
        assert_eq!((graph.boxes[0].1, graph.boxes[1].1), (2, flame.others));
        assert!(flame.graph(Side::Gpu, Unit::Ns, ["", ""]).is_none());
    }
}
