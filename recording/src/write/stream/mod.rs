//! One thread's events, in order.

mod frames;

use std::ptr;

use super::Recorder;
use super::chunks::{Chunks, Full};
use super::identity::current_thread;
use crate::format::{CALL_BYTES, Long, MAX_OPERATIONS, NUMBER_BYTES, chunk, kind, put_number, tag};
use crate::{Launch, Record};

/// Room for the largest sync record.
const SYNC_BYTES: usize = 4 + 5 * NUMBER_BYTES;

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
    frames: u32,
}

/// The writer for one thread.
pub struct Stream {
    chunks: Chunks,
    /// Below this, an entry or exit fits and needs only storing. Null if the file is not mapped.
    quick_end: *mut u8,
    position: Position,
    /// The times below which calls, and frames, have the shortest forms. One of them is zero.
    short_call_ns: u64,
    short_frame_ns: u64,
    /// That of the chunk's last entry.
    last_operation: u32,
    named: [bool; MAX_OPERATIONS],
}

impl Stream {
    /// Starts a stream for the calling thread, and records the thread's name.
    pub fn new(recorder: &'static Recorder) -> Self {
        Self::start(recorder, Full::Released(None), [tag::QUICK_LIMIT_NS, 0])
    }

    /// Like [`Self::new`], for mostly frames. Those come where no thread can be started, such as in a
    /// signal handler, so it changes its own chunks.
    pub fn for_frames(recorder: &'static Recorder) -> Self {
        Self::start(recorder, Full::Dropped { largest: chunk::MAX_BYTES }, [0, tag::QUICK_LIMIT_NS])
    }

    fn start(
        recorder: &'static Recorder,
        full: Full,
        [short_call_ns, short_frame_ns]: [u64; 2],
    ) -> Self {
        let (thread, name) = current_thread();
        let mut new = Self {
            chunks: Chunks::new(recorder, thread, full),
            quick_end: ptr::null_mut(),
            position: Position::default(),
            short_call_ns,
            short_frame_ns,
            last_operation: NO_OPERATION,
            named: [false; MAX_OPERATIONS],
        };
        new.try_record(&Record::ThreadName(name.as_bytes()));
        new
    }

    /// For a child of `fork` that is in the middle of a write: the rest of it goes nowhere.
    pub fn forsake(&self) {
        self.chunks.forsake();
    }

    /// Whether an operation has been given its name in this stream.
    pub fn knows(&self, operation: u16) -> bool {
        self.named.get(usize::from(operation)) == Some(&true)
    }

    /// Names an operation, which must come before its first entry.
    pub fn name(&mut self, operation: u16, name: &[u8]) {
        if usize::from(operation) < MAX_OPERATIONS {
            let record = Record::Operation { id: operation, name };
            self.named[usize::from(operation)] = self.try_record(&record);
        }
    }

    /// Records the entry of a call, or counts it as lost. Pass the result to [`Self::exit`].
    pub fn enter(&mut self, operation: u16, correlation_id: u64, now_ns: u64) -> Depth {
        let position =
            Position { time_ns: now_ns, next_correlation_id: correlation_id, ..self.position };
        if correlation_id != self.position.next_correlation_id || !self.has_room() {
            self.sync(position);
        }
        let start = self.chunks.next;
        if self.has_room()
            && let Some(depth) = self.put_enter(operation, now_ns)
        {
            self.chunks.write_through(start);
            return depth;
        }
        self.chunks.recorder.count_lost();
        let depth = position.depth.wrapping_add(1);
        self.sync(Position { depth, ..position });
        Depth(depth)
    }

    /// Like [`Self::enter`], but makes no call, and so gives `None` where that would have to.
    #[inline(always)]
    pub fn try_enter(&mut self, operation: u16, correlation_id: u64, now_ns: u64) -> Option<Depth> {
        if correlation_id != self.position.next_correlation_id || !self.is_quick() {
            return None;
        }
        self.put_enter(operation, now_ns)
    }

    /// Records the exit of the call entered at `depth`, or counts it as lost. Deeper calls, which
    /// `longjmp` can leave open, are abandoned.
    pub fn exit(&mut self, depth: Depth, now_ns: u64) {
        if depth.0 != self.position.depth || !self.has_room() {
            self.sync(Position { time_ns: now_ns, depth: depth.0, ..self.position });
        }
        let start = self.chunks.next;
        if self.has_room() {
            self.put_exit(now_ns);
            self.chunks.write_through(start);
        } else {
            self.chunks.recorder.count_lost();
            self.position.depth = depth.0.wrapping_sub(1);
        }
    }

    /// Like [`Self::exit`], but makes no call, and so gives `false` where that would have to.
    #[inline(always)]
    pub fn try_exit(&mut self, depth: Depth, now_ns: u64) -> bool {
        let is_ready = depth.0 == self.position.depth && self.is_quick();
        if is_ready {
            self.put_exit(now_ns);
        }
        is_ready
    }

    /// Writes a record, or counts it as lost.
    pub fn write(&mut self, record: &Record) {
        if !self.try_record(record) {
            self.chunks.recorder.count_lost();
        }
    }

    /// Like [`Self::write`], but makes no call, and so gives `false` where that would have to.
    #[inline(always)]
    pub fn try_launch(&mut self, launch: Launch) -> bool {
        self.try_push_numbers(kind::LAUNCH, launch.to_numbers())
    }

    /// Records a clock pair, if one was due by the last entry or exit.
    pub fn keep_time(&self) {
        self.chunks.recorder.keep_time(self.position.time_ns);
    }

    /// Notes the name that a call has given the thread, in case a flight recorder drops that call.
    pub fn remember_name(&mut self, name: &[u8]) {
        self.chunks.leases().into_iter().for_each(|leases| leases.set_name(name, true));
    }

    /// How many calls are open.
    pub fn depth(&self) -> Depth {
        Depth(self.position.depth)
    }

    /// That of the last entry or exit.
    #[inline(always)]
    pub fn time_ns(&self) -> u64 {
        self.position.time_ns
    }

    /// Whether an event and `text_bytes` of text with it can be written, or lost, with no system call.
    pub fn needs_only_stores(&self, text_bytes: usize) -> bool {
        let free_bytes = self.quick_end.addr().saturating_sub(self.chunks.next.addr());
        free_bytes > 2 * SYNC_BYTES + text_bytes || self.chunks.is_resting()
    }

    /// There must be `CALL_BYTES` free. Gives `None` if the operation has no name.
    #[inline(always)]
    fn put_enter(&mut self, operation: u16, now_ns: u64) -> Option<Depth> {
        let delta_ns = now_ns.wrapping_sub(self.position.time_ns);
        if u32::from(operation) == self.last_operation && delta_ns < self.short_call_ns {
            self.push(tag::QUICK_REPEAT + delta_ns as u8, [], None);
        } else if self.knows(operation) {
            self.last_operation = operation.into();
            self.push(tag::ENTER, operation.to_le_bytes(), Some(delta_ns));
        } else {
            return None;
        }
        self.position.time_ns = now_ns;
        self.position.next_correlation_id = self.position.next_correlation_id.wrapping_add(1);
        self.position.depth = self.position.depth.wrapping_add(1);
        Some(Depth(self.position.depth))
    }

    /// There must be `CALL_BYTES` free.
    #[inline(always)]
    fn put_exit(&mut self, now_ns: u64) {
        match now_ns.wrapping_sub(self.position.time_ns) {
            delta_ns if delta_ns < self.short_call_ns => {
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
        let mut at = self.chunks.next.wrapping_add(1 + N);
        // SAFETY: an operation and a number fit in the free bytes, which no other thread writes.
        unsafe {
            self.chunks.next.add(1).cast::<[u8; N]>().write(operation);
            if let Some(delta_ns) = delta_ns {
                put_number_at(delta_ns, &mut at);
            }
        }
        self.chunks.commit(tag, at);
    }

    /// Encodes a long record that has no text where it is to lie.
    #[inline(always)]
    fn try_push_numbers<const N: usize>(&mut self, kind: u8, numbers: [u64; N]) -> bool {
        /// The tag, the kind and the length of the body.
        const HEAD_BYTES: usize = 3;
        const { assert!(1 + N * NUMBER_BYTES < 0x80, "the length must be one byte") };
        let start = self.chunks.next;
        if start.wrapping_add(HEAD_BYTES + 1 + N * NUMBER_BYTES) >= self.quick_end {
            return false;
        }
        let mut at = start.wrapping_add(HEAD_BYTES + 1);
        // SAFETY: the longest such record fits in the free bytes, which no other thread writes.
        unsafe {
            numbers.into_iter().for_each(|number| put_number_at(number, &mut at));
            let body_bytes = at.addr() - start.addr() - HEAD_BYTES;
            start.add(1).cast::<[u8; 3]>().write([kind, body_bytes as u8, N as u8]);
        }
        self.chunks.commit(tag::LONG, at);
        true
    }

    #[inline(always)]
    fn is_quick(&self) -> bool {
        self.chunks.next < self.quick_end
    }

    fn has_room(&self) -> bool {
        self.chunks.free_bytes() >= CALL_BYTES
    }

    /// Moves the reader to `position`, and leaves room for an entry or exit if there is a chunk.
    fn sync(&mut self, position: Position) {
        self.position = position;
        if self.chunks.free_bytes() >= SYNC_BYTES + CALL_BYTES {
            self.write_sync();
        } else {
            self.change_chunk(CALL_BYTES);
        }
    }

    fn write_sync(&mut self) {
        let Position { time_ns, next_correlation_id, depth, frames } = self.position;
        let numbers = [
            time_ns,
            next_correlation_id,
            depth.into(),
            frames.into(),
            (self.short_frame_ns > 0).into(),
        ];
        self.chunks.append(&Long::new(kind::SYNC, numbers, &[]));
    }

    #[inline(always)]
    fn try_record(&mut self, record: &Record) -> bool {
        match self.chunks.leases() {
            None => self.try_write(&record.encode()),
            Some(_) => self.try_record_in_ring(record),
        }
    }

    #[inline(never)]
    fn try_record_in_ring(&mut self, record: &Record) -> bool {
        self.chunks.leases().and_then(|leases| leases.keep(record)).unwrap_or_else(|| {
            let record = self.chunks.fitted(record);
            self.try_write(&record)
        })
    }

    fn try_write(&mut self, record: &Long) -> bool {
        if self.chunks.free_bytes() < record.bytes() {
            self.change_chunk(record.bytes());
        }
        self.chunks.append(record)
    }

    #[cold]
    fn change_chunk(&mut self, bytes: usize) {
        (self.quick_end, self.last_operation) = (ptr::null_mut(), NO_OPERATION);
        if self.chunks.change(SYNC_BYTES + bytes) {
            if self.chunks.recorder.is_mapped() {
                self.quick_end = self.chunks.end.wrapping_sub(CALL_BYTES);
            }
            self.write_sync();
        }
    }
}

/// Writes a number, and moves `at` past it.
///
/// # Safety
/// [`NUMBER_BYTES`] are writable there.
#[inline(always)]
unsafe fn put_number_at(number: u64, at: &mut *mut u8) {
    put_number(number, |byte| {
        // SAFETY: the caller vouches for the room.
        unsafe { at.write(byte) };
        *at = at.wrapping_add(1);
    });
}
