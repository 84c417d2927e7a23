//! The samples of one thread after another.

use super::Recorder;
use super::chunks::{Chunks, Full};
use super::dictionary::Dictionary;
use crate::Record;
use crate::format::{Long, NUMBER_BYTES, put_number};
use crate::samples::{CodeFrame, Cut, MAX_FRAMES, Sample, SampledThread, SamplerRecord};

/// Samples are small and slow to come, and a signal handler has to change the chunks.
const LARGEST_CHUNK_BYTES: usize = 16 << 10;

/// The writer for samples. It allocates only when it is made, and any thread may use it.
pub struct SampleStream {
    chunks: Chunks,
    thread: SampledThread,
    name: ([u8; 16], usize),
    /// Whether this chunk has the thread's record as it now is.
    is_introduced: bool,
    last_ns: u64,
    last_stack: Vec<CodeFrame>,
    dictionary: Dictionary,
    encoded: Vec<u8>,
}

// SAFETY: its pointers lead to its own chunk, which belongs to the process and not to a thread.
unsafe impl Send for SampleStream {}

impl SampleStream {
    /// Starts a stream for stacks of up to `max_depth` frames. It takes no disk until it is used.
    pub fn new(recorder: &'static Recorder, max_depth: usize) -> Self {
        let mut chunks = Chunks::new(recorder, 0, Full::Dropped { largest: LARGEST_CHUNK_BYTES });
        let fitting = chunks.leases().map_or(MAX_FRAMES, |leases| leases.max_frames());
        let max_depth = max_depth.min(MAX_FRAMES).min(fitting);
        Self {
            chunks,
            thread: SampledThread::default(),
            name: Default::default(),
            is_introduced: false,
            last_ns: 0,
            last_stack: Vec::with_capacity(max_depth),
            dictionary: Dictionary::new(),
            encoded: Vec::with_capacity(max_depth * 2 * NUMBER_BYTES),
        }
    }

    /// Says whose samples follow. The name is cut to 16 bytes.
    pub fn set_thread(&mut self, thread: SampledThread, name: &[u8]) {
        let mut padded = ([0; 16], name.len().min(16));
        padded.0[..padded.1].copy_from_slice(&name[..padded.1]);
        self.is_introduced &= (self.thread, self.name) == (thread, padded);
        (self.thread, self.name) = (thread, padded);
    }

    /// Writes a module, the settings or a reading. Gives `false` if the disk refuses.
    pub fn write(&mut self, record: &Record) -> bool {
        let kept = self.chunks.leases().and_then(|leases| leases.keep(record));
        kept.unwrap_or_else(|| self.append(&record.encode()))
    }

    /// Writes a sample, or counts it as lost. `stack` is outermost first, and its modules have been
    /// written.
    pub fn sample(&mut self, sample: &Sample, stack: &[CodeFrame]) {
        let excess = stack.len().saturating_sub(self.last_stack.capacity());
        let cut =
            if excess > 0 && self.chunks.leases().is_some() { Cut::Depth } else { sample.cut };
        let (sample, stack) = (&Sample { cut, ..*sample }, &stack[excess..]);
        // The second try is in a new chunk, where the record cannot refer to the one before.
        if !(0..2).any(|_| self.try_sample(sample, stack)) {
            self.chunks.recorder.count_lost();
        }
    }

    fn try_sample(&mut self, sample: &Sample, stack: &[CodeFrame]) -> bool {
        if !self.is_introduced {
            self.last_ns = 0;
            self.last_stack.clear();
            self.dictionary.clear();
        }
        let shared = self.last_stack.iter().zip(stack).take_while(|(old, new)| old == new).count();
        self.encoded.clear();
        for &frame in &stack[shared..] {
            let mut put = |number| put_number(number, |byte| self.encoded.push(byte));
            match self.dictionary.number(frame) {
                Some(number) => put(number.into()),
                None => [0, frame.module.into(), frame.offset].into_iter().for_each(put),
            }
        }
        let record = sample.encode(self.last_ns, shared, &self.encoded);
        if !self.is_introduced {
            let thread = SamplerRecord::Thread(self.thread, &self.name.0[..self.name.1]).encode();
            let bytes = thread.bytes() + record.bytes();
            self.is_introduced = self.chunks.make_room(bytes) && self.chunks.append(&thread);
        }
        self.is_introduced = self.is_introduced && self.chunks.append(&record);
        self.last_ns = sample.time_ns;
        self.last_stack.truncate(shared);
        self.last_stack.extend_from_slice(&stack[shared..]);
        self.is_introduced
    }

    fn append(&mut self, record: &Long) -> bool {
        self.is_introduced &= self.chunks.free_bytes() >= record.bytes();
        self.chunks.make_room(record.bytes()) && self.chunks.append(record)
    }
}
