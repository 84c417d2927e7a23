//! What a buffer holds: a lane for each thread, and a count of how full they are together.
//!
//! A thread adds to the count only now and then, and more often as it nears the watermark or the
//! buffer's size. So threads seldom touch a shared line, one thread meets both limits exactly, and
//! several may pass them by a little but never meet them early.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::{Mutex, PoisonError};

use roctap_plugin_api::abi::*;

use super::lane::{self, Page, Reader, Writer};
use super::record::Record;
use crate::sync::{Pooled, Stack};

/// [`Store::level`] has the bytes in its low bits, and above them a number that each collection
/// changes. Limits are far below this.
const BYTES_BITS: u32 = 40;

/// A thread may leave this share of the way to the next limit uncounted, and no more bytes.
const UNCOUNTED_SHARE: u64 = 64;
const MAX_UNCOUNTED_BYTES: u64 = 16 << 10;

#[repr(align(128))]
pub struct Store {
    level: AtomicU64,
    bytes: u64,
    watermark_bytes: u64,
    new_readers: Stack<Reader>,
    batch: Mutex<Batch>,
}

/// The courier's side, kept so that its memory is reused.
#[derive(Default)]
struct Batch {
    readers: Vec<Reader>,
    headers: Vec<rocprofiler_record_header_t>,
    pointers: Vec<*mut rocprofiler_record_header_t>,
    spent: Vec<Pooled<Page>>,
}

// SAFETY: the lists of pointers are empty between collections.
unsafe impl Send for Batch {}

/// One thread's way into one store.
#[repr(align(128))]
pub struct Inlet {
    store: &'static Store,
    writer: Writer,
    /// What it may still write before it has to look at the level, and what it had at first.
    allowance: Cell<u64>,
    granted: Cell<u64>,
    /// The collection that the allowance dates from.
    round: Cell<u64>,
}

/// What came of writing a record.
#[derive(PartialEq)]
pub enum Outcome {
    Written,
    ReachedWatermark,
    Full,
    OutOfMemory,
}

impl Store {
    pub fn new(bytes: usize, watermark_bytes: usize) -> &'static Self {
        Box::leak(Box::new(Self {
            level: AtomicU64::new(0),
            bytes: bytes as u64,
            watermark_bytes: watermark_bytes.max(1) as u64,
            new_readers: Stack::new(),
            batch: Mutex::default(),
        }))
    }

    pub fn inlet(&'static self) -> Option<Inlet> {
        let (writer, reader) = lane::new()?;
        self.new_readers.push(Stack::node(reader));
        Some(Inlet { store: self, writer, allowance: 0.into(), granted: 0.into(), round: 0.into() })
    }

    /// Changes when a collection begins, and the store counts as empty again.
    #[inline(always)]
    pub fn round(&self) -> u64 {
        self.level.load(Relaxed) >> BYTES_BITS
    }

    /// Frees the lists that collections keep.
    pub fn shrink(&self) {
        if let Ok(mut batch) = self.batch.try_lock() {
            (batch.headers, batch.pointers) = (Vec::new(), Vec::new());
        }
    }

    /// Gives `deliver` every record written before this call, if there are any, oldest first.
    ///
    /// A record never comes ahead of one that was written before its own time was read.
    pub fn collect(&self, deliver: impl FnOnce(&mut [*mut rocprofiler_record_header_t])) {
        let mut batch = self.batch.lock().unwrap_or_else(PoisonError::into_inner);
        let Batch { readers, headers, pointers, spent } = &mut *batch;
        self.level.swap((self.round() + 1) << BYTES_BITS, AcqRel);

        // Lanes cannot all be looked at in one instant. The second look finds what an earlier lane
        // gained before the newest record that the first look found.
        let mut marks = || {
            self.new_readers.drain(|reader| readers.push(reader.into_value()));
            readers.iter().map(Reader::mark).collect::<Vec<_>>()
        };
        let looks = [marks(), marks()];
        // SAFETY: the headers are valid until `spent` is cleared.
        let time_of = |header: &_| unsafe { lane::time_of(header) };
        let (mut limit_ns, mut runs) = (u64::MAX, 0);
        for marks in looks {
            let mut newest_ns = 0;
            for (reader, mark) in readers.iter_mut().zip(marks) {
                let before = headers.len();
                // SAFETY: readers keep their places, and the marks come in the order they were made.
                unsafe { reader.read(mark, limit_ns, headers, spent) };
                if let Some(last) = headers[before..].last() {
                    (newest_ns, runs) = (newest_ns.max(time_of(last)), runs + 1);
                }
            }
            limit_ns = newest_ns;
        }
        if runs > 1 {
            headers.sort_by_key(time_of);
        }
        pointers.extend(headers.iter_mut().map(std::ptr::from_mut));
        if !pointers.is_empty() {
            deliver(pointers);
        }
        pointers.clear();
        headers.clear();
        spent.clear();
    }
}

impl Inlet {
    /// Writes the record if that is possible without a look at the level.
    #[inline(always)]
    pub fn try_write<R: Record>(&self, time_ns: u64, record: impl FnOnce() -> R) -> bool {
        let may_write =
            self.store.round() == self.round.get() && self.allowance.get() >= size_of::<R>() as u64;
        let is_written = may_write && self.writer.try_write(time_ns, record);
        if is_written {
            self.allowance.update(|bytes| bytes - size_of::<R>() as u64);
        }
        is_written
    }

    /// Writes the record and counts it. With `may_overfill`, the store is never full.
    pub fn write<R: Record>(&self, time_ns: u64, record: R, may_overfill: bool) -> Outcome {
        let Store { level, bytes: full_bytes, watermark_bytes, .. } = self.store;
        let bytes_of = |level: u64| level & ((1 << BYTES_BITS) - 1);
        let seen = level.load(Relaxed);
        let is_current = seen >> BYTES_BITS == self.round.get();
        let uncounted = if is_current { self.granted.get() - self.allowance.get() } else { 0 };
        let added = uncounted + size_of::<R>() as u64;
        if bytes_of(seen) + added > *full_bytes && !may_overfill {
            return Outcome::Full;
        }
        if !self.writer.write(time_ns, record) {
            return Outcome::OutOfMemory;
        }
        // After the write, so that a collection either finds the record or leaves it counted.
        let before = level.fetch_add(added, AcqRel);
        let after = bytes_of(before) + added;
        let limit =
            *if after < *watermark_bytes { watermark_bytes.min(full_bytes) } else { full_bytes };
        // A collection may miss an uncounted record, which a low watermark must not leave waiting.
        let granted = (limit.saturating_sub(after).min(*watermark_bytes) / UNCOUNTED_SHARE)
            .min(MAX_UNCOUNTED_BYTES);
        self.granted.set(granted);
        self.allowance.set(granted);
        self.round.set(before >> BYTES_BITS);
        match (bytes_of(before) + 1..=after).contains(watermark_bytes) {
            true => Outcome::ReachedWatermark,
            false => Outcome::Written,
        }
    }
}
