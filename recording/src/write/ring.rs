//! The flight recorder: a pool of equal chunks, of which the one closed longest ago is used again.
//!
//! A stream closes its chunks in order, so what is left of it is always a contiguous tail. A chunk
//! stays mapped for good, and changing it takes no lock and, once the pool is full, no disk.
//!
//! All the plugins of an image share one pool, whose address they find in the header.

use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use roctap_support::clock_ns;

use super::Recorder;
use super::definitions::Definitions;
use super::mapping::Mapping;
use crate::format::{PAGE_BYTES, RECYCLING_VERSION, chunk, header};

/// The limit is cut into about this many chunks.
const USUAL_CHUNKS: u64 = 1024;
const LEAST_CHUNK_BYTES: u64 = 2 * PAGE_BYTES as u64;

/// The least and the greatest limit.
const LIMITS: (u64, u64) = (1 << 20, 16 << 30);

/// The most chunks, with those that live threads hold beyond the limit.
const MAX_CHUNKS: usize = 1 << 16;
const INDEX_BITS: u32 = MAX_CHUNKS.ilog2();

/// It starts as zeros, and only the pages that are used take memory.
#[repr(C)]
struct Pool {
    made: AtomicU64,
    /// How many chunks have been taken from `queue`, and how many put in.
    head: AtomicU64,
    tail: AtomicU64,
    /// The closed chunks in order: each one's place in that order plus one, above its index.
    queue: [AtomicU64; MAX_CHUNKS],
    slots: [Slot; MAX_CHUNKS],
}

#[repr(C)]
struct Slot {
    address: AtomicU64,
    /// Its place in a file that cannot be mapped, or zero.
    offset: AtomicU64,
    closed_ns: AtomicU64,
}

/// One plugin's handle on the pool.
pub(super) struct Ring {
    recorder: &'static Recorder,
    pool: &'static Pool,
    pub chunk_bytes: usize,
    /// How many chunks the limit allows.
    chunks: u64,
    pub definitions: Definitions,
}

/// A chunk that a stream has open. Dropping this closes it.
pub(super) struct Lease {
    ring: &'static Ring,
    index: usize,
}

impl Recorder {
    /// Makes it a flight recorder that keeps the last `limit_bytes`, or as many as another plugin has
    /// asked for. This must come before the first stream. Gives `false` if memory is short.
    pub fn keep_only(&'static self, limit_bytes: u64) -> bool {
        let agree = |at, own| match self.counter(at).compare_exchange(0, own, SeqCst, SeqCst) {
            Ok(_) => own,
            Err(first) => first,
        };
        let Ok(own) = Mapping::private(0, size_of::<Pool>()) else { return false };
        let address = agree(header::POOL_AT, own.start() as u64);
        if address == own.start() as u64 {
            own.into_raw();
        }
        let limit_bytes = agree(header::LIMIT_AT, limit_bytes.clamp(LIMITS.0, LIMITS.1));
        // The version is the low half of this word.
        let with_version = |word| Some(word & !u64::from(u32::MAX) | u64::from(RECYCLING_VERSION));
        let _ = self.counter(header::VERSION_AT).fetch_update(SeqCst, SeqCst, with_version);
        self.write_header_through(header::VERSION_AT..header::CLAIMED_AT);
        self.write_header_through(header::LIMIT_AT..header::POOL_AT);

        let usual_bytes = 1 << (limit_bytes / USUAL_CHUNKS).max(LEAST_CHUNK_BYTES).ilog2();
        let chunk_bytes = chunk::MAX_BYTES.min(usual_bytes);
        self.ring.get_or_init(|| Ring {
            recorder: self,
            // SAFETY: the file is this image's own, so a recorder here made the pool and never unmaps
            // it. Zeros are an empty one.
            pool: unsafe { &*(address as *const Pool) },
            chunk_bytes,
            chunks: limit_bytes / chunk_bytes as u64,
            definitions: Definitions::new(self, limit_bytes),
        });
        true
    }
}

impl Ring {
    /// A chunk of zeros, unless the disk refuses and every chunk is open.
    pub fn take(&'static self) -> Option<Lease> {
        // A child of `fork` has a copy of the pool, which leads into its parent's file.
        self.recorder.is_own().then_some(())?;
        let Pool { made, head, tail, .. } = self.pool;
        let taken = head.load(SeqCst);
        // However many threads hold a chunk open, some of the past is kept.
        let is_short = tail.load(SeqCst).saturating_sub(taken) < self.chunks / 4;
        let may_grow = is_short || made.load(SeqCst) < self.chunks;
        let index = may_grow.then(|| self.grow()).flatten().or_else(|| self.recycle())?;
        Some(Lease { ring: self, index })
    }

    /// Copies every chunk to a file that cannot be mapped, for the counters that change in place.
    pub fn write_all_through(&self) {
        let made = (self.pool.made.load(SeqCst) as usize).min(MAX_CHUNKS);
        for chunk in (0..made).filter_map(|index| self.mapping(index)) {
            self.recorder.write_through(&chunk, 0..self.chunk_bytes);
        }
    }

    fn grow(&self) -> Option<usize> {
        (self.pool.made.load(SeqCst) < MAX_CHUNKS as u64).then_some(())?;
        let (mapping, _) = self.recorder.claim(self.chunk_bytes, self.chunk_bytes)?;
        let index = self.pool.made.fetch_add(1, SeqCst) as usize;
        let slot = self.pool.slots.get(index)?;
        slot.offset.store(mapping.stands_for().unwrap_or(0), SeqCst);
        slot.address.store(mapping.into_raw() as u64, SeqCst);
        Some(index)
    }

    /// Wherever a kill comes, the chunk is either whole or no chunk at all.
    fn recycle(&self) -> Option<usize> {
        let (index, recorder) = (self.pool.pop()?, self.recorder);
        let chunk = self.mapping(index)?;
        // SAFETY: the chunk is mapped, and the queue has made it this thread's alone.
        let words = unsafe { slice::from_raw_parts(chunk.start(), self.chunk_bytes / 4) };
        let used_bytes = 4 * words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);

        let closed_ns = self.pool.slots[index].closed_ns.load(SeqCst);
        recorder.counter(header::DROPPED_UNTIL_AT).fetch_max(closed_ns, SeqCst);
        recorder.counter(header::DROPPED_BYTES_AT).fetch_add(used_bytes as u64, SeqCst);
        recorder.counter(header::DROPPED_CHUNKS_AT).fetch_add(1, SeqCst);
        recorder.write_header_through(header::LIMIT_AT..header::POOL_AT);

        // SAFETY: as above. A swap, so that no later store is seen before the magic has gone.
        unsafe { AtomicU32::from_ptr(chunk.start()) }.swap(0, SeqCst);
        recorder.write_through(&chunk, 0..4);
        // SAFETY: as above.
        unsafe { chunk.start().cast::<u8>().write_bytes(0, used_bytes) };
        std::sync::atomic::fence(SeqCst);
        recorder.write_through(&chunk, 0..used_bytes);
        Some(index)
    }

    fn mapping(&self, index: usize) -> Option<Mapping> {
        let Slot { address, offset, .. } = &self.pool.slots[index];
        let start = NonNull::new(address.load(SeqCst) as *mut u32)?;
        let stands_for = Some(offset.load(SeqCst)).filter(|&offset| offset != 0);
        // SAFETY: `grow` leaked a mapping that has these.
        Some(unsafe { Mapping::alias(start, stands_for, self.chunk_bytes) })
    }
}

/// A thread that stalls in either step holds up no other. The queue has room for every chunk.
impl Pool {
    fn push(&self, index: usize) {
        loop {
            let tail = self.tail.load(SeqCst);
            let (cell, new) = (self.cell(tail), (tail + 1) << INDEX_BITS | index as u64);
            let old = cell.load(SeqCst);
            let is_ours = old >> INDEX_BITS <= tail
                && cell.compare_exchange(old, new, SeqCst, SeqCst).is_ok();
            let _ = self.tail.compare_exchange(tail, tail + 1, SeqCst, SeqCst);
            if is_ours {
                return;
            }
        }
    }

    fn pop(&self) -> Option<usize> {
        loop {
            let head = self.head.load(SeqCst);
            let word = self.cell(head).load(SeqCst);
            if word >> INDEX_BITS <= head {
                return None;
            }
            if self.head.compare_exchange(head, head + 1, SeqCst, SeqCst).is_ok() {
                return Some(word as usize % MAX_CHUNKS);
            }
        }
    }

    fn cell(&self, place: u64) -> &AtomicU64 {
        &self.queue[place as usize % MAX_CHUNKS]
    }
}

impl Lease {
    pub fn mapping(&self) -> Option<Mapping> {
        self.ring.mapping(self.index)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let pool = self.ring.pool;
        pool.slots[self.index].closed_ns.store(clock_ns(libc::CLOCK_BOOTTIME), Relaxed);
        pool.push(self.index);
    }
}
