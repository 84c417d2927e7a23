//! The table of one thread's call tree, whose counters change in place.

use std::cell::Cell;
use std::ptr::NonNull;

use super::Recorder;
use super::chunks::{Chunks, Full};
use super::identity::{ThreadName, current_thread};
use crate::Record;
use crate::format::{Long, kind};
use crate::tree::{Counters, Path, Spread};

/// The writer for a table. What it hands out stays mapped until it is dropped.
///
/// If the file cannot be mapped, counters reach it only when the recorder finishes.
pub struct Table {
    chunks: Chunks,
    thread_name: ThreadName,
    /// Then a flight recorder keeps it after it is dropped.
    has_settings: bool,
}

impl Drop for Table {
    fn drop(&mut self) {
        let recorder = self.chunks.recorder;
        self.chunks.leases().into_iter().for_each(|leases| leases.end(recorder, self.has_settings));
    }
}

impl Table {
    /// Starts a tree for the calling thread, and records the thread's name.
    pub fn new(recorder: &'static Recorder) -> Self {
        let (thread, name) = current_thread();
        let chunks = Chunks::new(recorder, thread, Full::Kept(Vec::new()));
        let mut new = Self { chunks, thread_name: name, has_settings: false };
        new.write(&Record::Tree { id: new.id(), is_timeline: false });
        new.write(&Record::ThreadName(name.as_bytes()));
        new
    }

    /// Records the calling thread's name again, if the system's has changed.
    pub fn follow_thread_name(&mut self) {
        let (_, name) = current_thread();
        if std::mem::replace(&mut self.thread_name, name) != name {
            self.write(&Record::ThreadName(name.as_bytes()));
        }
    }

    /// What [`Record::Tree`] calls it.
    pub fn id(&self) -> u32 {
        self.chunks.stream()
    }

    /// See [`Stream::forsake`](super::Stream::forsake).
    pub fn forsake(&self) {
        self.chunks.forsake();
    }

    /// Gives `false` if the disk refuses.
    pub fn write(&mut self, record: &Record) -> bool {
        self.has_settings |= matches!(record, Record::Tracing(_));
        let record = self.chunks.fitted(record);
        self.chunks.make_room(record.bytes()) && self.chunks.append(&record)
    }

    /// Defines a path, unless the disk refuses.
    pub fn add_path(&mut self, path: Path) -> Option<NonNull<Counters<Cell<u64>>>> {
        self.add_words(Long::new(kind::PATH, path.to_numbers(), &[]))
    }

    /// Defines what a path's timed calls measure besides their time, unless the disk refuses.
    pub fn add_measurement(&mut self, path: u32, name: &str) -> Option<NonNull<Spread<Cell<u64>>>> {
        let numbers = [Spread::WORDS as u64, path.into()];
        self.add_words(Long::new(kind::MEASUREMENT, numbers, name.as_bytes()))
    }

    /// Appends a record that ends with a `T` of zeros, on a boundary of 8 bytes.
    fn add_words<T>(&mut self, mut record: Long) -> Option<NonNull<T>> {
        // Each zero adds a byte, but one of them may add two, as the length grows a digit.
        const PADDING: usize = 16;
        self.chunks.make_room(record.bytes() + size_of::<T>() + PADDING + 1).then_some(())?;
        (0..PADDING).find(|padding| {
            record.set_zeros(padding + size_of::<T>());
            (self.chunks.next.addr() + record.bytes()).is_multiple_of(8)
        })?;
        self.chunks.append(&record).then_some(())?;
        NonNull::new(self.chunks.next.wrapping_sub(size_of::<T>()).cast())
    }
}
