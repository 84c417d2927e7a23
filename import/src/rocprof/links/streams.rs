//! The streams of a process, and when the work that is on each so far will end.
//!
//! Since the times of all work are known in advance, they can stand in for missing arguments: a
//! wait cannot have been for something that ended after it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use roctap_recording::links::GpuStream;

use crate::rocprof::run::Stamp;

/// How a file refers to a stream.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    /// That of this device.
    Null(u32),
    /// That of this thread.
    PerThread(u32),
    Handle(u64),
    Id(u64),
}

pub struct Stream {
    pub link: GpuStream,
    /// The first call that used it.
    pub first_use: Stamp,
    /// rocprofv3's, once work has shown it.
    pub id: u64,
    /// Whether it has so far taken turns with the null stream, as a blocking one must.
    pub may_block: bool,
    /// When its work ends, or 0 if it has had none.
    pub end_ns: u64,
    is_recorded: bool,
}

/// What was on a stream when some event was recorded.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub stream: usize,
    /// The call that recorded the event.
    pub record: Stamp,
}

/// A search for what a call waited for looks at no more than this many streams or records.
const MAX_CANDIDATES: usize = 64;

#[derive(Default)]
pub struct Streams {
    pub all: Vec<Stream>,
    living: HashMap<Key, usize>,
    by_end: BTreeSet<(u64, usize)>,
    device_ends_ns: BTreeMap<u32, u64>,
    /// Those that have had work since an event was last recorded.
    unrecorded: Vec<usize>,
    candidates: BTreeMap<(u64, usize), Stamp>,
}

impl Streams {
    /// Its position in [`Self::all`].
    pub fn find(&mut self, key: Key, device: u32, call: Stamp) -> usize {
        *self.living.entry(key).or_insert_with(|| {
            // Ours are never reused, and leave out the two that have a meaning.
            let own = GpuStream::PER_THREAD + 1 + self.all.len() as u64;
            let handle = if key == Key::Null(device) { GpuStream::NULL } else { own };
            let link = GpuStream { handle, device };
            let (may_block, is_recorded) = (handle != GpuStream::NULL, true);
            self.all.push(Stream {
                link,
                first_use: call,
                id: 0,
                may_block,
                end_ns: 0,
                is_recorded,
            });
            self.all.len() - 1
        })
    }

    pub fn destroy(&mut self, handle: u64) {
        self.living.remove(&Key::Handle(handle));
    }

    /// The null stream of a device, if it has been used.
    pub fn null(&self, device: u32) -> Option<&Stream> {
        self.living.get(&Key::Null(device)).map(|&index| &self.all[index])
    }

    pub fn submit(&mut self, index: usize, begin_ns: u64, end_ns: u64) {
        let device = self.all[index].link.device;
        self.note_idle(index, begin_ns);
        let overtakes_null = self.null(device).is_some_and(|null| begin_ns < null.end_ns);
        let stream = &mut self.all[index];
        stream.may_block &= !overtakes_null;
        self.by_end.remove(&(stream.end_ns, index));
        stream.end_ns = stream.end_ns.max(end_ns);
        self.by_end.insert((stream.end_ns, index));
        if std::mem::take(&mut stream.is_recorded) {
            self.unrecorded.push(index);
        }
        let device_end_ns = self.device_ends_ns.entry(device).or_default();
        *device_end_ns = end_ns.max(*device_end_ns);
    }

    /// The stream had nothing left to wait for at this time. If it is a null stream, then those
    /// that were still busy are not blocking ones.
    pub fn note_idle(&mut self, index: usize, time_ns: u64) {
        let link = self.all[index].link;
        if link.handle == GpuStream::NULL {
            for &(_, busy) in self.by_end.range((time_ns, usize::MAX)..).take(MAX_CANDIDATES) {
                let busy = &mut self.all[busy];
                busy.may_block &= busy.link.device != link.device;
            }
        }
    }

    /// The stream that was the last to finish its work by this time.
    pub fn last_finished(&self, time_ns: u64) -> Option<usize> {
        self.by_end.range(..=(time_ns, usize::MAX)).next_back().map(|&(_, index)| index)
    }

    /// The same for devices.
    pub fn last_finished_device(&self, time_ns: u64) -> Option<u32> {
        let finished =
            self.device_ends_ns.iter().take(MAX_CANDIDATES).filter(|it| *it.1 <= time_ns);
        finished.max_by_key(|&(_, end_ns)| end_ns).map(|(&device, _)| device)
    }

    /// An event was recorded on a stream that is not known, so any could be the one.
    pub fn record_unknown(&mut self, record: Stamp) {
        for index in self.unrecorded.drain(..) {
            self.all[index].is_recorded = true;
            self.candidates.entry((self.all[index].end_ns, index)).or_insert(record);
        }
    }

    /// What `wait` can have been for if it was over by `time_ns`. The last to finish is first.
    pub fn candidates(&self, wait: Stamp, time_ns: u64) -> impl Iterator<Item = Candidate> {
        let finished = self.candidates.range(..=(time_ns, usize::MAX)).rev().take(MAX_CANDIDATES);
        let recorded = finished.filter(move |(_, record)| record.end_ns <= wait.begin_ns);
        recorded.map(|(&(_, stream), &record)| Candidate { stream, record })
    }
}
