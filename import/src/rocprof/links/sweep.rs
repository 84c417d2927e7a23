//! Turns a process's calls into links, in the order in which they began.

use std::collections::BTreeSet;

use foldhash::HashMap;
use roctap_recording::links::{Act, GpuStream, Link};

use super::calls::PER_THREAD;
use super::streams::{Candidate, Key, Streams};
use super::{Call, Guess, Role};
use crate::Trace;
use crate::rocprof::run::Stamp;

/// The work that carries one call's id.
pub struct Launch {
    /// That call: one of HIP's, or one of HSA's inside it.
    pub carrier: Stamp,
    pub device: u32,
    pub stream_id: u64,
    pub begin_ns: u64,
    pub end_ns: u64,
}

/// `hipStreamLegacy`.
const LEGACY: u64 = 1;

/// A thread's older waits for unknown events are forgotten.
const MAX_PENDING_WAITS: usize = 16;

#[derive(Default)]
struct Thread {
    /// That of its last launch.
    device: Option<u32>,
    is_capturing: bool,
    /// Waits of unknown streams for unknown events. The next launch shows what they were.
    pending_waits: Vec<Stamp>,
}

pub struct Sweep<'a> {
    trace: &'a mut Trace,
    first_device: u32,
    has_one_device: bool,
    streams: Streams,
    threads: HashMap<u32, Thread>,
    /// Whether each stream, in the order of rocprofv3's ids, is known not to be a blocking one.
    made_non_blocking: Vec<bool>,
    /// The events that stand in for unknown ones, by stream and by the time of their record.
    own_events: HashMap<(usize, u64), u64>,
    guesses: BTreeSet<Guess>,
}

impl<'a> Sweep<'a> {
    pub fn new(trace: &'a mut Trace, first_device: u32, has_one_device: bool) -> Self {
        let (streams, threads, made_non_blocking, own_events, guesses) = Default::default();
        Self {
            trace,
            first_device,
            has_one_device,
            streams,
            threads,
            made_non_blocking,
            own_events,
            guesses,
        }
    }

    pub fn call<'b>(&mut self, call: &Call, launches: impl Iterator<Item = &'b Launch>) {
        let Call { role, stamp, arguments } = *call;
        let last = launches.map(|launch| (launch, self.launch(call, launch))).last();
        if let Some((launch, stream)) = last {
            self.finish_launch(call, launch, stream);
        }
        let is_capturing = self.thread(stamp).is_capturing;
        let (is_polled, event) = (arguments.succeeded == Some(true), arguments.object);
        match role {
            _ if last.is_some() || arguments.succeeded == Some(false) => {}
            Role::BeginCapture | Role::EndCapture => {
                self.thread(stamp).is_capturing = role == Role::BeginCapture;
            }
            Role::CreateStream => self.made_non_blocking.push(arguments.is_non_blocking),
            Role::DestroyStream => self.streams.destroy(arguments.stream.unwrap_or(0)),
            Role::RecordEvent | Role::WaitEvent if is_capturing => {}
            Role::RecordEvent | Role::WaitEvent => self.use_event(call),
            Role::SyncStream | Role::CopyWithStream | Role::Copy => self.sync_stream(call),
            Role::QueryStream if is_polled && arguments.stream.is_some() => self.sync_stream(call),
            Role::SyncEvent if event == 0 => {
                let candidate = self.streams.candidates(stamp, stamp.end_ns).next();
                if let Some(event) = candidate.map(|it| self.own_event(it)) {
                    self.link(stamp, Act::SyncEvent { event }, Some(Guess::Event));
                }
            }
            Role::SyncEvent => self.link(stamp, Act::SyncEvent { event }, None),
            Role::QueryEvent if is_polled => self.link(stamp, Act::SyncEvent { event }, None),
            Role::SyncDevice | Role::Free => {
                if let Some(device) = self.streams.last_finished_device(stamp.end_ns) {
                    let guess = (!self.has_one_device).then_some(Guess::Device);
                    self.link(stamp, Act::SyncDevice { device: Some(device) }, guess);
                } else if role == Role::SyncDevice && self.has_one_device {
                    self.link(stamp, Act::SyncDevice { device: Some(self.first_device) }, None);
                }
            }
            _ => {}
        }
    }

    /// The call that makes a stream does not give its handle, so its flags can only be matched by
    /// counting. A stream is taken for a blocking one unless they, or the times, speak against it.
    pub fn finish(mut self) -> Vec<Guess> {
        let streams = std::mem::take(&mut self.streams);
        let last_id = streams.all.iter().map(|stream| stream.id).max().unwrap_or(0);
        if last_id > self.made_non_blocking.len() as u64 {
            self.made_non_blocking.clear();
        }
        for stream in &streams.all {
            let flag = self.made_non_blocking.get((stream.id as usize).wrapping_sub(1));
            if stream.may_block && flag != Some(&true) && streams.null(stream.link.device).is_some()
            {
                let time_ns = stream.first_use.begin_ns.saturating_sub(1);
                let (begin_ns, end_ns, correlation_id) = (time_ns, time_ns, 0);
                let stamp = Stamp { begin_ns, end_ns, correlation_id, ..stream.first_use };
                let act = Act::NewStream { stream: stream.link, is_blocking: true };
                self.link(stamp, act, Some(Guess::BlockingStream));
            }
        }
        self.guesses.into_iter().collect()
    }

    /// Gives the stream.
    fn launch(&mut self, call: &Call, launch: &Launch) -> usize {
        self.thread(call.stamp).device = Some(launch.device);
        let index = self.named_stream(call).unwrap_or_else(|| {
            let key = if launch.stream_id == 0 {
                Key::Null(launch.device)
            } else {
                Key::Id(launch.stream_id)
            };
            self.streams.find(key, launch.device, call.stamp)
        });
        let stream = &mut self.streams.all[index];
        stream.id = launch.stream_id;
        let stream = stream.link;
        self.resolve_waits(call.stamp, index, launch.begin_ns);
        self.streams.submit(index, launch.begin_ns, launch.end_ns);
        if call.role == Role::LaunchGraph {
            let act = Act::LaunchGraph { stream, graph: call.arguments.object };
            self.link(launch.carrier, act, Some(Guess::Graph));
        } else {
            let is_own = launch.carrier.correlation_id == call.stamp.correlation_id;
            let blocks = blocks(call, launch).filter(|_| is_own);
            self.link(
                launch.carrier,
                Act::Submit { stream, blocks: blocks.is_some() },
                blocks.flatten(),
            );
        }
        index
    }

    /// What a call does after its last launch.
    fn finish_launch(&mut self, call: &Call, last: &Launch, index: usize) {
        let (stream, event) = (self.streams.all[index].link, call.arguments.object);
        let rest = Stamp { begin_ns: last.carrier.end_ns, ..call.stamp };
        if call.role == Role::Launch && event != 0 {
            self.link(
                Stamp { begin_ns: rest.end_ns, ..rest },
                Act::RecordEvent { stream, event },
                None,
            );
        } else if last.carrier.correlation_id != call.stamp.correlation_id
            && let Some(guess) = blocks(call, last)
        {
            self.link(rest, Act::SyncStream { stream }, guess);
        }
    }

    fn use_event(&mut self, call: &Call) {
        let (stamp, event) = (call.stamp, call.arguments.object);
        let stream = self.named_stream(call).map(|index| self.streams.all[index].link);
        match (stream, call.role) {
            (Some(stream), Role::RecordEvent) => {
                self.link(stamp, Act::RecordEvent { stream, event }, self.guessed_device(stream));
            }
            (Some(stream), _) => {
                self.link(stamp, Act::WaitEvent { stream, event }, self.guessed_device(stream));
            }
            (None, Role::RecordEvent) => self.streams.record_unknown(stamp),
            (None, _) => {
                let waits = &mut self.thread(stamp).pending_waits;
                waits.drain(..waits.len().saturating_sub(MAX_PENDING_WAITS - 1));
                waits.push(stamp);
            }
        }
    }

    /// Takes the thread's waits for those of this stream, each for another stream whose recorded
    /// work had ended by `begin_ns`. One that fits none is left for the next launch.
    fn resolve_waits(&mut self, call: Stamp, index: usize, begin_ns: u64) {
        let mut waits = std::mem::take(&mut self.thread(call).pending_waits);
        let mut awaited = Vec::new();
        waits.retain(|&wait| {
            let is_new = |it: &Candidate| it.stream != index && !awaited.contains(&it.stream);
            let Some(candidate) = self.streams.candidates(wait, begin_ns).find(is_new) else {
                return true;
            };
            awaited.push(candidate.stream);
            // The stream's life must begin before this, or the wait would be part of its last one.
            let first_use = &mut self.streams.all[index].first_use;
            first_use.begin_ns = first_use.begin_ns.min(wait.begin_ns);
            let (stream, event) = (self.streams.all[index].link, self.own_event(candidate));
            self.link(wait, Act::WaitEvent { stream, event }, Some(Guess::Event));
            false
        });
        self.thread(call).pending_waits = waits;
    }

    fn own_event(&mut self, Candidate { stream, record }: Candidate) -> u64 {
        let next = self.own_events.len() as u64 + 1;
        let event = *self.own_events.entry((stream, record.begin_ns)).or_insert(next);
        if event == next {
            let act = Act::RecordEvent { stream: self.streams.all[stream].link, event };
            self.link(record, act, Some(Guess::Event));
        }
        event
    }

    /// Also for a blocking copy whose work is not in the trace.
    fn sync_stream(&mut self, call: &Call) {
        let stamp = call.stamp;
        let named = self.named_stream(call).or_else(|| {
            let device = self.device(stamp);
            (call.role == Role::Copy).then(|| self.streams.find(Key::Null(device), device, stamp))
        });
        if let Some(index) = named {
            let (stream, end_ns) = (self.streams.all[index].link, self.streams.all[index].end_ns);
            // A copy between devices returns at once.
            let is_copy = matches!(call.role, Role::Copy | Role::CopyWithStream);
            if !is_copy || end_ns <= stamp.end_ns {
                self.streams.note_idle(index, stamp.end_ns);
                self.link(stamp, Act::SyncStream { stream }, self.guessed_device(stream));
            }
        } else if let Some(index) = self.streams.last_finished(stamp.end_ns) {
            self.streams.note_idle(index, stamp.end_ns);
            let stream = self.streams.all[index].link;
            self.link(stamp, Act::SyncStream { stream }, Some(Guess::Stream));
        }
    }

    fn named_stream(&mut self, call: &Call) -> Option<usize> {
        let (handle, device) = (call.arguments.stream?, self.device(call.stamp));
        let key = match handle {
            0 | LEGACY => Key::Null(device),
            PER_THREAD => Key::PerThread(call.stamp.thread),
            _ => Key::Handle(handle),
        };
        Some(self.streams.find(key, device, call.stamp))
    }

    fn device(&mut self, call: Stamp) -> u32 {
        self.thread(call).device.unwrap_or(self.first_device)
    }

    /// HIP's device numbers cannot be matched to agents, so a thread's is that of its last launch.
    fn guessed_device(&self, stream: GpuStream) -> Option<Guess> {
        (stream.handle == GpuStream::NULL && !self.has_one_device).then_some(Guess::Device)
    }

    fn thread(&mut self, call: Stamp) -> &mut Thread {
        self.threads.entry(call.thread).or_default()
    }

    fn link(&mut self, stamp: Stamp, act: Act, guess: Option<Guess>) {
        let Stamp { thread, correlation_id, begin_ns, end_ns } = stamp;
        self.guesses.extend(guess);
        let is_inferred = guess.is_some();
        self.trace.link(thread, Link { act, correlation_id, begin_ns, end_ns, is_inferred });
    }
}

/// `Some` if the call waited for its own work, with the guess that this took.
fn blocks(call: &Call, launch: &Launch) -> Option<Option<Guess>> {
    match call.role {
        _ if launch.end_ns > call.stamp.end_ns => None,
        Role::Copy | Role::CopyWithStream => Some(None),
        Role::Transfer => Some(Some(Guess::BlockingTransfer)),
        _ => None,
    }
}
