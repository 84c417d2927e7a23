//! Plays the facts in the order of time, and adds the nodes and edges that they imply.

use roctap_recording::links::Object;

use super::facts::{Deed, Fact, Facts, GraphLaunch};
use super::graph::{Draft, Kind, NONE, NodeId};
use super::locks::Locks;
use super::names::Names;
use super::queues::Queues;
use super::streams::Streams;
use super::threads::{Launched, Thread};

/// What the sweep leaves to be connected once all of it is known.
#[derive(Debug, Default)]
pub(super) struct Loose {
    pub locks: Locks,
    pub queues: Queues,
    /// Waits for the GPU that do not say what for.
    pub waits: Vec<NodeId>,
    /// How much of the graphs' work was not found among their nodes.
    pub unplanned: u64,
    /// Each MPI call, with the node before it and, if it may wait, its own.
    pub exchanges: Vec<(u32, [NodeId; 2])>,
}

struct Sweep<'a> {
    draft: &'a mut Draft,
    facts: &'a mut Facts,
    loose: &'a mut Loose,
    names: &'a Names,
    streams: Streams,
    /// By object: what an event stands for, and a graph's plan.
    events: Vec<NodeId>,
    plans: Vec<u32>,
}

pub(super) fn play(
    draft: &mut Draft,
    facts: &mut Facts,
    loose: &mut Loose,
    names: &Names,
    threads: &mut [Thread],
) {
    let mut all = std::mem::take(&mut facts.all);
    all.sort_by_key(|fact| (fact.time_ns, fact.sequence));
    let (streams, events) = (Streams::new(&facts.streams), vec![NONE; facts.objects()]);
    let mut sweep = Sweep { draft, facts, loose, names, streams, plans: events.clone(), events };
    for fact in all {
        sweep.play(&mut threads[fact.thread as usize], fact);
    }
    for thread in threads.iter_mut().filter(|thread| thread.first_ns <= thread.last_ns) {
        thread.reach(draft, thread.last_ns);
    }
}

impl Sweep<'_> {
    fn play(&mut self, thread: &mut Thread, Fact { time_ns, end_ns, deed, .. }: Fact) {
        let Self { draft, facts, loose, streams, events, .. } = self;
        let mut sync = |draft: &mut Draft, pending: &[NodeId]| {
            let wait = thread.wait(draft, Kind::GpuWait, time_ns, end_ns);
            pending.iter().for_each(|&source| draft.edge(source, wait));
            wait
        };
        match deed {
            Deed::NewStream { stream, is_blocking } => {
                streams.renew(draft, stream, facts.streams[stream as usize].1, is_blocking);
            }
            Deed::Enqueue { work, stream, is_at_return } => {
                let by = thread.reach(draft, time_ns);
                thread.launches.push(Launched { by, work, is_at_return });
                draft.edge(by, work);
                if stream != NONE {
                    streams.append(draft, stream, work);
                }
            }
            Deed::LaunchGraph(position) => self.launch_graph(position),
            Deed::DefineGraph { graph, plan } => self.plans[graph as usize] = plan,
            Deed::RecordEvent { stream, event } => {
                events[event as usize] = streams.advance(draft, stream);
            }
            Deed::WaitEvent { stream, event } => {
                streams.wait(draft, stream, events[event as usize])
            }
            Deed::Prepare(stream) => {
                let pending = streams.advance(draft, stream);
                let node = thread.wait(draft, Kind::Preparation, time_ns, end_ns);
                // If the stream is still busy, the runtime has left the waiting to the GPU.
                if pending != NONE && draft.node(pending).end_ns <= end_ns {
                    draft.edge(pending, node);
                }
            }
            Deed::SyncStream(stream) => {
                let pending = streams.pending(draft, stream);
                sync(draft, &pending);
            }
            Deed::SyncEvent(event) => {
                sync(draft, &[events[event as usize]]);
            }
            Deed::SyncDevice(device) => {
                let pending = streams.pending_on(draft, device);
                sync(draft, &pending);
            }
            Deed::SyncUnknown => {
                loose.waits.extend(Some(sync(draft, &[])).filter(|&it| it != NONE))
            }
            Deed::Wait(Object::Signal, signal) => {
                facts.signals.wait(signal, time_ns, end_ns, sync(draft, &[]));
            }
            Deed::Barrier(position) => {
                let barrier = facts.barriers[position as usize];
                let submitted = thread.reach(draft, time_ns);
                let node = draft.moment(Kind::JOIN, &[submitted]);
                loose.queues.add_barrier(draft, barrier.queue, barrier.after_dispatch, node);
                if barrier.stream != NONE {
                    streams.wait(draft, barrier.stream, node);
                }
                facts.signals.add(draft, barrier.signals, barrier.is_any, time_ns, node);
            }
            Deed::Post(Object::Signal, signal) => {
                facts.signals.complete(signal, time_ns, thread.reach(draft, time_ns));
            }
            Deed::Post(on, object) => {
                thread.has_ended |= on == Object::End;
                loose.locks.post(on, object, time_ns, thread.reach(draft, time_ns));
            }
            Deed::Wait(on, object) => {
                let arrival =
                    if on == Object::Barrier { thread.reach(draft, time_ns) } else { NONE };
                let kind = if on == Object::Start { Kind::StartWait } else { Kind::LockWait };
                let wait = thread.wait(draft, kind, time_ns, end_ns);
                if wait != NONE && thread.waits.last().is_none_or(|last| last.0 != wait) {
                    thread.waits.push((wait, on));
                }
                loose.locks.wait(on, object, (time_ns, end_ns), [arrival, wait]);
            }
            Deed::Exchange { call, waits } => {
                let before = thread.reach(draft, time_ns);
                let own = waits.then(|| thread.wait(draft, Kind::Stretch, time_ns, end_ns));
                loose.exchanges.push((call, [before, own.unwrap_or(NONE)]));
            }
        }
    }

    fn launch_graph(&mut self, position: u32) {
        let GraphLaunch { stream, graph, ref mut works } =
            self.facts.graph_launches[position as usize];
        let works = std::mem::take(works);
        let start = self.streams.advance(self.draft, stream);
        let unplanned = match self.facts.plans.get_mut(self.plans[graph as usize] as usize) {
            Some(plan) if !works.is_empty() => plan.launch(self.draft, self.names, start, &works),
            _ => works.clone(),
        };
        self.loose.unplanned += unplanned.len() as u64;
        unplanned.into_iter().for_each(|work| self.draft.edge(start, work));
        let all = self.draft.moment(Kind::JOIN, &works);
        self.streams.wait(self.draft, stream, all);
    }
}
