//! The span of time that a question is about, and what must have happened for it to be over.

use std::collections::BTreeSet;
use std::ops::Range;

use super::graph::{Kind, NodeId};
use super::model::Model;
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
        let Model { graph, threads, .. } = model;
        let real = graph.ids().filter(|&id| !graph.kind(id).is_moment());
        let begin_ns = real.map(|id| graph.node(id).begin_ns).min()?;
        // A thread of the runtime's may be busy to the last, and holds nothing up.
        let counts =
            |it: &&Thread| model.works == 0 || it.id == model.pid || !it.launches.is_empty();
        let moments = match model.exit {
            Some((thread, ns)) => Vec::from_iter(goal(model, &threads[thread as usize], ns)),
            None => {
                threads.iter().filter(counts).filter_map(|it| goal(model, it, u64::MAX)).collect()
            }
        };
        Some(Self::new(model, begin_ns, moments, (0..model.works).collect()))
    }

    /// A range waits for the work that it launches. So it does for that of the threads for which it
    /// waits, such as the one that runs a backward pass. A started range belongs to every thread.
    pub fn of_range(model: &Model, own: &Thread, range: &Instance) -> Self {
        let (Model { graph, threads, .. }, span) = (model, &range.span);
        let mut helpers = BTreeSet::from([own.position]);
        let from = own.nodes.partition_point(|&id| graph.node(id).end_ns <= span.start);
        for &id in own.nodes[from..].iter().take_while(|&&id| graph.node(id).end_ns <= span.end) {
            if matches!(graph.kind(id), Kind::Woken(_))
                && model.mutex_waits.binary_search(&id).is_err()
            {
                let wakers = graph.before(id).filter(|&it| graph.kind(it).is_on_cpu());
                helpers.extend(wakers.map(|it| graph.node(it).subject));
            }
        }
        if range.is_started {
            helpers.extend(0..threads.len() as u32);
        }
        let mut works = Vec::new();
        for thread in helpers.into_iter().filter_map(|it| threads.get(it as usize)) {
            let is_before =
                |it: &Launched, ns| graph.node(it.by).end_ns < ns + u64::from(it.is_at_return);
            let until = |ns| thread.launches.partition_point(|it| is_before(it, ns));
            let inside = thread.launches.get(until(span.start)..until(span.end));
            works.extend(inside.into_iter().flatten().map(|it| it.work));
        }
        Self::new(model, span.start, Vec::from_iter(goal(model, own, span.end)), works)
    }

    fn new(model: &Model, begin_ns: u64, moments: Vec<Goal>, works: Vec<NodeId>) -> Self {
        let mut window = Self { span: begin_ns..begin_ns, moments, works };
        window.span.end = window.goals(model).map(|goal| goal.time_ns).fold(begin_ns, u64::max);
        window
    }

    /// Those on threads come last.
    pub fn goals(&self, model: &Model) -> impl Iterator<Item = Goal> {
        let work = |&node: &NodeId| Goal { node, time_ns: model.graph.node(node).end_ns };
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
