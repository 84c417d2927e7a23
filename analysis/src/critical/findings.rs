//! A window's path and slacks, as steps and as sums.

use std::cmp::Reverse;
use std::ops::Range;

use super::activity::Piece;
use super::graph::NodeId;
use super::model::Model;
use super::path::Path;
use super::{Ranked, Step, Work};
use crate::statistics::grow;

#[derive(Debug)]
pub(super) struct Findings {
    pub model: Model,
    pub span: Range<u64>,
    pub path: Path,
    /// By node.
    pub slacks_ns: Vec<u64>,
}

/// The sums of one name.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sums {
    pub count: u64,
    total_ns: u64,
    on_path_ns: u64,
    slack_ns: u64,
}

impl Findings {
    pub fn path(&self) -> impl Iterator<Item = Step<'_>> {
        let (graph, names) = (&self.model.graph, &self.model.names);
        let mut pieces = self.path.pieces(&self.model, self.span.clone());
        let mut next = pieces.next();
        std::iter::from_fn(move || {
            let (id, mut piece) = next?;
            // A stretch is cut at every launch, and a reader has no use for that.
            loop {
                next = pieces.next();
                let goes_on = |&(other_id, other): &(NodeId, Piece)| {
                    (other.name, other.correlation_id) == (piece.name, piece.correlation_id)
                        && graph.node(other_id).place == graph.node(id).place
                        && names.get(piece.name).1.is_on_cpu()
                };
                let Some((_, more)) = next.filter(goes_on) else { break };
                piece.end_ns = more.end_ns;
            }
            Some(self.step(id, piece, 0))
        })
    }

    pub fn events(&self) -> impl Iterator<Item = Step<'_>> {
        let steps =
            move |id| self.shown(id).map(move |piece| self.step(id, piece, self.slack_ns(id)));
        self.inside().flat_map(steps).filter(|step| step.work != Work::Gap)
    }

    /// By name, as is the time on the path.
    pub fn sums(&self, on_path_ns: &[u64]) -> Vec<Sums> {
        let (model, span) = (&self.model, &self.span);
        let none = Sums { count: 0, total_ns: 0, on_path_ns: 0, slack_ns: u64::MAX };
        let mut by_name = vec![none; model.names.len()];
        for id in self.inside() {
            for piece in self.shown(id) {
                let sums = &mut by_name[piece.name as usize];
                sums.count += u64::from(!model.names.get(piece.name).1.is_on_cpu());
                sums.slack_ns = sums.slack_ns.min(self.slack_ns(id));
                grow(&mut sums.total_ns, piece.end_ns - piece.begin_ns);
            }
        }
        for activity in model.threads.iter().map(|thread| &thread.activity) {
            activity.entered(span.clone()).for_each(|name| by_name[name as usize].count += 1);
        }

        for (sums, &on_path_ns) in by_name.iter_mut().zip(on_path_ns) {
            if on_path_ns > 0 {
                (sums.on_path_ns, sums.slack_ns) = (on_path_ns, 0);
            }
            sums.total_ns = sums.total_ns.max(on_path_ns);
            // Something that began before the window is still there.
            sums.count = sums.count.max(u64::from(sums.total_ns > 0));
        }
        by_name
    }

    /// `predicted_ns` is by name, if there are what-ifs.
    pub fn ranking(&self, by_name: &[Sums], predicted_ns: Option<&[u64]>) -> Vec<Ranked> {
        let all = self.model.names.iter().zip(by_name).enumerate();
        let rank = |(id, ((name, work), sums)): (usize, ((&str, Work), &Sums))| {
            let Sums { count, total_ns, on_path_ns, slack_ns } = *sums;
            let predicted_on_path_ns = predicted_ns.map_or(on_path_ns, |all| all[id]);
            (total_ns > 0).then(|| Ranked {
                name: name.into(),
                work,
                count,
                total_ns,
                on_path_ns,
                slack_ns,
                predicted_on_path_ns,
            })
        };
        let mut ranking: Vec<_> = all.filter_map(rank).collect();
        let order = |it: &Ranked| Reverse((it.on_path_ns, it.total_ns));
        ranking.sort_by(|a, b| (order(a), &a.name).cmp(&(order(b), &b.name)));
        ranking
    }

    /// A node's gap and pieces. Of what the window does not wait for, only the program's own names
    /// are shown: the rest is mostly the runtime's threads, asleep.
    fn shown(&self, id: NodeId) -> impl Iterator<Item = Piece> {
        let Model { graph, names, threads, .. } = &self.model;
        let is_awaited = self.slacks_ns[id as usize] != u64::MAX;
        let is_shown = move |piece: &Piece| match names.get(piece.name).1 {
            _ if is_awaited => true,
            Work::Cpu => piece.name != threads[graph.node(id).subject as usize].activity.name,
            work => work != Work::Gap,
        };
        self.model.parts(id, graph.ready_ns(id), self.span.clone()).filter(is_shown)
    }

    fn inside(&self) -> impl Iterator<Item = NodeId> {
        self.model.graph.ids().filter(|&id| {
            let node = self.model.graph.node(id);
            node.end_ns > self.span.start && node.begin_ns < self.span.end
        })
    }

    /// What the window does not wait for is given the window's length.
    fn slack_ns(&self, id: NodeId) -> u64 {
        self.slacks_ns[id as usize].min(self.span.end - self.span.start)
    }

    #[inline]
    fn step(&self, id: NodeId, piece: Piece, slack_ns: u64) -> Step<'_> {
        let Piece { begin_ns, end_ns, correlation_id, .. } = piece;
        let (name, work) = self.model.names.get(piece.name);
        let place = &self.model.places.all[self.model.graph.node(id).place as usize];
        Step { name, work, place, begin_ns, end_ns, correlation_id, slack_ns }
    }
}
