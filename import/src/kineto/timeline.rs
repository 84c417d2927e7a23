//! The calls and the GPU work of a trace, to be searched by time.

use foldhash::HashMap;
use roctap_recording::links::GpuStream;

use super::calls::{Holds, Role};
use crate::trace::Queues;

#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    pub correlation_id: u64,
    pub begin_ns: u64,
    pub end_ns: u64,
    pub thread: u32,
    pub role: Role,
    /// The stream that it was given, which traces from AMD GPUs have for some calls.
    pub handle: Option<u64>,
    pub bytes: u64,
}

/// A kernel, a copy or a memset.
#[derive(Clone, Copy, Debug)]
pub(super) struct Work {
    pub correlation_id: u64,
    pub begin_ns: u64,
    pub end_ns: u64,
    pub lane: u32,
    pub holds: Holds,
    /// Its launch, unless that was before the trace began.
    pub call: Option<u32>,
}

/// A stream of one device.
#[derive(Debug)]
pub(super) struct Lane {
    pub device: u32,
    /// The trace's number for it, unless another device has that too.
    pub queue_id: u64,
    /// Its work that has a launch, in the order in which it began.
    pub work: Vec<u32>,
}

/// What a `cuda_sync` event says of the call with its correlation id.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stated {
    pub device: u32,
    pub stream: Option<u64>,
    pub awaited_stream: Option<u64>,
    pub awaited_record: Option<u64>,
}

#[derive(Debug, Default)]
pub(super) struct Timeline {
    /// Once indexed, in the order in which they began.
    pub calls: Vec<Call>,
    pub work: Vec<Work>,
    pub lanes: Vec<Lane>,
    pub stated: HashMap<u64, Stated>,
    pub by_begin: Vec<u32>,
    /// The work that has a launch, by launch and then by begin.
    pub by_call: Vec<u32>,
    /// The same, in the order in which it ended.
    by_end: Vec<u32>,
    calls_by_id: HashMap<u64, u32>,
    lanes_by_stream: HashMap<(u32, u64), u32>,
    queues: Queues,
}

/// How many items a search by time passes over, so that none is quadratic.
const MAX_STEPS: usize = 64;

impl Timeline {
    pub fn lane(&mut self, device: u32, stream: u64) -> u32 {
        *self.lanes_by_stream.entry((device, stream)).or_insert_with(|| {
            let queue_id = self.queues.id(device, stream);
            self.lanes.push(Lane { device, queue_id, work: Vec::new() });
            self.lanes.len() as u32 - 1
        })
    }

    /// Call this once, when all is gathered.
    pub fn index(&mut self) {
        self.calls.sort_by_key(|call| (call.begin_ns, call.correlation_id));
        // A driver's call shares its id with the runtime's call around it, which comes first.
        for (index, call) in (0..).zip(&self.calls).filter(|(_, call)| call.correlation_id != 0) {
            self.calls_by_id.entry(call.correlation_id).or_insert(index);
        }
        for work in &mut self.work {
            work.call = self.calls_by_id.get(&work.correlation_id).copied();
        }
        let mut streams = Vec::new();
        for stated in self.stated.values() {
            let named = [stated.stream, stated.awaited_stream].into_iter().flatten();
            streams.extend(named.map(|stream| (stated.device, stream)));
        }
        streams.sort_unstable();
        // CUDA numbers the streams of all devices together, and a wait may name another device's.
        let by_number: HashMap<_, _> =
            self.lanes.iter().map(|lane| lane.queue_id).zip(0..).collect();
        for (device, stream) in streams {
            if let Some(&lane) = by_number.get(&stream) {
                self.lanes_by_stream.entry((device, stream)).or_insert(lane);
            }
            self.lane(device, stream);
        }

        let work = |index: &u32| &self.work[*index as usize];
        self.by_begin = (0..self.work.len() as u32).collect();
        self.by_begin.sort_by_key(|index| (work(index).begin_ns, work(index).correlation_id));
        self.by_call = self.by_begin.iter().copied().filter(|it| work(it).call.is_some()).collect();
        for index in &self.by_call {
            self.lanes[work(index).lane as usize].work.push(*index);
        }
        self.by_end = self.by_call.clone();
        self.by_end.sort_by_key(|index| work(index).end_ns);
        self.by_call.sort_by_key(|index| work(index).call);
    }

    /// That of a stream which `stated` names.
    pub fn stated_lane(&self, stated: &Stated, stream: Option<u64>) -> Option<u32> {
        self.lanes_by_stream.get(&(stated.device, stream?)).copied()
    }

    /// No lane is the null stream: PyTorch's other streams do not wait for that.
    pub fn stream(&self, lane: u32) -> GpuStream {
        let handle = GpuStream::PER_THREAD + 1 + u64::from(lane);
        GpuStream { handle, device: self.lanes[lane as usize].device }
    }

    pub fn get(&self, work: u32) -> &Work {
        &self.work[work as usize]
    }

    pub fn call(&self, correlation_id: u64) -> Option<&Call> {
        self.calls_by_id.get(&correlation_id).map(|&index| &self.calls[index as usize])
    }

    pub fn launch(&self, work: &Work) -> Option<&Call> {
        work.call.map(|index| &self.calls[index as usize])
    }

    /// Whether its launch had returned by then.
    fn is_launched(&self, work: u32, by_ns: u64) -> bool {
        self.launch(self.get(work)).is_some_and(|call| call.end_ns <= by_ns)
    }

    /// What was launched by one time and had ended by another, from the last to end backwards.
    pub fn ended(&self, launched_ns: u64, ended_ns: u64) -> impl Iterator<Item = u32> {
        let count = self.by_end.partition_point(|&work| self.get(work).end_ns <= ended_ns);
        let recent = self.by_end[..count].iter().rev().take(MAX_STEPS).copied();
        recent.filter(move |&work| self.is_launched(work, launched_ns))
    }

    /// The last of those on one lane.
    pub fn last_ended(&self, lane: u32, launched_ns: u64, ended_ns: u64) -> Option<u32> {
        let all = &self.lanes[lane as usize].work;
        let is_before =
            |&work: &u32| self.is_launched(work, launched_ns) && self.get(work).end_ns <= ended_ns;
        all[..all.partition_point(is_before)].last().copied()
    }

    /// The first work on a lane whose launch had not returned by then.
    pub fn next(&self, lane: u32, time_ns: u64) -> Option<u32> {
        let all = &self.lanes[lane as usize].work;
        all.get(all.partition_point(|&work| self.is_launched(work, time_ns))).copied()
    }
}
