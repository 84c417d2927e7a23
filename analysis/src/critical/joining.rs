//! Joins the graphs of a job's processes into one, on one clock.

use std::mem::take;

use rustc_hash::FxHashMap;

use super::caveats::{self, JobDoubts};
use super::graph::{Draft, Graph, Kind, MAX_NS, NONE, Node, NodeId};
use super::meetings::Meetings;
use super::model::{Common, Member, Model};
use super::roster::{Enrolled, Job};
use super::settle::{self, JITTER_NS};
use super::threads::Thread;
use super::transfers::{Port, Site, Transfer};
use super::{Caveat, Owner, Place, Unanswerable};
use crate::job::{Alignment, Clocks};
use crate::{Image, Recording};

/// The model of one image, in which only its own ranks wait for each other.
pub(super) fn alone(
    recording: &Recording,
    image: &Image,
    range: Option<&str>,
) -> Result<Model, Unanswerable> {
    let Some(job) = Job::of(image) else { return Ok(Model::of(recording, image, range, None)?.0) };
    let mut joiner = Joiner::default();
    joiner.add(recording, image, range, &job.members[0], None)?;
    joiner.finish(&job, Some(0))
}

pub(super) fn join(
    recording: &Recording,
    job: &Job,
    range: Option<&str>,
) -> Result<Model, Unanswerable> {
    if let [only] = &job.members[..] {
        return alone(recording, &recording.image(only.position)?, range);
    }
    let (clocks, mut joiner) = (Clocks::of(recording), Joiner::default());
    for member in &job.members {
        let image = recording.image(member.position)?;
        joiner.add(recording, &image, range, member, Some(&clocks.alignment(&image.process)))?;
    }
    joiner.finish(job, clocks.error_ns())
}

#[derive(Default)]
struct Joiner {
    /// All but its graph.
    model: Model,
    draft: Draft,
    meetings: Meetings,
    caveats: Vec<(Option<Owner>, Caveat)>,
}

/// What is added to the numbers of a member's graph.
struct Offsets {
    node: NodeId,
    thread: u32,
    place: u32,
}

impl Joiner {
    /// A job of one process has no `alignment`.
    fn add(
        &mut self,
        recording: &Recording,
        image: &Image,
        range: Option<&str>,
        enrolled: &Enrolled,
        alignment: Option<&Alignment>,
    ) -> Result<(), Unanswerable> {
        let Self { model, draft, .. } = self;
        let (member, process) = (model.members.len(), &image.process);
        let owner = alignment.map(|_| Owner { member, rank: process.rank, pid: process.pid });
        let common =
            Common { names: take(&mut model.names), scopes: take(&mut model.scopes), owner };
        let (mut part, transfers) = Model::of(recording, image, range, Some(common))?;
        // A transfer adds up to two nodes.
        if draft.nodes.len() + part.graph.nodes.len() + transfers.len() > NONE as usize / 4 {
            return Err(Unanswerable::TooLarge);
        }
        if let Some(alignment) = alignment {
            part.retime(|ns| alignment.apply(ns.min(MAX_NS)).min(MAX_NS));
        }
        let by = Offsets {
            node: draft.nodes.len() as NodeId,
            thread: model.threads.len() as u32,
            place: model.places.all.len() as u32,
        };
        (model.names, model.scopes) = (part.names, part.scopes);
        model.places.all.extend(part.places.all.into_iter().map(|it| Place::owned(it, owner)));
        model.threads.extend(part.threads.into_iter().map(|it| by.thread(it)));
        model.members.extend(part.members.into_iter().map(|it| by.member(it)));
        model.ranges.append(part.ranges);
        self.caveats.extend(part.caveats.into_iter().map(|caveat| (owner, caveat)));
        self.append(&part.graph, &transfers, enrolled, &by);
        Ok(())
    }

    /// A kernel that communicates is cut in two: its start, for which the other ranks wait, and
    /// the rest, which waits for them.
    fn append(&mut self, graph: &Graph, transfers: &[Transfer], enrolled: &Enrolled, by: &Offsets) {
        let draft = &mut self.draft;
        for (node, &kind) in graph.nodes.iter().zip(&graph.kinds) {
            let subject = if kind.is_work() { node.subject } else { plus(node.subject, by.thread) };
            draft.add(kind, Node { subject, place: plus(node.place, by.place), ..*node });
        }
        let mut starts = FxHashMap::default();
        for &Transfer { communicator, role, site } in transfers {
            let port = match site {
                Site::Calls(Port { arrival, resumption, wait }) => {
                    let [arrival, resumption, wait] =
                        [arrival, resumption, wait].map(|it| by.node(it));
                    Port { arrival, resumption, wait }
                }
                Site::Kernel(NONE) => Port { arrival: NONE, resumption: NONE, wait: NONE },
                Site::Kernel(kernel) => {
                    let (wait, node) = (by.node(kernel), *draft.node(by.node(kernel)));
                    let arrival = *starts.entry(kernel).or_insert_with(|| {
                        let start = draft.add(Kind::Work, Node { end_ns: node.begin_ns, ..node });
                        draft.edge(start, wait);
                        start
                    });
                    Port { arrival, resumption: NONE, wait }
                }
            };
            if let Some(&seat) = enrolled.seats.get(&communicator) {
                self.meetings.add(seat, role, port);
            }
        }
        for id in graph.ids() {
            let to = starts.get(&id).copied().unwrap_or(by.node(id));
            graph.before(id).for_each(|from| draft.edge(by.node(from), to));
        }
    }

    fn finish(self, job: &Job, clock_error_ns: Option<u64>) -> Result<Model, Unanswerable> {
        let Self { model, mut draft, meetings, caveats } = self;
        // Each of two clocks may be off by the error.
        let tolerance_ns = JITTER_NS.saturating_add(clock_error_ns.unwrap_or(0).saturating_mul(2));
        let mut missed = meetings.connect(&mut draft, tolerance_ns);
        let mut graph = draft.finish().ok_or(Unanswerable::TooLarge)?;
        missed.contradicted += settle::unwind(&mut graph);
        let doubts = JobDoubts { absent: job.absent, clock_error_ns, missed };
        Ok(Model { graph, caveats: caveats::of_job(caveats, &doubts), ..model })
    }
}

fn plus(number: u32, offset: u32) -> u32 {
    if number == NONE { NONE } else { number + offset }
}

impl Offsets {
    fn node(&self, id: NodeId) -> NodeId {
        plus(id, self.node)
    }

    fn thread(&self, mut thread: Thread) -> Thread {
        (thread.position, thread.place) =
            (thread.position + self.thread, thread.place + self.place);
        let launches = thread.launches.iter_mut().flat_map(|it| [&mut it.by, &mut it.work]);
        let waits = thread.waits.iter_mut().map(|it| &mut it.0);
        thread.nodes.iter_mut().chain(launches).chain(waits).for_each(|id| *id = self.node(*id));
        thread
    }

    fn member(&self, member: Member) -> Member {
        let moved = |range: std::ops::Range<u32>, by| range.start + by..range.end + by;
        Member {
            threads: moved(member.threads, self.thread),
            works: moved(member.works, self.node),
            exit: member.exit.map(|(thread, ns)| (thread + self.thread, ns)),
            ..member
        }
    }
}
