//! One thread's records, in order.

use std::ptr;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Release};

use super::Recorder;
use super::identity::current_thread;
use super::mapping::Mapping;
use super::pager::Supply;
use crate::Record;
use crate::format::{Long, MAX_OPERATIONS, NUMBER_BYTES, PAGE_BYTES, chunk, kind, put_number, tag};

/// Chunks double from here, so that a quiet thread costs little disk.
const FIRST_CHUNK_BYTES: usize = 2 * PAGE_BYTES;

/// From this size on a stream counts as busy, and the pager supplies its chunks.
const BUSY_CHUNK_BYTES: usize = 256 << 10;

/// After a failure, this many events are counted as lost before the disk is tried again.
const EVENTS_BETWEEN_RETRIES: u32 = 4096;

/// Room for the largest entry or exit, and for the largest sync record.
const CALL_BYTES: usize = 3 + NUMBER_BYTES;
const SYNC_BYTES: usize = 4 + 3 * NUMBER_BYTES;

/// Matches no operation.
const NO_OPERATION: u32 = u32::MAX;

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
    /// The free bytes of the chunk, all zero. Both are null when there is no chunk.
    next: *mut u8,
    end: *mut u8,
    /// Below this, an entry or exit fits and needs only storing. Null if the file is not mapped.
    quick_end: *mut u8,
    position: Position,
    /// That of the chunk's last entry.
    last_operation: u32,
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
            quick_end: ptr::null_mut(),
            position: Position::default(),
            last_operation: NO_OPERATION,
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

    /// Whether an operation has been given its name in this stream.
    pub fn knows(&self, operation: u16) -> bool {
        self.named.get(usize::from(operation)) == Some(&true)
    }

    /// Names an operation, which must come before its first entry.
    pub fn name(&mut self, operation: u16, name: &[u8]) {
        if usize::from(operation) < MAX_OPERATIONS {
            let record = Record::Operation { id: operation, name };
            self.named[usize::from(operation)] = self.try_write(&record.encode());
        }
    }

    /// Records the entry of a call, or counts it as lost. Pass the result to [`Self::exit`].
    pub fn enter(&mut self, operation: u16, correlation_id: u64, now_ns: u64) -> Depth {
        let position =
            Position { time_ns: now_ns, next_correlation_id: correlation_id, ..self.position };
        if correlation_id != self.position.next_correlation_id || self.free_bytes() < CALL_BYTES {
            self.sync(position);
        }
        let start = self.next;
        if self.free_bytes() >= CALL_BYTES
            && let Some(depth) = self.put_enter(operation, now_ns)
        {
            self.write_through(start);
            return depth;
        }
        self.recorder.count_lost();
        let depth = position.depth.wrapping_add(1);
        self.sync(Position { depth, ..position });
        Depth(depth)
    }

    /// Like [`Self::enter`], but makes no call, and so gives `None` where that would have to.
    #[inline(always)]
    pub fn try_enter(&mut self, operation: u16, correlation_id: u64, now_ns: u64) -> Option<Depth> {
        if correlation_id != self.position.next_correlation_id || self.next >= self.quick_end {
            return None;
        }
        self.put_enter(operation, now_ns)
    }

    /// Records the exit of the call entered at `depth`, or counts it as lost. Deeper calls, which
    /// `longjmp` can leave open, are abandoned.
    pub fn exit(&mut self, depth: Depth, now_ns: u64) {
        if depth.0 != self.position.depth || self.free_bytes() < CALL_BYTES {
            self.sync(Position { time_ns: now_ns, depth: depth.0, ..self.position });
        }
        let start = self.next;
        if self.free_bytes() >= CALL_BYTES {
            self.put_exit(now_ns);
            self.write_through(start);
        } else {
            self.recorder.count_lost();
            self.position.depth = depth.0.wrapping_sub(1);
        }
    }

    /// Like [`Self::exit`], but makes no call, and so gives `false` where that would have to.
    #[inline(always)]
    pub fn try_exit(&mut self, depth: Depth, now_ns: u64) -> bool {
        let is_ready = depth.0 == self.position.depth && self.next < self.quick_end;
        if is_ready {
            self.put_exit(now_ns);
        }
        is_ready
    }

    /// Writes a record, or counts it as lost.
    pub fn write(&mut self, record: &Record) {
        if !self.try_write(&record.encode()) {
            self.recorder.count_lost();
        }
    }

    /// There must be `CALL_BYTES` free. Gives `None` if the operation has no name.
    #[inline(always)]
    fn put_enter(&mut self, operation: u16, now_ns: u64) -> Option<Depth> {
        let delta_ns = now_ns.wrapping_sub(self.position.time_ns);
        if u32::from(operation) == self.last_operation && delta_ns < tag::QUICK_LIMIT_NS {
            self.push(tag::QUICK_REPEAT + delta_ns as u8, [], None);
        } else if self.knows(operation) {
            self.last_operation = operation.into();
            self.push(tag::ENTER, operation.to_le_bytes(), Some(delta_ns));
        } else {
            return None;
        }
        self.position = Position {
            time_ns: now_ns,
            next_correlation_id: self.position.next_correlation_id.wrapping_add(1),
            depth: self.position.depth.wrapping_add(1),
        };
        Some(Depth(self.position.depth))
    }

    /// There must be `CALL_BYTES` free.
    #[inline(always)]
    fn put_exit(&mut self, now_ns: u64) {
        match now_ns.wrapping_sub(self.position.time_ns) {
            delta_ns @ ..tag::QUICK_LIMIT_NS => {
                self.push(tag::QUICK_EXIT + delta_ns as u8, [], None)
            }
            delta_ns => self.push(tag::EXIT, [], Some(delta_ns)),
        }
        self.position.time_ns = now_ns;
        self.position.depth = self.position.depth.wrapping_sub(1);
    }

    /// Writes an entry or an exit. There must be `CALL_BYTES` free.
    #[inline(always)]
    fn push<const N: usize>(&mut self, tag: u8, operation: [u8; N], delta_ns: Option<u64>) {
        let mut at = self.next.wrapping_add(1 + N);
        // SAFETY: an operation and a number fit in the free bytes, which no other thread writes.
        unsafe {
            self.next.add(1).cast::<[u8; N]>().write(operation);
            if let Some(delta_ns) = delta_ns {
                put_number(delta_ns, |byte| {
                    at.write(byte);
                    at = at.add(1);
                });
            }
        }
        self.commit(tag, at);
    }

    /// Writes a record's first byte last, so that a reader sees the whole record or none of it.
    #[inline(always)]
    fn commit(&mut self, tag: u8, record_end: *mut u8) {
        // SAFETY: the caller has found room, so `next` is a free byte of the mapped chunk.
        unsafe { AtomicU8::from_ptr(self.next) }.store(tag, Release);
        self.next = record_end;
    }

    /// Copies what lies between `start` and the free bytes to a file that cannot be mapped.
    fn write_through(&self, start: *mut u8) {
        if let Some(chunk) = &self.chunk {
            let offset = |at: *mut u8| at.addr() - chunk.start().addr();
            self.recorder.write_through(chunk, offset(start)..offset(self.next));
        }
    }

    #[inline(always)]
    fn free_bytes(&self) -> usize {
        self.end.addr() - self.next.addr()
    }

    /// Moves the reader to `position`, and leaves room for an entry or exit if there is a chunk.
    fn sync(&mut self, position: Position) {
        self.position = position;
        if self.free_bytes() >= SYNC_BYTES + CALL_BYTES {
            self.write_sync();
        } else {
            self.change_chunk(CALL_BYTES);
        }
    }

    fn write_sync(&mut self) {
        let Position { time_ns, next_correlation_id, depth } = self.position;
        self.append(&Long::new(kind::SYNC, [time_ns, next_correlation_id, depth.into()], &[]));
    }

    fn try_write(&mut self, record: &Long) -> bool {
        if self.free_bytes() < record.bytes() {
            self.change_chunk(record.bytes());
        }
        self.append(record)
    }

    fn append(&mut self, record: &Long) -> bool {
        if self.free_bytes() < record.bytes() {
            return false;
        }
        let (start, mut at) = (self.next, self.next.wrapping_add(1));
        for part in record.parts() {
            // SAFETY: the record fits in the free bytes, which no other thread writes.
            unsafe { at.copy_from_nonoverlapping(part.as_ptr(), part.len()) };
            at = at.wrapping_add(part.len());
        }
        self.commit(tag::LONG, at);
        self.write_through(start);
        true
    }

    /// Leaves the current chunk for one with `bytes` free, or for none if the disk refuses.
    #[cold]
    fn change_chunk(&mut self, bytes: usize) {
        [self.next, self.end, self.quick_end] = [ptr::null_mut(); 3];
        self.last_operation = NO_OPERATION;
        if self.events_until_retry > 0 {
            self.events_until_retry -= 1;
            return;
        }
        let Some(mapping) = self.next_chunk(4 * chunk::HEADER_WORDS + SYNC_BYTES + bytes) else {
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
            self.next = mapping.start().add(chunk::HEADER_WORDS).cast();
            self.end = mapping.start().byte_add(mapping.bytes()).cast();
        }
        if self.recorder.is_mapped() {
            self.quick_end = self.end.wrapping_sub(CALL_BYTES);
        }
        let start = self.chunk.insert(mapping).start();
        self.write_through(start.cast());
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
        if wanted >= BUSY_CHUNK_BYTES && self.supply.is_none() && self.recorder.is_mapped() {
            self.supply = Some(Supply::connect(self.recorder));
        }
        Some(mapping)
    }
}
