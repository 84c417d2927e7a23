//! Says what each call did to the streams.
//!
//! A launch is always stated, by its correlation id. What a call waited for is stated only by a
//! `cuda_sync` event, which is off by default and absent on AMD GPUs. The rest is inferred, and
//! only as far as the times agree: nothing is taken to wait for work that ended after it went on.

use foldhash::{HashMap, HashSet};
use roctap_recording::links::{Act, Link};

use super::calls::{Holds, Role};
use super::graph;
use super::timeline::{Call, Stated, Timeline};
use crate::Trace;

/// How far the GPU's clock may be ahead of the CPU's.
const SKEW_NS: u64 = 2_000;
/// How soon a waiter goes on, once what it waited for has ended.
pub(super) const WAKE_NS: u64 = 50_000;

/// How many dependencies of each kind are guesses.
#[derive(Debug, Default)]
pub(super) struct Inferred {
    syncs: u64,
    stream_waits: u64,
    copies: u64,
    graphs: u64,
    pub hand_overs: u64,
    pub endings: u64,
}

impl Inferred {
    pub fn list(&self) -> Option<String> {
        let kinds = [
            (self.syncs, "what a synchronising call waits for"),
            (self.stream_waits, "waits of one stream for another"),
            (self.copies, "asynchronous copies that block their caller"),
            (self.graphs, "the order within a graph launch"),
            (self.hand_overs, "hand-overs to the autograd thread and back"),
            (self.endings, "which thread ends the run"),
        ];
        let some = kinds.iter().filter(|(count, _)| *count > 0);
        let list: Vec<_> = some.map(|(count, what)| format!("{what} ({count})")).collect();
        (!list.is_empty()).then(|| list.join(", "))
    }
}

pub(super) fn write(timeline: &Timeline, trace: &mut Trace, inferred: &mut Inferred) {
    let mut linker = Linker {
        timeline,
        trace,
        inferred,
        last_of_lane: vec![None; timeline.lanes.len()],
        last_of_thread: HashMap::default(),
        lanes_by_handle: HashMap::default(),
        unstated_waits: HashMap::default(),
        last_unstated_wait: None,
        recorded: HashSet::default(),
    };
    let mut rest = &timeline.by_call[..];
    for (index, call) in (0..).zip(&timeline.calls) {
        let launched;
        let count = rest.iter().take_while(|&&work| timeline.get(work).call == Some(index)).count();
        (launched, rest) = rest.split_at(count);
        match launched {
            [] => linker.wait(call),
            _ => linker.submit(call, launched),
        }
    }
}

/// An inferred event, which stands for this work. One that the trace states is even.
pub(super) fn event_after(work: u32) -> u64 {
    u64::from(work) << 1 | 1
}

/// Takes the calls in the order in which they began.
struct Linker<'a> {
    timeline: &'a Timeline,
    trace: &'a mut Trace,
    inferred: &'a mut Inferred,
    /// The work that was last launched on each, and by each.
    last_of_lane: Vec<Option<u32>>,
    last_of_thread: HashMap<u32, u32>,
    lanes_by_handle: HashMap<u64, u32>,
    /// By thread, the last `StreamWaitEvent` since its last launch, of which only the time is known.
    unstated_waits: HashMap<u32, &'a Call>,
    last_unstated_wait: Option<&'a Call>,
    /// The events that have their `RecordEvent`.
    recorded: HashSet<u64>,
}

impl<'a> Linker<'a> {
    fn submit(&mut self, call: &Call, launched: &[u32]) {
        let timeline = self.timeline;
        let first = timeline.get(launched[0]);
        let stream = timeline.stream(first.lane);
        self.infer_stream_wait(call, launched[0]);
        let last = launched.iter().copied().max_by_key(|&it| timeline.get(it).end_ns);
        let last = last.unwrap_or(launched[0]);
        if launched.iter().any(|&work| timeline.get(work).lane != first.lane) {
            self.inferred.graphs += 1;
            let time_ns = first.begin_ns.clamp(call.begin_ns, call.end_ns);
            let moment = Call { begin_ns: time_ns, end_ns: time_ns, ..*call };
            for act in graph::unroll(timeline, launched) {
                self.link(&moment, act, !matches!(act, Act::Submit { .. }));
            }
        } else {
            let end_ns = timeline.get(last).end_ns;
            let (blocks, is_inferred) = match (first.holds, call.role) {
                (Holds::Never, _) => (false, false),
                (_, Role::Copy) => (end_ns <= call.end_ns + WAKE_NS, false),
                (Holds::Maybe, _) => (end_ns <= call.end_ns, end_ns <= call.end_ns),
                (Holds::IfSynchronous, _) => (false, false),
            };
            self.inferred.copies += u64::from(is_inferred);
            self.link(call, Act::Submit { stream, blocks }, is_inferred);
        }
        for &work in launched {
            self.last_of_lane[timeline.get(work).lane as usize] = Some(work);
        }
        self.last_of_thread.insert(call.thread, last);
        self.lanes_by_handle.extend(call.handle.map(|handle| (handle, first.lane)));
    }

    fn wait(&mut self, call: &'a Call) {
        let timeline = self.timeline;
        let stated = timeline.stated.get(&call.correlation_id);
        let lane = stated.and_then(|it| timeline.stated_lane(it, it.stream));
        let deadline_ns = call.end_ns + SKEW_NS;
        let found = match (call.role, stated, lane) {
            (Role::Other | Role::Copy, ..) => None,
            (Role::SyncDevice, Some(stated), _) => {
                Some((Act::SyncDevice { device: Some(stated.device) }, false))
            }
            (Role::SyncDevice, None, _) => {
                Some((Act::SyncDevice { device: self.device(call) }, true))
            }
            (Role::Free, ..) => self
                .drains_device(call)
                .then(|| (Act::SyncDevice { device: self.device(call) }, true)),
            (Role::SyncStream, _, Some(lane)) => {
                Some((Act::SyncStream { stream: timeline.stream(lane) }, false))
            }
            (Role::SyncStream, _, None) => self
                .synchronised_lane(call)
                .map(|lane| (Act::SyncStream { stream: timeline.stream(lane) }, true)),
            (Role::SyncEvent, Some(stated), _) if stated.awaited_stream.is_some() => self
                .awaited(call, stated, deadline_ns)
                .map(|(event, is_inferred)| (Act::SyncEvent { event }, is_inferred)),
            (Role::SyncEvent, ..) => (timeline.ended(call.begin_ns, deadline_ns).next())
                .filter(|&work| timeline.get(work).end_ns > call.begin_ns)
                .map(|work| (Act::SyncEvent { event: self.record_after(work) }, true)),
            (Role::WaitEvent, Some(stated), Some(lane)) => {
                let next = timeline.next(lane, call.begin_ns);
                let deadline_ns = next.map_or(u64::MAX, |work| timeline.get(work).begin_ns);
                let stream = timeline.stream(lane);
                self.awaited(call, stated, deadline_ns)
                    .map(|(event, is_inferred)| (Act::WaitEvent { stream, event }, is_inferred))
            }
            (Role::WaitEvent, ..) => {
                // In a trace that states its waits, one with no `cuda_sync` had nothing to wait for.
                if timeline.stated.is_empty() {
                    self.unstated_waits.insert(call.thread, call);
                    self.last_unstated_wait = Some(call);
                }
                None
            }
        };
        if let Some((act, is_inferred)) = found {
            match call.role {
                Role::WaitEvent => self.inferred.stream_waits += u64::from(is_inferred),
                _ => self.inferred.syncs += u64::from(is_inferred),
            }
            self.link(call, act, is_inferred);
        }
    }

    /// The event that `stated` names, and whether it is a guess. Before Kineto named the call that
    /// recorded it, it named only the stream, and then the event follows what had ended in time.
    fn awaited(&mut self, call: &Call, stated: &Stated, deadline_ns: u64) -> Option<(u64, bool)> {
        let timeline = self.timeline;
        let lane = timeline.stated_lane(stated, stated.awaited_stream)?;
        let Some(record) = stated.awaited_record.and_then(|id| timeline.call(id)) else {
            let work = timeline.last_ended(lane, call.begin_ns, deadline_ns)?;
            return Some((self.record_after(work), true));
        };
        let event = record.correlation_id << 1;
        if self.recorded.insert(event) {
            self.link(record, Act::RecordEvent { stream: timeline.stream(lane), event }, false);
        }
        Some((event, false))
    }

    /// An event that is recorded as the launch of `work` returns.
    fn record_after(&mut self, work: u32) -> u64 {
        let (event, work) = (event_after(work), self.timeline.get(work));
        if let Some(launch) = self.timeline.launch(work).filter(|_| self.recorded.insert(event)) {
            let act = Act::RecordEvent { stream: self.timeline.stream(work.lane), event };
            self.link(&Call { correlation_id: 0, begin_ns: launch.end_ns, ..*launch }, act, true);
        }
        event
    }

    /// If some stream was told to wait since this one's last launch, it may have been this one.
    fn infer_stream_wait(&mut self, launch: &Call, work: u32) {
        let (timeline, own_wait) = (self.timeline, self.unstated_waits.remove(&launch.thread));
        let Some(wait) = self.last_unstated_wait else { return };
        let work = timeline.get(work);
        let before = self.last_of_lane[work.lane as usize].map(|it| timeline.get(it));
        if before.and_then(|it| timeline.launch(it)).is_some_and(|it| it.begin_ns > wait.begin_ns) {
            return;
        }
        let is_elsewhere = |&other: &u32| timeline.get(other).lane != work.lane;
        // It could have begun sooner, and did so just after this ended.
        let ready_ns = before.map_or(0, |it| it.end_ns).max(launch.end_ns);
        let held_by =
            timeline.ended(wait.begin_ns, work.begin_ns).find(is_elsewhere).filter(|&it| {
                let end_ns = timeline.get(it).end_ns;
                end_ns > ready_ns && work.begin_ns - end_ns <= WAKE_NS
            });
        // The thread launched this, said to wait, and changed streams.
        let left = own_wait.and(self.last_of_thread.get(&launch.thread).copied());
        let left = left.filter(is_elsewhere).filter(|&it| timeline.get(it).end_ns <= work.begin_ns);
        for other in held_by.into_iter().chain(left.filter(|_| left != held_by)) {
            let act = Act::WaitEvent {
                stream: timeline.stream(work.lane),
                event: self.record_after(other),
            };
            self.inferred.stream_waits += 1;
            self.link(&Call { correlation_id: 0, end_ns: launch.begin_ns, ..*launch }, act, true);
        }
    }

    /// The stream that ran dry last during the call, unless the thread's own did so about then.
    fn synchronised_lane(&self, call: &Call) -> Option<u32> {
        let timeline = self.timeline;
        if let Some(&lane) = call.handle.and_then(|handle| self.lanes_by_handle.get(&handle)) {
            return Some(lane);
        }
        let deadline_ns = call.end_ns + SKEW_NS;
        let last_of = |lane: u32| self.last_of_lane[lane as usize];
        let is_last = |&work: &u32| last_of(timeline.get(work).lane) == Some(work);
        let drained =
            timeline.ended(call.begin_ns, deadline_ns).find(is_last).map(|it| timeline.get(it));
        let drained = drained.filter(|work| work.end_ns > call.begin_ns);
        let own =
            self.last_of_thread.get(&call.thread).and_then(|&it| last_of(timeline.get(it).lane));
        let own = own.map(|work| timeline.get(work)).filter(|own| match drained {
            Some(other) => own.end_ns <= deadline_ns && other.end_ns <= own.end_ns + WAKE_NS,
            None => own.end_ns <= call.end_ns + WAKE_NS,
        });
        own.or(drained).map(|work| work.lane)
    }

    /// The one that the thread last used.
    fn device(&self, call: &Call) -> Option<u32> {
        let work = self.last_of_thread.get(&call.thread)?;
        Some(self.timeline.stream(self.timeline.get(*work).lane).device)
    }

    /// Whether the device was busy when the call began, and idle when it returned.
    fn drains_device(&self, call: &Call) -> bool {
        let (timeline, device) = (self.timeline, self.device(call));
        let lasts = timeline.lanes.iter().zip(&self.last_of_lane);
        let lasts = lasts.filter(|(lane, _)| device.is_none_or(|device| device == lane.device));
        let end_ns = lasts.filter_map(|(_, last)| Some(timeline.get((*last)?).end_ns)).max();
        end_ns.is_some_and(|end_ns| call.begin_ns < end_ns && end_ns <= call.end_ns)
    }

    fn link(&mut self, call: &Call, act: Act, is_inferred: bool) {
        let Call { thread, correlation_id, begin_ns, end_ns, .. } = *call;
        self.trace.link(thread, Link { act, correlation_id, begin_ns, end_ns, is_inferred });
    }
}
