//! What a flight recorder never drops, since later records need it.
//!
//! It goes to streams that belong to no thread, in ordinary chunks. A thread borrows one.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use roctap_support::{guard, with_signals_blocked};

use super::Recorder;
use super::chunks::{Chunks, Full};
use crate::Record;
use crate::format::{MAX_OPERATIONS, chunk};
use crate::job::JobRecord;
use crate::launch_stacks::LaunchStack;
use crate::links::Act;
use crate::samples::SamplerRecord;

const LARGEST_CHUNK_BYTES: usize = 64 << 10;

/// A program may make streams and graphs without end, so they get one part in this many of the limit.
const LINKS_SHARE: u64 = 8;

pub(super) struct Definitions {
    recorder: &'static Recorder,
    idle: [AtomicPtr<Chunks>; 8],
    /// A bit for each operation that has its name.
    named: [AtomicU64; MAX_OPERATIONS / 64],
    link_bytes_left: AtomicU64,
}

impl Definitions {
    pub fn new(recorder: &'static Recorder, limit_bytes: u64) -> Self {
        Self {
            recorder,
            idle: Default::default(),
            named: [const { AtomicU64::new(0) }; _],
            link_bytes_left: AtomicU64::new(limit_bytes / LINKS_SHARE),
        }
    }

    /// Writes a record if it is a definition, and then says whether the disk took it.
    pub fn keep(&self, record: &Record) -> Option<bool> {
        match *record {
            Record::Operation { id, .. } => {
                let (word, bit) = (self.named.get(usize::from(id) / 64)?, 1 << (id % 64));
                let is_named = word.load(Acquire) & bit != 0 || self.write(record);
                word.fetch_or(if is_named { bit } else { 0 }, Release);
                Some(is_named)
            }
            Record::Link(link, _) => {
                use Act::*;
                let defines = matches!(
                    link.act,
                    NewStream { .. } | NewGraph { .. } | GraphNode { .. } | GraphEdge { .. }
                );
                let bytes = defines.then(|| record.encode().bytes() as u64)?;
                let spend = |left: u64| left.checked_sub(bytes);
                self.link_bytes_left.fetch_update(Relaxed, Relaxed, spend).ok()?;
                Some(self.write(record))
            }
            Record::Agent(..)
            | Record::Kernel(..)
            | Record::Module(_)
            | Record::LaunchStack(LaunchStack::Defined { .. })
            | Record::Sampler(SamplerRecord::Sampling(..))
            | Record::Job(JobRecord::Communicator(..) | JobRecord::Placement { .. }) => {
                Some(self.write(record))
            }
            _ => None,
        }
    }

    /// The caller may have found room in its own chunk, and so expects no system call.
    #[cold]
    fn write(&self, record: &Record) -> bool {
        let write = || {
            let (mut chunks, record) = (self.borrow(), record.encode());
            let is_written = chunks.make_room(record.bytes()) && chunks.append(&record);
            self.give_back(chunks);
            is_written
        };
        self.recorder.is_own() && with_signals_blocked(|| guard(write)) == Some(true)
    }

    fn borrow(&self) -> Box<Chunks> {
        let mut taken = self.idle.iter().map(|place| place.swap(ptr::null_mut(), AcqRel));
        match taken.find(|chunks| !chunks.is_null()) {
            // SAFETY: it is a box from `give_back`, and the swap made this its only owner.
            Some(chunks) => unsafe { Box::from_raw(chunks) },
            None => {
                let full = Full::Dropped { largest: LARGEST_CHUNK_BYTES };
                Box::new(Chunks::new(self.recorder, chunk::DEFINITIONS_THREAD, full))
            }
        }
    }

    fn give_back(&self, chunks: Box<Chunks>) {
        let mut spare = Box::into_raw(chunks);
        for place in &self.idle {
            spare = place.swap(spare, AcqRel);
            if spare.is_null() {
                return;
            }
        }
        // SAFETY: it is such a box, and the last swap made this its only owner.
        drop(unsafe { Box::from_raw(spare) });
    }
}
