//! The span of time that a question is about, and what must have happened for it to be over.

use std::collections::BTreeSet;
use std::ops::Range;

use roctap_recording::links::Object;

use super::graph::{Graph, Kind, NodeId};
use super::model::{Member, Model};
use super::threads::{Launched, Thread};
use crate::instances::Instance;

/// A node that the window waits for, up to this time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Goal {
    pub node: NodeId,
    pub time_ns: u64,
}

#[derive(Debug)]
pub(super) struct Window {
    pub span: Range<u64>,
    /// Each goal on a thread.
    moments: Vec<Goal>,
    /// The kernels and copies.
    works: Vec<NodeId>,
}

impl Window {
    /// `None` if nothing has a time.
    pub fn of_run(model: &Model) -> Option<Self> {
        let Model { graph, threads, members, .. } = model;
        let real = graph.ids().filter(|&id| !graph.kind(id).is_moment());
        let begin_ns = real.map(|id| graph.node(id).begin_ns).min()?;
        let mut moments = Vec::new();
        for member in members {
            let (own, pid) = (model.threads_of(member), member.process.pid);
            let has_main_ended = own.iter().any(|it| it.id == pid && it.has_ended);
            let counts = |it: &&Thread| match member.exit {
                // After `pthread_exit` in `main`, the process ends with the last of its threads.
                Some(_) => it.has_ended && has_main_ended,
                // A thread of the runtime's may be busy to the last, and holds nothing up.
                None => member.works.is_empty() || it.id == pid || !it.launches.is_empty(),
            };
            let ends = own.iter().filter(counts).map(|it| (it, u64::MAX));
            let exit = member.exit.map(|(thread, ns)| (&threads[thread as usize], ns));
            moments.extend(ends.chain(exit).filter_map(|(it, ns)| goal(model, it, ns)));
        }
        let works = members.iter().flat_map(|member| member.works.clone()).collect();
        let mut window = Self::new(model, begin_ns, moments, works);
        // Before these, nothing was recorded, or not all of it is left.
        let opened_ns = members.iter().map(|member| member.opened_ns).min();
        let since = members.iter().map(|member| member.whole_since_ns).chain(opened_ns);
        window.span.start = since.filter(|&ns| ns < window.span.end).fold(begin_ns, u64::max);
        Some(window)
    }

    /// A range waits for the work that it launches. So it does for that of the threads for which it
    /// waits, such as the one that runs a backward pass. A started range belongs to every thread.
    pub fn of_range(model: &Model, member: &Member, own: &Thread, range: &Instance) -> Self {
        let (Model { graph, threads, .. }, span) = (model, &range.span);
        let mut helpers = BTreeSet::from([own.position]);
        let until = |ns| own.waits.partition_point(|it| graph.node(it.0).end_ns <= ns);
        for &(wait, on) in own.waits.get(until(span.start)..until(span.end)).unwrap_or_default() {
            // Threads that share a mutex need not work together.
            let causes =
                graph.before(wait).filter(|_| !matches!(on, Object::Mutex | Object::Start));
            for cause in causes {
                let arrivals = graph.before(cause).filter(|_| graph.kind(cause).is_moment());
                helpers.extend(arrivals.chain([cause]).map(|it| graph.node(it).subject));
            }
        }
        let mut works = Vec::new();
        let helpers = helpers.into_iter().filter_map(|it| threads.get(it as usize));
        let lists = match range.is_started {
            true => vec![model.launches(member)],
            false => helpers.map(|thread| &thread.launches[..]).collect(),
        };
        for launches in lists {
            let is_before =
                |it: &Launched, ns| graph.node(it.by).end_ns < ns + u64::from(it.is_at_return);
            let until = |ns| launches.partition_point(|it| is_before(it, ns));
            let inside = launches.get(until(span.start)..until(span.end));
            works.extend(inside.into_iter().flatten().map(|it| it.work));
        }
        Self::new(model, span.start, Vec::from_iter(goal(model, own, span.end)), works)
    }

    /// From the begin of the first to the end of the last.
    pub fn with(mut self, other: Self) -> Self {
        self.span = self.span.start.min(other.span.start)..self.span.end.max(other.span.end);
        self.moments.extend(other.moments);
        self.works.extend(other.works);
        self
    }

    /// Where its path leads to work that was launched by its member's `closed_ns`, it begins as
    /// that ends. Says whether it does.
    pub fn skip_backlog(
        &mut self,
        model: &Model,
        closed_ns: impl Fn(usize) -> Option<u64>,
    ) -> bool {
        let graph = &model.graph;
        let is_backlog = |&id: &NodeId| {
            let mut launches = graph.before(id).filter(|&it| graph.kind(it) == Kind::Stretch);
            let is_early = |it| Some(graph.node(it).end_ns) <= closed_ns(model.member_at(it));
            graph.kind(id).is_work() && launches.any(is_early)
        };
        let last = self.last_goal(model).map(|goal| goal.node);
        let path = std::iter::successors(last, |&id| graph.latest(id));
        let mut inside = path.take_while(|&id| graph.node(id).end_ns > self.span.start);
        let begin_ns = inside.find(is_backlog).map(|id| graph.node(id).end_ns);
        let begin_ns = begin_ns.filter(|&ns| ns < self.span.end);
        self.span.start = begin_ns.unwrap_or(self.span.start);
        begin_ns.is_some()
    }

    pub fn last_goal(&self, model: &Model) -> Option<Goal> {
        self.goals(&model.graph).max_by_key(|goal| goal.time_ns)
    }

    fn new(model: &Model, begin_ns: u64, moments: Vec<Goal>, works: Vec<NodeId>) -> Self {
        let mut window = Self { span: begin_ns..begin_ns, moments, works };
        window.span.end =
            window.goals(&model.graph).map(|goal| goal.time_ns).fold(begin_ns, u64::max);
        window
    }

    /// Those on threads come last.
    pub fn goals(&self, graph: &Graph) -> impl Iterator<Item = Goal> {
        let work = |&node: &NodeId| Goal { node, time_ns: graph.node(node).end_ns };
        self.works.iter().map(work).chain(self.moments.iter().copied())
    }

    pub fn length_ns(&self) -> u64 {
        self.span.end - self.span.start
    }
}

fn goal(model: &Model, thread: &Thread, time_ns: u64) -> Option<Goal> {
    let node = thread.node_at(&model.graph, time_ns)?;
    Some(Goal { node, time_ns: time_ns.min(model.graph.node(node).end_ns) })
}
