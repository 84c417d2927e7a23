//! The dependency graph: spans of time, and for each the spans that it waits for.

use super::names::{Cause, NameId, PlaceId};

/// A position in [`Graph::nodes`].
pub(super) type NodeId = u32;

/// Stands for no node, name, scope, stream or thread.
pub(super) const NONE: u32 = u32::MAX;

/// Times are cut to this, so that no difference of two overflows.
pub(super) const MAX_NS: u64 = 1 << 62;

/// Work that has been ready for this long, and has not started, is waiting for something.
pub(super) const HELD_NS: u64 = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A kernel or a copy.
    Work,
    /// A copy for which its call waits.
    BlockingCopy,
    /// A thread runs.
    Stretch,
    /// The three waits of a thread. Once its causes are known, each begins where the last of them
    /// ends, and becomes a [`Self::Woken`] or, if it found them done, a [`Self::Stretch`].
    GpuWait,
    LockWait,
    StartWait,
    /// A blocking call before it submits. It waits for its stream, and always becomes a stretch.
    Preparation,
    /// The end of a wait, which is a gap.
    Woken(Cause),
    /// The moment at which all its predecessors have ended, and whether the last was on the CPU.
    Join {
        on_cpu: bool,
    },
    /// The moment at which the first has. It becomes a [`Self::Join`] of that one.
    First,
}

impl Kind {
    pub const JOIN: Self = Self::Join { on_cpu: false };

    pub fn is_work(self) -> bool {
        matches!(self, Self::Work | Self::BlockingCopy)
    }

    /// Whether its time follows from its predecessors', and was not recorded.
    pub fn is_moment(self) -> bool {
        matches!(self, Self::Join { .. } | Self::First)
    }

    pub fn is_on_cpu(self) -> bool {
        !self.is_work() && self != Self::JOIN
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub begin_ns: u64,
    pub end_ns: u64,
    pub correlation_id: u64,
    /// The name of some work, or the position of a thread among the threads.
    pub subject: NameId,
    pub place: PlaceId,
}

/// A graph that is being built. The work comes first.
#[derive(Debug, Default)]
pub(super) struct Draft {
    pub nodes: Vec<Node>,
    pub kinds: Vec<Kind>,
    /// From and to.
    pub edges: Vec<(NodeId, NodeId)>,
    /// By work, its latest predecessor to be added. Its stream and its queue mostly give the same.
    pub last_sources: Vec<NodeId>,
}

impl Draft {
    pub fn add(&mut self, kind: Kind, node: Node) -> NodeId {
        self.nodes.push(node);
        self.kinds.push(kind);
        self.nodes.len() as NodeId - 1
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    /// Does nothing if either is [`NONE`].
    pub fn edge(&mut self, from: NodeId, to: NodeId) {
        if from != NONE && to != NONE && from != to {
            let last = self.last_sources.get_mut(to as usize).map(|it| std::mem::replace(it, from));
            self.edges.extend((last != Some(from)).then_some((from, to)));
        }
    }

    /// Its time is that of the predecessors given here, until the graph is settled.
    pub fn moment(&mut self, kind: Kind, after: &[NodeId]) -> NodeId {
        let known = after.iter().filter_map(|&id| self.nodes.get(id as usize));
        let end_ns = known.map(|node| node.end_ns).max().unwrap_or(0);
        let node = Node { begin_ns: end_ns, end_ns, correlation_id: 0, subject: NONE, place: NONE };
        let id = self.add(kind, node);
        after.iter().for_each(|&from| self.edge(from, id));
        id
    }

    /// What has ended once both have.
    pub fn join(&mut self, a: NodeId, b: NodeId) -> NodeId {
        if a == b || a == NONE || b == NONE { a.min(b) } else { self.moment(Kind::JOIN, &[a, b]) }
    }

    /// Whether the times allow that some work waited for `before`.
    pub fn may_follow(&self, before: NodeId, work: NodeId) -> bool {
        before == NONE || self.node(work).may_start_after(self.node(before).end_ns)
    }

    /// `None` if its nodes or edges can no longer be numbered.
    pub fn finish(self) -> Option<Graph> {
        let Self { nodes, kinds, edges, .. } = self;
        if nodes.len().max(edges.len()) >= NONE as usize {
            return None;
        }
        let mut starts = vec![0; nodes.len() + 1];
        edges.iter().for_each(|&(_, to)| starts[to as usize] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut sources = vec![NONE; edges.len()];
        for (from, to) in edges.into_iter().rev() {
            starts[to as usize] -= 1;
            sources[starts[to as usize] as usize] = from;
        }
        Some(Graph { nodes, kinds, starts, sources })
    }
}

impl Node {
    /// A GPU stamps a kernel's start while the one before it still drains.
    pub const OVERLAP_NS: u64 = 20_000;

    pub fn may_start_after(&self, time_ns: u64) -> bool {
        time_ns <= self.end_ns.min(self.begin_ns + Self::OVERLAP_NS)
    }
}

#[derive(Debug, Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub kinds: Vec<Kind>,
    /// Where each node's part of `sources` begins, and then where the last one's ends.
    pub starts: Vec<u32>,
    /// The predecessors, with [`NONE`] for one that was dropped.
    pub sources: Vec<NodeId>,
}

impl Graph {
    pub fn ids(&self) -> std::ops::Range<NodeId> {
        0..self.nodes.len() as NodeId
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    pub fn kind(&self, id: NodeId) -> Kind {
        self.kinds[id as usize]
    }

    /// A node's positions in `sources`.
    pub fn slots(&self, id: NodeId) -> std::ops::Range<usize> {
        self.starts[id as usize] as usize..self.starts[id as usize + 1] as usize
    }

    pub fn before(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.sources[self.slots(id)].iter().copied().filter(|&source| source != NONE)
    }

    /// The predecessor that ends last by `end_ns`. In a tie it is one on the node's own side, as a
    /// wait that ends as it begins has not waited.
    pub fn latest_by(&self, id: NodeId, end_ns: impl Fn(NodeId) -> u64) -> Option<NodeId> {
        let closeness = |it: NodeId| {
            let is_on_side = self.kind(it).is_on_cpu() == self.kind(id).is_on_cpu();
            (self.node(it).place == self.node(id).place, is_on_side)
        };
        let (mut latest, mut latest_ns) = (NONE, 0);
        for source in self.before(id) {
            let ns = end_ns(source);
            if latest == NONE
                || ns > latest_ns
                || ns == latest_ns && closeness(source) >= closeness(latest)
            {
                (latest, latest_ns) = (source, ns);
            }
        }
        (latest != NONE).then_some(latest)
    }

    pub fn latest(&self, id: NodeId) -> Option<NodeId> {
        self.latest_by(id, |it| self.node(it).end_ns)
    }

    /// When the last predecessor ends, or 0.
    pub fn ready_ns(&self, id: NodeId) -> u64 {
        self.before(id).map(|it| self.node(it).end_ns).max().unwrap_or(0)
    }

    /// Why a node begins later than it is ready.
    pub fn cause(&self, id: NodeId) -> Cause {
        // An idle queue may have been waiting for a launch that the trace does not have.
        let is_launched = || self.before(id).any(|it| self.kind(it).is_on_cpu());
        let is_prompt = || self.node(id).begin_ns < self.ready_ns(id) + HELD_NS;
        match (self.kind(id), self.latest(id)) {
            (Kind::BlockingCopy, Some(_)) => Cause::BlockingCopy,
            (Kind::Work, Some(source)) if self.kind(source).is_on_cpu() => Cause::Launch,
            (Kind::Work, Some(_)) if is_launched() || is_prompt() => Cause::Queueing,
            _ => Cause::Untraced,
        }
    }
}
