//! A queue of records from one thread to a buffer's courier, which reads them where they lie.
//!
//! The writer fills pages from a pool, and publishes how far it has come with one plain store. An
//! entry is a time followed by a record, or a zero followed by the next page.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use roctap_plugin_api::abi::*;

use super::record::Record;
use crate::sync::atomics::AtomicPtr;
use crate::sync::{Pool, Pooled};

/// With the pool's own two words, a page takes 16 KiB.
const PAGE_WORDS: usize = 2046;
const LINK_WORDS: usize = 2;
const READ_AHEAD_BYTES: usize = 2048;

pub struct Page {
    _words: MaybeUninit<[u64; PAGE_WORDS]>,
}

impl Default for Page {
    fn default() -> Self {
        Self { _words: MaybeUninit::uninit() }
    }
}

static PAGES: Pool<Page> = Pool::new();

/// How far a writer has come. Only it and its reader follow the pointer.
#[derive(Default)]
#[repr(align(128))]
struct Progress(AtomicPtr<u64>);

pub struct Writer {
    committed: &'static AtomicPtr<u64>,
    /// Where the page ends, less the room for a link.
    end: Cell<*mut u64>,
}

pub struct Reader {
    committed: &'static AtomicPtr<u64>,
    page: Pooled<Page>,
    at: *mut u64,
}

// SAFETY: the pointer is into the page, and only what the writer has published is read.
unsafe impl Send for Reader {}

/// A point that the writer had reached.
#[derive(Clone, Copy)]
pub struct Mark(usize);

/// `None` if memory has run out. The reader must live for as long as the writer writes.
pub fn new() -> Option<(Writer, Reader)> {
    let page = PAGES.take()?;
    let at = page.as_ptr().cast::<u64>();
    let committed = &Box::leak(Box::new(Progress(AtomicPtr::new(at)))).0;
    let end = Cell::new(at.wrapping_add(PAGE_WORDS - LINK_WORDS));
    Some((Writer { committed, end }, Reader { committed, page, at }))
}

impl Writer {
    /// Gives `false` if memory has run out.
    pub fn write<R: Record>(&self, time_ns: u64, record: R) -> bool {
        self.try_write(time_ns, || record) || self.turn_page() && self.try_write(time_ns, || record)
    }

    /// Gives `false` if the page is full.
    #[inline(always)]
    pub fn try_write<R: Record>(&self, time_ns: u64, record: impl FnOnce() -> R) -> bool {
        let (at, words) = (self.committed.load(Relaxed), 1 + size_of::<R>() / 8);
        if at.wrapping_add(words) > self.end.get() {
            return false;
        }
        // SAFETY: the entry fits in the page, beyond what the reader may look at. A prefetch
        // cannot fault.
        unsafe {
            // The courier's processor was the last to hold these lines.
            std::arch::asm!("prefetchw [{} + 512]", in(reg) at, options(nostack, preserves_flags, readonly));
            at.write(time_ns | 1);
            at.add(1).cast::<R>().write(record());
            self.committed.store(at.add(words), Release);
        }
        true
    }

    fn turn_page(&self) -> bool {
        let Some(page) = PAGES.take() else { return false };
        let (at, start) = (self.committed.load(Relaxed), page.as_ptr().cast::<u64>());
        // SAFETY: every page keeps room for its link.
        unsafe { at.cast::<[u64; LINK_WORDS]>().write([0, page.into_word()]) };
        self.end.set(start.wrapping_add(PAGE_WORDS - LINK_WORDS));
        self.committed.store(start, Release);
        true
    }
}

impl Reader {
    pub fn mark(&self) -> Mark {
        Mark(self.committed.load(Acquire) as usize)
    }

    /// Lists the records before `mark`, as far as their times are no later than `limit_ns`.
    ///
    /// They stay valid until the pages that this adds to `spent` are dropped.
    ///
    /// # Safety
    /// `mark` is this reader's, and it has not read past it.
    pub unsafe fn read(
        &mut self,
        mark: Mark,
        limit_ns: u64,
        headers: &mut Vec<rocprofiler_record_header_t>,
        spent: &mut Vec<Pooled<Page>>,
    ) {
        let mut at = self.at;
        // SAFETY: everything before a mark is whole entries, and a link's page is ours to take. A
        // prefetch cannot fault.
        unsafe {
            while at as usize != mark.0 && at.read() <= limit_ns {
                // Each record says where the next is, so their lines would arrive one at a time.
                for ahead in [READ_AHEAD_BYTES, READ_AHEAD_BYTES + 64] {
                    _mm_prefetch::<_MM_HINT_T0>(at.wrapping_byte_add(ahead).cast());
                }
                let record = at.add(1);
                if at.read() == 0 {
                    let Some(next) = Pooled::<Page>::from_word(record.read()) else { break };
                    at = next.as_ptr().cast();
                    for line in (0..READ_AHEAD_BYTES).step_by(64) {
                        _mm_prefetch::<_MM_HINT_T0>(at.wrapping_byte_add(line).cast());
                    }
                    spent.push(std::mem::replace(&mut self.page, next));
                } else {
                    headers.push(rocprofiler_record_header_t {
                        category: ROCPROFILER_BUFFER_CATEGORY_TRACING,
                        kind: record.add(1).cast::<u32>().read(),
                        payload: record.cast(),
                    });
                    at = record.byte_add(record.read() as usize);
                }
            }
        }
        self.at = at;
    }
}

/// When a record was written.
///
/// # Safety
/// The header came from [`Reader::read`], and is still valid.
pub unsafe fn time_of(header: &rocprofiler_record_header_t) -> u64 {
    // SAFETY: the time is the word before the record.
    unsafe { header.payload.cast::<u64>().sub(1).read() }
}
