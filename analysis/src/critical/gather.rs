//! Keeps what the graph is built from, of all that is in an image but its links.

use std::mem;

use roctap_recording::job::Exchange;
use rustc_hash::FxHashMap;

use super::activity::{Activity, CallSpan, Layer, Rank, Scopes};
use super::facts::Facts;
use super::graph::{Draft, Kind, MAX_NS, NONE, Node};
use super::guesses::Guess;
use super::launches::Origins;
use super::model::Common;
use super::names::{NameId, Names, PlaceId, Places};
use super::threads::Thread;
use super::{Owner, Place, Work};
use crate::instances::Search;
use crate::{
    Api, Call, Copy, Dispatch, Frame, FrameEnd, Image, Launch, Outcome, Range, RangeKind, Visitor,
};

/// What never ended, or ended unseen.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Unmatched {
    pub kernels: u64,
    pub calls: u64,
    pub ranges: u64,
}

/// What is being read of one thread.
#[derive(Debug, Default)]
struct Reading {
    depth: u32,
    frames: Layer,
    ranges: Layer,
}

pub(super) struct Gather<'a> {
    pub draft: Draft,
    pub origins: Origins,
    pub facts: Facts,
    pub names: Names,
    pub places: Places,
    pub scopes: Scopes,
    pub threads: Vec<Thread>,
    pub unmatched: Unmatched,
    pub search: Option<Search>,
    /// Each with its thread's position. Only a job's member keeps them.
    pub exchanges: Option<Vec<(u32, Exchange)>>,
    owner: Option<Owner>,
    image: &'a Image,
    readings: Vec<Reading>,
    thread_positions: FxHashMap<u32, u32>,
    latest: u32,
    sampled_names: FxHashMap<u32, &'a str>,
    /// By the operation's index, once it has been called.
    operations: Vec<Option<(NameId, Guess)>>,
    callee_names: FxHashMap<usize, NameId>,
    kernel_names: FxHashMap<u64, NameId>,
    queue_places: FxHashMap<(u64, u64), PlaceId>,
}

impl<'a> Gather<'a> {
    pub fn new(image: &'a Image, search: Option<Search>, common: Option<Common>) -> Self {
        let exchanges = common.is_some().then(Vec::new);
        let Common { names, scopes, owner } = common.unwrap_or_default();
        let (draft, origins, facts, places, threads, unmatched) = Default::default();
        let (readings, thread_positions, callee_names, kernel_names, queue_places) =
            Default::default();
        let operations = vec![None; image.catalog.operations().len()];
        let sampled = image.sampler.iter().flat_map(|overview| overview.threads.values());
        Self {
            latest: NONE,
            sampled_names: sampled.map(|thread| (thread.id, &*thread.name)).collect(),
            draft,
            origins,
            facts,
            names,
            places,
            scopes,
            threads,
            unmatched,
            search,
            exchanges,
            owner,
            image,
            readings,
            thread_positions,
            operations,
            callee_names,
            kernel_names,
            queue_places,
        }
    }

    /// The position of a thread that did something at this time.
    pub fn thread(&mut self, id: u32, time_ns: u64) -> usize {
        let position = self.position(id) as usize;
        self.threads[position].saw(time_ns.min(MAX_NS));
        position
    }

    /// Gives each thread its layers, of which `samples` has one for some.
    pub fn merge_layers(&mut self, mut samples: FxHashMap<usize, Layer>) {
        for (position, reading) in mem::take(&mut self.readings).into_iter().enumerate() {
            let activity = &mut self.threads[position].activity;
            let layers = [reading.ranges, samples.remove(&position).unwrap_or_default()];
            let merge = |all: Layer, layer| all.merge(layer, &mut self.scopes);
            activity.layer = layers.into_iter().fold(reading.frames, merge);
        }
    }

    pub fn position(&mut self, id: u32) -> u32 {
        // Events come a thread at a time.
        if self.threads.get(self.latest as usize).is_some_and(|thread| thread.id == id) {
            return self.latest;
        }
        self.latest = *self.thread_positions.entry(id).or_insert_with(|| {
            let name = self.image.catalog.thread_name(id).or(self.sampled_names.get(&id).copied());
            let place = Place::Thread { id, name: name.unwrap_or_default().into() };
            let name = self.names.id(&place.clone().owned(self.owner).to_string(), Work::Cpu);
            let (position, place) = (self.threads.len() as u32, self.places.id(place));
            self.threads.push(Thread::new(
                position,
                id,
                place,
                Activity { name, ..Activity::default() },
            ));
            self.readings.push(Reading::default());
            position
        });
        self.latest
    }

    fn add_work(&mut self, node: Node, dispatch_id: u64, thread: u32) {
        let (begin_ns, end_ns) = (node.begin_ns.min(MAX_NS), node.end_ns.min(MAX_NS));
        self.draft.add(Kind::Work, Node { begin_ns, end_ns, ..node });
        let thread = if thread == 0 { NONE } else { self.position(thread) };
        self.origins.dispatch_ids.push(dispatch_id);
        self.origins.threads.push(thread);
    }

    /// `None` for a frame that arrives in another way too.
    fn rank(&self, frame: &Frame) -> Option<Rank> {
        match frame.callee.kind {
            crate::Kind::Function => Some(Rank::Function),
            crate::Kind::Region => Some(Rank::Range),
            crate::Kind::Range if self.image.tracer_owns_api() => Some(Rank::Range),
            _ => None,
        }
    }
}

impl Visitor for Gather<'_> {
    fn call_entered(&mut self, call: &Call) {
        let thread = self.thread(call.thread, call.start_ns);
        self.readings[thread].depth += 1;
    }

    fn call_ended(&mut self, call: &Call, outcome: Outcome, _: &[u8]) {
        let begin_ns = call.start_ns.min(MAX_NS);
        let end_ns = outcome.time_ns().map_or(begin_ns, |ns| ns.min(MAX_NS));
        // A thread of the runtime's is often inside a call when the process exits.
        let is_usual = outcome == Outcome::Unfinished && self.image.complete;
        self.unmatched.calls += u64::from(!matches!(outcome, Outcome::Returned(_)) && !is_usual);
        let thread = self.thread(call.thread, end_ns);
        self.readings[thread].depth -= 1;
        if call.operation.bounds_a_range() {
            return;
        }
        let describe = || {
            let work = if call.operation.api == Api::Mpi { Work::Mpi } else { Work::Cpu };
            (self.names.id(&call.operation.name, work), Guess::of(call.operation))
        };
        let (name, guess) = *self.operations[call.operation.index].get_or_insert_with(describe);
        let correlation_id = call.correlation_id;
        if self.readings[thread].depth == 0 {
            let calls = &mut self.threads[thread].activity.calls;
            let begin_ns = begin_ns.max(calls.last().map_or(0, |last| last.end_ns));
            calls.push(CallSpan { begin_ns, end_ns: end_ns.max(begin_ns), correlation_id, name });
        }
        let (thread, span) = (thread as u32, (begin_ns, end_ns));
        match guess {
            _ if self.image.has_links => {}
            Guess::Submits(how) => self.facts.submit(thread, correlation_id, span, how),
            Guess::Waits(deed) => self.facts.add(thread, span, deed),
            Guess::Nothing => {}
        }
    }

    fn frame_entered(&mut self, frame: &Frame) {
        let Some(rank) = self.rank(frame) else { return };
        let name = self.callee_names.entry(frame.callee.index);
        let name = *name.or_insert_with(|| self.names.id(&frame.callee.name, Work::Cpu));
        let thread = self.thread(frame.thread, frame.start_ns);
        self.readings[thread].frames.enter(&mut self.scopes, name, rank, frame.start_ns);
    }

    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {
        self.search.iter_mut().for_each(|search| search.frame_ended(frame, end));
        if self.rank(frame).is_some() {
            let thread = self.thread(frame.thread, end.time_ns().unwrap_or(frame.start_ns));
            self.readings[thread].frames.leave(end.time_ns());
        }
    }

    fn range_pushed(&mut self, range: &Range) {
        let name = self.names.id(&range.name, Work::Cpu);
        let thread = self.thread(range.thread, range.start_ns);
        self.readings[thread].ranges.enter(&mut self.scopes, name, Rank::Range, range.start_ns);
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        self.search.iter_mut().for_each(|search| search.range(range, end_ns));
        self.unmatched.ranges += u64::from(end_ns.is_none());
        let thread = self.thread(range.thread, range.start_ns);
        // An imported range has no calls around it, which would mark its thread's last moment.
        end_ns.into_iter().for_each(|end_ns| self.threads[thread].saw(end_ns.min(MAX_NS)));
        if range.kind == RangeKind::Pushed {
            self.readings[thread].ranges.leave(end_ns);
        }
    }

    fn kernel(&mut self, &Dispatch { ref launch, end_ns, .. }: &Dispatch) {
        let subject = *self.kernel_names.entry(launch.kernel_id).or_insert_with(|| {
            let symbol = self.image.catalog.kernel(launch.kernel_id);
            self.names.id(symbol.name(), if symbol.is_copy() { Work::Copy } else { Work::Kernel })
        });
        let key = (launch.agent_id, launch.queue_id);
        let place = self.queue_places.get(&key).copied().unwrap_or_else(|| {
            let place = Place::Queue { gpu: self.image.catalog.gpu(key.0).unwrap_or(0), id: key.1 };
            *self.queue_places.entry(key).or_insert(self.places.id(place))
        });
        let (begin_ns, correlation_id) = (launch.time_ns, launch.correlation_id);
        let node = Node { begin_ns, end_ns, correlation_id, subject, place };
        self.add_work(node, launch.dispatch_id, launch.thread);
    }

    fn launch(&mut self, launch: &Launch) {
        self.origins.queued.push((launch.dispatch_id, launch.time_ns.min(MAX_NS)));
    }

    fn exchange(&mut self, thread: u32, exchange: &Exchange) {
        self.thread(thread, exchange.begin_ns);
        let thread = self.thread(thread, exchange.end_ns) as u32;
        self.exchanges.iter_mut().for_each(|all| all.push((thread, *exchange)));
    }

    fn open_kernel(&mut self, _: &Launch) {
        self.unmatched.kernels += 1;
    }

    fn copy(&mut self, copy: &Copy) {
        let gpu = self.image.catalog.gpu_of(copy);
        let place = self.places.id(Place::Copies { gpu: gpu.unwrap_or(0) });
        let subject = self.names.id(crate::copy_name(copy.direction), Work::Copy);
        let Copy { start_ns: begin_ns, end_ns, correlation_id, .. } = *copy;
        self.add_work(Node { begin_ns, end_ns, correlation_id, subject, place }, 0, copy.thread);
    }
}
