//! Cuts a thread's time into stretches and waits, as the facts go by in the order of time.

use roctap_recording::links::Object;

use super::activity::Activity;
use super::graph::{Draft, Graph, Kind, NONE, Node, NodeId};
use super::names::PlaceId;

#[derive(Debug)]
pub(super) struct Thread {
    /// Its position among the threads.
    pub position: u32,
    /// The system's.
    pub id: u32,
    pub place: PlaceId,
    /// The times of its first and last events.
    pub first_ns: u64,
    pub last_ns: u64,
    pub activity: Activity,
    /// In order.
    pub nodes: Vec<NodeId>,
    /// In order.
    pub launches: Vec<Launched>,
    /// In order, its waits for other threads, each with what it began to wait on.
    pub waits: Vec<(NodeId, Object)>,
    pub has_ended: bool,
}

/// Some work, and the node at whose end it was launched.
#[derive(Clone, Copy, Debug)]
pub(super) struct Launched {
    pub by: NodeId,
    pub work: NodeId,
    /// Whether that is where its call returned, and so perhaps where the next range opened.
    pub is_at_return: bool,
}

impl Thread {
    pub fn new(position: u32, id: u32, place: PlaceId, activity: Activity) -> Self {
        let (nodes, launches, waits, has_ended) = Default::default();
        Self {
            position,
            id,
            place,
            first_ns: u64::MAX,
            last_ns: 0,
            activity,
            nodes,
            launches,
            waits,
            has_ended,
        }
    }

    pub fn saw(&mut self, time_ns: u64) {
        (self.first_ns, self.last_ns) = (self.first_ns.min(time_ns), self.last_ns.max(time_ns));
    }

    /// The node that ends at this time or, inside a wait, where that began.
    pub fn reach(&mut self, draft: &mut Draft, time_ns: u64) -> NodeId {
        let last = self.nodes.last().map(|&id| (id, draft.node(id).end_ns));
        match (last, &self.nodes[..]) {
            (Some((_, end_ns)), [.., before, _]) if time_ns < end_ns => *before,
            (Some((last, end_ns)), _) if time_ns <= end_ns => last,
            (Some((last, end_ns)), _) => self.push(draft, Kind::Stretch, last, end_ns, time_ns),
            (None, _) => self.push(draft, Kind::Stretch, NONE, self.first_ns.min(time_ns), time_ns),
        }
    }

    /// The node of a wait, or [`NONE`] for one that is inside another.
    ///
    /// A lock that is taken in no time, as a wait for another ends, is a further cause of that wait.
    pub fn wait(&mut self, draft: &mut Draft, kind: Kind, begin_ns: u64, end_ns: u64) -> NodeId {
        let last = self.nodes.last().copied();
        let now_ns = last.map_or(0, |last| draft.node(last).end_ns);
        let is_lock = |id: NodeId| kind == Kind::LockWait && draft.kinds[id as usize] == kind;
        match last {
            Some(last) if is_lock(last) && (begin_ns, end_ns) == (now_ns, now_ns) => last,
            Some(_) if begin_ns < now_ns && end_ns <= now_ns => NONE,
            // A thread that reuses an id has nothing to do with the one that had it.
            _ if kind == Kind::StartWait => self.push(draft, kind, NONE, end_ns, end_ns),
            _ => {
                let begin_ns = begin_ns.max(now_ns);
                let before = self.reach(draft, begin_ns);
                self.push(draft, kind, before, begin_ns, end_ns.max(begin_ns))
            }
        }
    }

    /// Its first node that ends at or after this time, or else its last.
    pub fn node_at(&self, graph: &Graph, time_ns: u64) -> Option<NodeId> {
        let position = self.nodes.partition_point(|&id| graph.node(id).end_ns < time_ns);
        self.nodes.get(position).or(self.nodes.last()).copied()
    }

    fn push(
        &mut self,
        draft: &mut Draft,
        kind: Kind,
        after: NodeId,
        begin_ns: u64,
        end_ns: u64,
    ) -> NodeId {
        let (subject, place) = (self.position, self.place);
        let id = draft.add(kind, Node { begin_ns, end_ns, correlation_id: 0, subject, place });
        draft.edge(after, id);
        self.nodes.push(id);
        id
    }
}
