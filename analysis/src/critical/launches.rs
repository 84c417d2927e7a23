//! Finds the call that launched each kernel and copy, and the moment in it at which it did.

use rustc_hash::FxHashMap;

use super::facts::{Deed, Fact, Facts, GraphLaunch, How, StreamKey, Submit};
use super::graph::{Draft, Kind, NONE, NodeId};
use super::names::Places;

/// Longer than the gap between two queued kernels, so that a launch is not blamed for one.
const USUAL_LATENCY_NS: u64 = 20_000;

/// What is known of the work besides its nodes, by node.
#[derive(Debug, Default)]
pub(super) struct Origins {
    /// 0 for what a copy engine did.
    pub dispatch_ids: Vec<u64>,
    /// The thread, or [`NONE`].
    pub threads: Vec<u32>,
    /// Each dispatch id, and when it was queued.
    pub queued: Vec<(u64, u64)>,
}

struct Launcher<'a> {
    draft: &'a mut Draft,
    facts: &'a mut Facts,
    places: &'a Places,
    origins: &'a Origins,
    /// By node, or 0.
    queued_ns: Vec<u64>,
    orphans: u64,
    /// By correlation id, the streams of the calls that have no work.
    workless: FxHashMap<u64, u32>,
}

/// Turns the submits into facts. Returns how much work has no known launch.
pub(super) fn attach(
    draft: &mut Draft,
    facts: &mut Facts,
    places: &Places,
    origins: &mut Origins,
) -> u64 {
    let queued_ns = join_dispatches(facts, origins);
    let mut submits = std::mem::take(&mut facts.submits);
    submits.sort_unstable_by_key(|submit| (submit.correlation_id, submit.sequence));
    let mut works: Vec<_> = (0..origins.threads.len() as NodeId).collect();
    works.sort_by_key(|&work| (draft.node(work).correlation_id, draft.node(work).begin_ns));

    let mut launcher = Launcher {
        draft,
        facts,
        places,
        origins,
        queued_ns,
        orphans: 0,
        workless: FxHashMap::default(),
    };
    let mut works = &mut works[..];
    for calls in submits.chunk_by(|a, b| a.correlation_id == b.correlation_id) {
        let wanted = calls[0].correlation_id;
        let id = |work: &NodeId| launcher.draft.node(*work).correlation_id;
        let before = works.iter().take_while(|it| id(it) < wanted).count();
        let own = works[before..].iter().take_while(|it| id(it) == wanted && wanted != 0).count();
        let (strays, rest) = works.split_at_mut(before);
        let (own, rest) = rest.split_at_mut(own);
        strays.iter().for_each(|&work| launcher.stray(work));
        launcher.call(calls, own);
        works = rest;
    }
    works.iter().for_each(|&work| launcher.stray(work));
    for barrier in &mut launcher.facts.barriers {
        barrier.stream = launcher.workless.get(&barrier.correlation_id).copied().unwrap_or(NONE);
    }
    launcher.orphans
}

/// Gives the kernels their signals, and returns when each was queued.
fn join_dispatches(facts: &mut Facts, origins: &mut Origins) -> Vec<u64> {
    let ids = &origins.dispatch_ids;
    let mut kernels: Vec<_> =
        (0..ids.len()).filter(|&work| ids[work] != 0).map(|it| it as NodeId).collect();
    kernels.sort_by_key(|&work| ids[work as usize]);
    for &(dispatch_id, signal, time_ns) in &facts.kernel_signals {
        if let Ok(found) = kernels.binary_search_by_key(&dispatch_id, |&work| ids[work as usize]) {
            facts.signals.complete(signal, time_ns, kernels[found]);
        }
    }
    let mut queued = std::mem::take(&mut origins.queued);
    queued.sort_unstable();
    let (mut queued, mut queued_ns) = (queued.into_iter().peekable(), vec![0; ids.len()]);
    for work in kernels.into_iter().map(|work| work as usize) {
        while let Some((id, time_ns)) = queued.next_if(|&(id, _)| id <= ids[work]) {
            queued_ns[work] = if id == ids[work] { time_ns } else { 0 };
        }
    }
    queued_ns
}

impl Launcher<'_> {
    /// `calls` and `works` have one correlation id, and are in the order of time.
    fn call(&mut self, calls: &[Submit], works: &mut [NodeId]) {
        let outer = calls.iter().filter(|call| !matches!(call.how, How::Signals(_)));
        let count = outer.clone().count();
        let mut inner = calls.iter().filter_map(|call| match call.how {
            How::Signals(position) => Some((call, position as usize)),
            _ => None,
        });
        for &work in &*works {
            let is_copy = self.origins.dispatch_ids[work as usize] == 0;
            match is_copy.then(|| inner.next()).flatten() {
                Some((call, position)) => {
                    self.queued_ns[work as usize] = call.begin_ns;
                    let of = self.facts.copy_signals[position];
                    self.facts.signals.add(self.draft, of, false, call.begin_ns, work);
                    if count == 0 {
                        self.enqueue(call, &[work], |_, _| NONE);
                    }
                }
                None if count == 0 => self.stray(work),
                None => {}
            }
        }
        if count > 1 && count == works.len() {
            // One call has launched on several devices.
            works.sort_by_key(|&work| self.origins.dispatch_ids[work as usize]);
            outer.zip(works.chunks_mut(1)).for_each(|(call, work)| self.submit(call, work));
        } else if let Some(call) = outer.clone().next_back() {
            self.submit(call, works);
        }
    }

    fn submit(&mut self, call: &Submit, works: &mut [NodeId]) {
        let call = &self.prepare(call, works);
        let wait = match call.how {
            How::Stream { stream, blocks } => {
                if works.is_empty() && !blocks && call.correlation_id != 0 {
                    self.workless.insert(call.correlation_id, stream);
                }
                self.enqueue(call, works, |_, _| stream);
                blocks.then_some(Deed::SyncStream(stream))
            }
            How::Guessed { blocks } => {
                self.enqueue(call, works, Self::queue_as_stream);
                blocks.then_some(Deed::SyncUnknown)
            }
            How::Graph { stream, graph } => {
                self.enqueue(call, works, |_, _| NONE);
                works.sort_by_key(|&work| self.origins.dispatch_ids[work as usize]);
                let position = self.facts.graph_launches.len() as u32;
                self.facts.graph_launches.push(GraphLaunch {
                    stream,
                    graph,
                    works: works.to_vec(),
                });
                self.add(call, call.begin_ns, Deed::LaunchGraph(position));
                None
            }
            How::Signals(_) => None,
        };
        wait.into_iter().for_each(|wait| self.add(call, call.begin_ns, wait));
    }

    /// What a blocking call does before it submits is work on the CPU. Returns the rest of the call.
    fn prepare(&mut self, call: &Submit, works: &[NodeId]) -> Submit {
        let first_ns = works.iter().map(|&work| self.queued_ns[work as usize]).min().unwrap_or(0);
        match call.how {
            How::Stream { stream, blocks: true } if first_ns > call.begin_ns => {
                let end_ns = first_ns.min(call.end_ns);
                self.add(&Submit { end_ns, ..*call }, call.begin_ns, Deed::Prepare(stream));
                Submit { begin_ns: end_ns, ..*call }
            }
            _ => *call,
        }
    }

    /// Work leaves a blocking call at once, and any other when it is queued. If that is unknown, it
    /// leaves at the call's end, or shortly before its own start if that is sooner.
    fn enqueue(
        &mut self,
        call: &Submit,
        works: &[NodeId],
        stream: impl Fn(&mut Self, NodeId) -> u32,
    ) {
        let blocks =
            matches!(call.how, How::Stream { blocks: true, .. } | How::Guessed { blocks: true });
        let (first, mut next_ns) = (self.facts.all.len(), call.end_ns);
        for &work in works.iter().rev() {
            let started_ns = self.draft.node(work).begin_ns;
            let time_ns = match self.queued_ns[work as usize] {
                _ if blocks => call.begin_ns,
                0 if call.end_ns <= started_ns => call.end_ns,
                0 => started_ns.saturating_sub(USUAL_LATENCY_NS).max(call.begin_ns),
                queued_ns => queued_ns.max(call.begin_ns).min(call.end_ns),
            };
            if blocks {
                self.draft.kinds[work as usize] = Kind::BlockingCopy;
            }
            // A graph's kernels may start in another order than they were queued in.
            let is_graph = matches!(call.how, How::Graph { .. });
            next_ns = if is_graph { time_ns } else { time_ns.min(next_ns) };
            let stream = stream(self, work);
            let is_at_return = next_ns == call.end_ns && call.begin_ns < next_ns;
            self.add(call, next_ns, Deed::Enqueue { work, stream, is_at_return });
        }
        self.facts.all[first..].reverse();
    }

    /// Work that a program wrote to a queue itself, or whose call was not recorded.
    fn stray(&mut self, work: NodeId) {
        let (time_ns, thread) =
            (self.queued_ns[work as usize], self.origins.threads[work as usize]);
        if time_ns == 0 || thread == NONE {
            self.orphans += 1;
        } else {
            let deed = Deed::Enqueue { work, stream: NONE, is_at_return: false };
            self.facts.add(thread, (time_ns, time_ns), deed);
        }
    }

    fn queue_as_stream(&mut self, work: NodeId) -> u32 {
        let place = self.draft.node(work).place;
        self.facts.stream_with(StreamKey::Guessed(place), self.places.gpu(place).unwrap_or(0))
    }

    fn add(&mut self, call: &Submit, time_ns: u64, deed: Deed) {
        let Submit { end_ns, sequence, thread, .. } = *call;
        self.facts.all.push(Fact { time_ns, end_ns, sequence, thread, deed });
    }
}
