//! A tool's buffer: two halves, one filled by any thread while a courier delivers the other.
//!
//! A writer reserves its words with one atomic update, and commits them by storing the record's
//! first word, its size, last. It waits only if a lossless buffer has both halves full.

use std::ffi::c_void;
use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::time::Duration;
use std::{ptr, slice};

use roctap_plugin_api::abi::*;
use roctap_support::{Job, say, wait_until};

use super::context;
use super::courier::{self, Courier};
use crate::sync::{Opaque, Shared};
use crate::tools::{self, Tool};
use crate::{Result, thread};

/// The largest size that a tool may ask for.
const MAX_BYTES: usize = 1 << 36;
const PAGE_BYTES: usize = 4096;

/// How long a flush, or a writer to a full lossless buffer, waits for the tool's callback.
const DELIVERY_LIMIT: Duration = Duration::from_secs(30);
const COMMIT_LIMIT: Duration = Duration::from_secs(2);

/// The bit of [`Buffer::cursor`] that says which half is being filled.
const SECOND_HALF: usize = 1 << 63;

/// A record of the buffer tracing service.
///
/// # Safety
/// It is whole words with no padding, and starts with its size in bytes and its 32-bit kind.
pub unsafe trait Record: Copy {}

// SAFETY: these are laid out so. The records of all API domains share the first layout.
unsafe impl Record for rocprofiler_buffer_tracing_hip_api_record_t {}
// SAFETY: as above.
unsafe impl Record for rocprofiler_buffer_tracing_kernel_dispatch_record_t {}
// SAFETY: as above.
unsafe impl Record for rocprofiler_buffer_tracing_memory_copy_record_t {}

/// What a tool passes to `rocprofiler_create_buffer`.
pub struct Options {
    pub context: rocprofiler_context_id_t,
    pub bytes: usize,
    pub watermark_bytes: usize,
    pub is_lossless: bool,
    pub callback: unsafe extern "C" fn(
        rocprofiler_context_id_t,
        rocprofiler_buffer_id_t,
        *mut *mut rocprofiler_record_header_t,
        usize,
        *mut c_void,
        u64,
    ),
    pub data: Opaque,
}

pub struct Buffer {
    id: rocprofiler_buffer_id_t,
    tool: &'static Tool,
    options: Options,
    /// Zero wherever no record has been committed.
    halves: [&'static [AtomicU64]; 2],
    /// How many words of the half being filled are reserved.
    cursor: AtomicUsize,
    dropped: AtomicU64,
    requests: AtomicU64,
    requests_served: AtomicU64,
    is_open: AtomicBool,
    /// Set while a delivery has outlasted the limit, so that writers wait for it only once.
    is_stuck: AtomicBool,
    courier: AtomicPtr<Courier>,
}

impl PartialEq for Buffer {
    fn eq(&self, other: &Self) -> bool {
        self.id.handle == other.id.handle
    }
}

impl Eq for Buffer {}

impl Hash for Buffer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.handle.hash(state);
    }
}

/// A handle is the position plus one. Never freed, as a call in flight may still hold one.
static BUFFERS: Shared<Vec<&'static Buffer>> = Shared::new(Vec::new());

pub fn all() -> impl Iterator<Item = &'static Buffer> {
    (0..).map_while(|position| BUFFERS.with(|buffers| buffers.get(position).copied()))
}

pub fn find(id: rocprofiler_buffer_id_t) -> Result<&'static Buffer> {
    let found = all().find(|buffer| buffer.id.handle == id.handle && buffer.is_open.load(Acquire));
    found.ok_or(ROCPROFILER_STATUS_ERROR_BUFFER_NOT_FOUND)
}

pub fn create(options: Options) -> Result<rocprofiler_buffer_id_t> {
    tools::starting_tool()?;
    let tool = context::owner(options.context)?;
    if options.bytes > MAX_BYTES {
        return Err(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES);
    }
    let words = map_words(options.bytes.max(1).next_multiple_of(PAGE_BYTES) / 8 * 2)?;
    BUFFERS.with(|buffers| {
        let id = rocprofiler_buffer_id_t { handle: buffers.len() as u64 + 1 };
        buffers.push(Box::leak(Box::new(Buffer {
            id,
            tool,
            options,
            halves: words.split_at(words.len() / 2).into(),
            cursor: AtomicUsize::new(0),
            dropped: AtomicU64::new(0),
            requests: AtomicU64::new(0),
            requests_served: AtomicU64::new(0),
            is_open: AtomicBool::new(true),
            is_stuck: AtomicBool::new(false),
            courier: AtomicPtr::new(ptr::from_ref(&courier::SHARED).cast_mut()),
        })));
        Ok(id)
    })
}

/// Zeroed memory that costs nothing until it is used.
fn map_words(count: usize) -> Result<&'static [AtomicU64]> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the kernel chooses the address, and the mapping is never removed.
    unsafe {
        match libc::mmap(
            ptr::null_mut(),
            count * 8,
            libc::PROT_READ | libc::PROT_WRITE,
            flags,
            -1,
            0,
        ) {
            libc::MAP_FAILED => Err(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES),
            start => Ok(slice::from_raw_parts(start.cast(), count)),
        }
    }
}

/// Delivers what a tool has buffered, ahead of its finalizer.
pub fn flush_all_of(tool: &Tool) {
    for buffer in all().filter(|buffer| buffer.tool == tool && buffer.is_open.load(Acquire)) {
        if buffer.flush().is_err() {
            say!(
                "{tool} is finalized with records undelivered: its buffer callback is still running"
            );
        }
    }
}

/// The parent's records are the parent's to deliver.
pub fn after_fork() {
    courier::after_fork();
    for buffer in all() {
        buffer.cursor.store(0, Relaxed);
        buffer.dropped.store(0, Relaxed);
        buffer.requests_served.store(buffer.requests.load(Relaxed), Relaxed);
        for half in buffer.halves {
            // SAFETY: the half is whole pages of a private mapping, which this sets back to zero.
            unsafe {
                libc::madvise(
                    half.as_ptr().cast_mut().cast(),
                    size_of_val(half),
                    libc::MADV_DONTNEED,
                )
            };
        }
    }
}

impl Buffer {
    #[inline]
    pub fn append<R: Record>(&self, record: &R) {
        let count = size_of::<R>() / 8;
        let Some(cursor) = self.reserve(count).or_else(|| self.reserve_when_full(count)) else {
            return;
        };
        let start = cursor & !SECOND_HALF;
        // SAFETY: a `Record` is whole words with no padding.
        let words = unsafe { slice::from_raw_parts(ptr::from_ref(record).cast::<u64>(), count) };
        for (slot, &word) in self.half(cursor)[start..].iter().zip(words).rev() {
            slot.store(word, Release);
        }
        let watermark = self.options.watermark_bytes.max(1);
        if start * 8 < watermark && watermark <= (start + count) * 8 {
            self.request_delivery();
        }
    }

    /// Returns once every record appended before the call has been delivered.
    pub fn flush(&self) -> Result {
        if self.courier().worker().is_current() {
            return Err(ROCPROFILER_STATUS_ERROR_BUFFER_BUSY);
        }
        let request = self.request_delivery();
        let is_served =
            wait_until(DELIVERY_LIMIT, || self.requests_served.load(Acquire) >= request);
        is_served.then_some(()).ok_or(ROCPROFILER_STATUS_ERROR_BUFFER_BUSY)
    }

    /// Delivers what it holds, and then takes no more.
    pub fn destroy(&self) -> Result {
        self.flush()?;
        self.is_open.store(false, Release);
        Ok(())
    }

    pub fn assign(&self, courier: &'static Courier) -> Result {
        tools::starting_tool()?;
        // Two couriers must never deliver one buffer at once.
        if self.requests.load(Acquire) != 0 {
            return Err(ROCPROFILER_STATUS_ERROR_BUFFER_BUSY);
        }
        self.courier.store(ptr::from_ref(courier).cast_mut(), Release);
        Ok(())
    }

    pub(super) fn courier(&self) -> &'static Courier {
        // SAFETY: only leaked couriers are stored.
        unsafe { &*self.courier.load(Acquire) }
    }

    fn half(&self, cursor: usize) -> &'static [AtomicU64] {
        self.halves[usize::from(cursor & SECOND_HALF != 0)]
    }

    #[inline]
    fn reserve(&self, count: usize) -> Option<usize> {
        let fits = |cursor: usize| (cursor & !SECOND_HALF) + count <= self.halves[0].len();
        self.cursor
            .fetch_update(Acquire, Relaxed, |cursor| fits(cursor).then_some(cursor + count))
            .ok()
    }

    #[cold]
    fn reserve_when_full(&self, count: usize) -> Option<usize> {
        let mut cursor = None;
        if self.options.is_lossless && !self.is_stuck.load(Relaxed) {
            while cursor.is_none() && self.swap_halves() {
                cursor = self.reserve(count);
            }
            self.is_stuck.store(cursor.is_none(), Relaxed);
        }
        self.dropped.fetch_add(cursor.is_none().into(), Relaxed);
        cursor
    }

    /// Has the courier take the full half, and waits only until it has begun.
    fn swap_halves(&self) -> bool {
        let before = self.cursor.load(Relaxed) & SECOND_HALF;
        let request = self.request_delivery();
        let has_swapped = || {
            self.cursor.load(Relaxed) & SECOND_HALF != before
                || self.requests_served.load(Acquire) >= request
        };
        !self.courier().worker().is_current() && wait_until(DELIVERY_LIMIT, has_swapped)
    }

    fn request_delivery(&self) -> u64 {
        let request = self.requests.fetch_add(1, AcqRel) + 1;
        self.courier().wake();
        request
    }

    /// Serves the requests made so far. Only the buffer's courier calls this.
    pub(super) fn serve(&self) {
        let requests = self.requests.load(Acquire);
        if requests == self.requests_served.load(Relaxed) {
            return;
        }
        let cursor = self.cursor.swap(!self.cursor.load(Relaxed) & SECOND_HALF, AcqRel);
        let filled = &self.half(cursor)[..cursor & !SECOND_HALF];
        let mut headers = self.list_records(filled);
        if !headers.is_empty() && self.is_open.load(Acquire) && !self.tool.is_gone() {
            let mut pointers: Vec<_> = headers.iter_mut().map(ptr::from_mut).collect();
            let Options { context, callback, data, .. } = self.options;
            let dropped = self.dropped.load(Relaxed);
            // SAFETY: the tool registered the callback with this data, and the records stay put.
            thread::as_tool(|| unsafe {
                callback(context, self.id, pointers.as_mut_ptr(), pointers.len(), data.0, dropped)
            });
        }
        filled.iter().for_each(|word| word.store(0, Relaxed));
        self.is_stuck.store(false, Relaxed);
        self.requests_served.store(requests, Release);
    }

    fn list_records(&self, mut words: &[AtomicU64]) -> Vec<rocprofiler_record_header_t> {
        let mut headers = Vec::new();
        while let [size, kind, ..] = words {
            // The writer has reserved the record, but may not have committed it yet.
            if !wait_until(COMMIT_LIMIT, || size.load(Acquire) != 0) {
                self.dropped.fetch_add(1, Relaxed);
                break;
            }
            headers.push(rocprofiler_record_header_t {
                category: ROCPROFILER_BUFFER_CATEGORY_TRACING,
                kind: kind.load(Relaxed) as u32,
                payload: words.as_ptr().cast_mut().cast(),
            });
            words = words.get(size.load(Relaxed) as usize / 8..).unwrap_or_default();
        }
        headers
    }
}
