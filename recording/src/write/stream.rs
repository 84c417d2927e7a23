//! One thread's records, in order.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::Release};

use super::Recorder;
use super::identity::current_thread;
use super::mapping::Mapping;
use super::pager::Supply;
use crate::Record;
use crate::format::{Body, MAX_OPERATIONS, PAGE_BYTES, chunk, kind, word};

/// Chunks double from here, so that a quiet thread costs little disk.
const FIRST_CHUNK_BYTES: usize = 2 * PAGE_BYTES;

/// From this size on a stream counts as busy, and the pager supplies its chunks.
const BUSY_CHUNK_BYTES: usize = 256 << 10;

/// After a failure, this many events are counted as lost before the disk is tried again.
const EVENTS_BETWEEN_RETRIES: u32 = 4096;

/// Room for the largest sync record.
const SYNC_WORDS: usize = 9;

/// How many calls are open on a thread, counting the one just entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Depth(pub u32);

/// What a reader has worked out from the records so far. A sync record sets it outright.
#[derive(Clone, Copy, Default)]
struct Position {
    time_ns: u64,
    next_correlation_id: u64,
    depth: u32,
}

/// The writer for one thread.
pub struct Stream {
    /// The free words of the chunk, all zero. Both are null when there is no chunk.
    next: *mut u32,
    end: *mut u32,
    position: Position,
    named: [bool; MAX_OPERATIONS],
    chunk: Option<Mapping>,
    header: chunk::Header,
    supply: Option<Supply>,
    events_until_retry: u32,
    recorder: &'static Recorder,
}

impl Stream {
    /// Starts a stream for the calling thread, and records the thread's name.
    pub fn new(recorder: &'static Recorder) -> Self {
        let (thread, name) = current_thread();
        let (stream, plugin) = (recorder.new_stream_id(), recorder.plugin);
        let mut new = Self {
            next: ptr::null_mut(),
            end: ptr::null_mut(),
            position: Position::default(),
            named: [false; MAX_OPERATIONS],
            chunk: None,
            header: chunk::Header { bytes: 0, stream, sequence: 0, thread, plugin },
            supply: None,
            events_until_retry: 0,
            recorder,
        };
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        new.try_write(&Record::ThreadName(name).encode());
        new
    }

    /// Records the entry of a call if that takes one word, as it nearly always does.
    ///
    /// This makes no call, so it cannot change `errno`. On `None`, use [`Self::enter`].
    #[inline(always)]
    pub fn try_enter(&mut self, operation: u16, correlation_id: u64, now_ns: u64) -> Option<Depth> {
        let operation = usize::from(operation);
        let delta_ns = now_ns.wrapping_sub(self.position.time_ns);
        let is_short = delta_ns < word::ENTER_DELTA_LIMIT_NS
            && correlation_id == self.position.next_correlation_id
            && self.named.get(operation) == Some(&true);
        if !(is_short && self.push(word::enter(operation, delta_ns))) {
            return None;
        }
        self.position = Position {
            time_ns: now_ns,
            next_correlation_id: correlation_id.wrapping_add(1),
            depth: self.position.depth.wrapping_add(1),
        };
        Some(Depth(self.position.depth))
    }

    /// Records the entry of a call. `name` is written the first time this thread uses the id.
    ///
    /// Pass the result to [`Self::exit`].
    pub fn enter(
        &mut self,
        operation: u16,
        name: &[u8],
        correlation_id: u64,
        now_ns: u64,
    ) -> Depth {
        let index = usize::from(operation);
        if self.named.get(index) == Some(&false) {
            self.named[index] = self.try_write(&Record::Operation { id: operation, name }.encode());
        }
        if let Some(depth) = self.try_enter(operation, correlation_id, now_ns) {
            return depth;
        }
        self.sync(Position {
            time_ns: now_ns,
            next_correlation_id: correlation_id,
            ..self.position
        });
        self.try_enter(operation, correlation_id, now_ns).unwrap_or_else(|| {
            self.recorder.count_lost();
            let depth = self.position.depth.wrapping_add(1);
            self.sync(Position { depth, ..self.position });
            Depth(depth)
        })
    }

    /// Records the exit of a call if that takes one word. On `false`, use [`Self::exit`].
    #[inline(always)]
    pub fn try_exit(&mut self, depth: Depth, now_ns: u64) -> bool {
        let delta_ns = now_ns.wrapping_sub(self.position.time_ns);
        let is_short = delta_ns < word::EXIT_DELTA_LIMIT_NS && depth.0 == self.position.depth;
        if !(is_short && self.push(word::exit(delta_ns))) {
            return false;
        }
        self.position.time_ns = now_ns;
        self.position.depth = depth.0.wrapping_sub(1);
        true
    }

    /// Records the exit of the call entered at `depth`. Deeper calls, which `longjmp` can leave
    /// open, are abandoned.
    pub fn exit(&mut self, depth: Depth, now_ns: u64) {
        if self.try_exit(depth, now_ns) {
            return;
        }
        self.sync(Position { time_ns: now_ns, depth: depth.0, ..self.position });
        if !self.try_exit(depth, now_ns) {
            self.recorder.count_lost();
            self.position.depth = depth.0.wrapping_sub(1);
        }
    }

    /// Writes a record, or counts it as lost.
    pub fn write(&mut self, record: &Record) {
        if !self.try_write(&record.encode()) {
            self.recorder.count_lost();
        }
    }

    #[inline(always)]
    fn push(&mut self, word: u32) -> bool {
        if self.next == self.end {
            return false;
        }
        // SAFETY: `next` is a free, aligned word of the mapped chunk.
        unsafe {
            AtomicU32::from_ptr(self.next).store(word, Release);
            self.next = self.next.add(1);
        }
        true
    }

    fn free_words(&self) -> usize {
        (self.end.addr() - self.next.addr()) / 4
    }

    /// Moves the reader to `position`, and leaves room for one word if there is a chunk.
    fn sync(&mut self, position: Position) {
        self.position = position;
        if self.free_words() > SYNC_WORDS {
            self.write_sync();
        } else {
            self.change_chunk(1);
        }
    }

    fn write_sync(&mut self) {
        let Position { time_ns, next_correlation_id, depth } = self.position;
        self.append(&Body::new(kind::SYNC, [time_ns, next_correlation_id, depth.into()], &[]));
    }

    fn try_write(&mut self, body: &Body) -> bool {
        if self.free_words() < body.words() {
            self.change_chunk(body.words());
        }
        self.append(body)
    }

    /// Writes the first word last, so that a reader sees the whole record or none of it.
    fn append(&mut self, body: &Body) -> bool {
        if self.free_words() < body.words() {
            return false;
        }
        // SAFETY: the record fits in the free words, which no other thread writes.
        unsafe {
            let mut at = self.next.add(1).cast::<u8>();
            for part in body.parts() {
                at.copy_from_nonoverlapping(part.as_ptr(), part.len());
                at = at.add(part.len());
            }
            AtomicU32::from_ptr(self.next).store(body.first_word(), Release);
            self.next = self.next.add(body.words());
        }
        true
    }

    /// Leaves the current chunk for one with `words` free, or for none if the disk refuses.
    #[cold]
    fn change_chunk(&mut self, words: usize) {
        (self.next, self.end) = (ptr::null_mut(), ptr::null_mut());
        if self.events_until_retry > 0 {
            self.events_until_retry -= 1;
            return;
        }
        let Some(mapping) = self.next_chunk(4 * (chunk::HEADER_WORDS + SYNC_WORDS + words)) else {
            self.events_until_retry = EVENTS_BETWEEN_RETRIES;
            return;
        };
        self.header.bytes = mapping.bytes() as u32;
        // SAFETY: the mapping is aligned, longer than the header, and kept in `self.chunk`.
        unsafe {
            // In reverse, so that the magic commits the rest.
            for (index, word) in self.header.to_words().into_iter().enumerate().rev() {
                AtomicU32::from_ptr(mapping.start().add(index)).store(word, Release);
            }
            self.next = mapping.start().add(chunk::HEADER_WORDS);
            self.end = mapping.start().byte_add(mapping.bytes());
        }
        self.chunk = Some(mapping);
        self.recorder.count_chunk();
        self.header.sequence = self.header.sequence.wrapping_add(1);
        self.write_sync();
    }

    fn next_chunk(&mut self, needed_bytes: usize) -> Option<Mapping> {
        let full = self.chunk.take();
        let least = needed_bytes.next_power_of_two().max(FIRST_CHUNK_BYTES);
        let wanted = match &self.supply {
            Some(supply) => match supply.exchange(full) {
                Some(fresh) => return Some(fresh),
                None => chunk::MAX_BYTES,
            },
            None => (2 * self.header.bytes as usize).clamp(least, chunk::MAX_BYTES),
        };
        // Where a large chunk no longer fits on the disk, a small one still may.
        let Some(mapping) = self.recorder.claim(wanted) else {
            return self.recorder.claim(least);
        };
        if wanted >= BUSY_CHUNK_BYTES && self.supply.is_none() {
            self.supply = Supply::connect(self.recorder);
        }
        Some(mapping)
    }
}
