//! The chunks of one stream, and the free bytes of the latest.

use std::ptr;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Release};

use roctap_support::clock_ns;

use super::Recorder;
use super::leases::Leases;
use super::mapping::Mapping;
use super::pager::Supply;
use super::unfilled::Unfilled;
use crate::Record;
use crate::format::{Long, PAGE_BYTES, chunk, tag};
use crate::job::PROCESS_TAG;

/// Chunks double from here, so that a quiet thread costs little disk.
const FIRST_CHUNK_BYTES: usize = 2 * PAGE_BYTES;

/// From this size on a stream counts as busy, and the pager supplies its chunks.
const BUSY_CHUNK_BYTES: usize = 256 << 10;

/// After a failure, this many events are counted as lost before the disk is tried again.
const EVENTS_BETWEEN_RETRIES: u32 = 4096;

/// What becomes of a chunk that is full.
pub(super) enum Full {
    /// It is unmapped, by the pager once the stream is busy.
    Released(Option<Supply>),
    /// It is unmapped by the writer, which starts no thread. No chunk grows past `largest` bytes.
    Dropped { largest: usize },
    /// It stays mapped, since its records still change.
    Kept(Vec<Mapping>),
    /// It goes back to the flight recorder.
    Recycled(Leases),
}

pub(super) struct Chunks {
    /// The free bytes of the chunk, all zero. Both are null when there is no chunk.
    pub next: *mut u8,
    pub end: *mut u8,
    pub recorder: &'static Recorder,
    chunk: Option<Mapping>,
    /// What the chunk has beyond `end`.
    unfilled: Unfilled,
    header: chunk::Header,
    full: Full,
    events_until_retry: u32,
}

impl Chunks {
    /// Starts a stream, which has no chunk yet.
    pub fn new(recorder: &'static Recorder, thread: u32, full: Full) -> Self {
        let full = match recorder.ring.get().filter(|_| thread != chunk::DEFINITIONS_THREAD) {
            Some(ring) => Full::Recycled(Leases::new(ring, matches!(full, Full::Kept(_)))),
            None => full,
        };
        Self::with(recorder, [recorder.new_stream_id(), thread, recorder.plugin], full)
    }

    /// Starts one with the tag [`PROCESS_TAG`], which does not count among the file's streams.
    pub fn for_process(recorder: &'static Recorder, stream: u32) -> Self {
        let full = Full::Dropped { largest: FIRST_CHUNK_BYTES };
        Self::with(recorder, [stream, 0, u32::from_le_bytes(PROCESS_TAG)], full)
    }

    fn with(recorder: &'static Recorder, [stream, thread, plugin]: [u32; 3], full: Full) -> Self {
        Self {
            next: ptr::null_mut(),
            end: ptr::null_mut(),
            recorder,
            chunk: None,
            unfilled: Unfilled::default(),
            header: chunk::Header { bytes: 0, stream, sequence: 0, thread, plugin },
            full,
            events_until_retry: 0,
        }
    }

    pub fn stream(&self) -> u32 {
        self.header.stream
    }

    #[inline(always)]
    pub fn free_bytes(&self) -> usize {
        self.end.addr() - self.next.addr()
    }

    /// Writes a record's first byte last, so that a reader sees the whole record or none of it.
    /// The caller has found room.
    #[inline(always)]
    pub fn commit(&mut self, tag: u8, record_end: *mut u8) {
        // SAFETY: the caller has found room, so `next` is a free byte of the mapped chunk.
        unsafe { AtomicU8::from_ptr(self.next) }.store(tag, Release);
        self.next = record_end;
    }

    /// Copies what lies between `start` and the free bytes to a file that cannot be mapped.
    pub fn write_through(&self, start: *mut u8) {
        if let Some(chunk) = &self.chunk {
            let offset = |at: *mut u8| at.addr() - chunk.start().addr();
            self.recorder.write_through(chunk, offset(start)..offset(self.next));
        }
    }

    /// Gives `false` if the record does not fit the chunk.
    pub fn append(&mut self, record: &Long) -> bool {
        if self.free_bytes() < record.bytes() {
            return false;
        }
        let (start, mut at) = (self.next, self.next.wrapping_add(1));
        for part in record.parts() {
            // SAFETY: the record fits in the free bytes, which no other thread writes.
            unsafe { at.copy_from_nonoverlapping(part.as_ptr(), part.len()) };
            at = at.wrapping_add(part.len());
        }
        self.commit(tag::LONG, at.wrapping_add(record.zeros));
        self.write_through(start);
        true
    }

    /// Its part of the flight recorder, if there is one.
    #[inline(always)]
    pub fn leases(&mut self) -> Option<&mut Leases> {
        if let Full::Recycled(leases) = &mut self.full { Some(leases) } else { None }
    }

    /// Encodes a record, with no more text than a chunk holds.
    pub fn fitted<'a>(&mut self, record: &Record<'a>) -> Long<'a> {
        let mut record = record.encode();
        self.leases().inspect(|leases| record.cut_to(leases.room()));
        record
    }

    /// Whether the disk has refused, and the next few events will be lost with no system call.
    pub fn is_resting(&self) -> bool {
        const CHANGES_PER_EVENT: u32 = 4;
        self.events_until_retry > CHANGES_PER_EVENT && self.recorder.is_mapped()
    }

    /// Puts private memory in place of the chunks, so that no write reaches the file any more.
    pub fn forsake(&self) {
        let kept = if let Full::Kept(kept) = &self.full { &kept[..] } else { &[] };
        kept.iter().chain(&self.chunk).for_each(Mapping::forsake);
        if let Full::Recycled(leases) = &self.full {
            leases.mappings().for_each(|chunk| chunk.forsake());
        }
    }

    /// Gives `false` if that needs another chunk, and the disk refuses.
    pub fn make_room(&mut self, bytes: usize) -> bool {
        self.free_bytes() >= bytes || self.change(bytes)
    }

    /// Fills more of the chunk, or leaves it for one with `bytes` free, or for none if the disk refuses.
    #[cold]
    pub fn change(&mut self, bytes: usize) -> bool {
        if self.fill_more(bytes) {
            return true;
        }
        [self.next, self.end] = [ptr::null_mut(); 2];
        self.unfilled = Unfilled::default();
        if self.events_until_retry > 0 {
            self.events_until_retry -= 1;
            return false;
        }
        let Some((mapping, unfilled)) = self.next_chunk(4 * chunk::HEADER_WORDS + bytes) else {
            self.events_until_retry = EVENTS_BETWEEN_RETRIES;
            return false;
        };
        self.header.bytes = mapping.bytes() as u32;
        // SAFETY: the mapping is aligned, longer than the header, and kept in `self.chunk`.
        unsafe {
            // In reverse, so that the magic commits the rest.
            for (index, word) in self.header.to_words().into_iter().enumerate().rev() {
                AtomicU32::from_ptr(mapping.start().add(index)).store(word, Release);
            }
            self.next = mapping.start().add(chunk::HEADER_WORDS).cast();
            self.end = mapping.start().byte_add(mapping.bytes() - unfilled.bytes()).cast();
        }
        self.unfilled = unfilled;
        let start = self.chunk.insert(mapping).start();
        self.write_through(start.cast());
        let mut name = [0; _];
        if let Some(preamble) = self.leases().and_then(|leases| leases.preamble(&mut name)) {
            self.append(&preamble);
        }
        self.recorder.count_chunk();
        self.header.sequence = self.header.sequence.wrapping_add(1);
        self.recorder.keep_time(clock_ns(libc::CLOCK_BOOTTIME));
        true
    }

    fn fill_more(&mut self, bytes: usize) -> bool {
        let (missing, before) =
            (bytes.saturating_sub(self.free_bytes()).max(1), self.unfilled.bytes());
        let Some(chunk) = self.chunk.as_ref().filter(|_| missing <= before) else { return false };
        let is_filled = self.recorder.fill(chunk, &mut self.unfilled, missing);
        if is_filled {
            self.end = self.end.wrapping_add(before - self.unfilled.bytes());
        }
        is_filled
    }

    fn next_chunk(&mut self, needed_bytes: usize) -> Option<(Mapping, Unfilled)> {
        let (full, recorder) = (self.chunk.take(), self.recorder);
        let least = needed_bytes.next_power_of_two().max(FIRST_CHUNK_BYTES);
        let doubled = (2 * self.header.bytes as usize).clamp(least, chunk::MAX_BYTES);
        // Where a large chunk no longer fits on the disk, a small one still may.
        let claim = |wanted| [wanted, least].into_iter().find_map(|it| recorder.claim(it, least));
        let whole = |mapping| (mapping, Unfilled::default());
        match &mut self.full {
            Full::Released(Some(supply)) => {
                supply.exchange(full).map(whole).or_else(|| claim(chunk::MAX_BYTES))
            }
            Full::Released(supply) => {
                let (mapping, unfilled) = claim(doubled)?;
                if mapping.bytes() >= BUSY_CHUNK_BYTES && recorder.is_mapped() {
                    *supply = Some(Supply::connect(recorder));
                }
                Some((mapping, unfilled))
            }
            Full::Dropped { largest } => {
                drop(full);
                claim(doubled.min(*largest).max(least))
            }
            Full::Recycled(leases) => leases.next().map(whole),
            Full::Kept(kept) => {
                kept.extend(full);
                claim(doubled).map(|(mapping, rest)| (recorder.rewrite_at_finish(mapping), rest))
            }
        }
    }
}
