//! A tool's buffer: its policy, and the requests that have its courier deliver it.
//!
//! Threads go on filling the buffer while the courier delivers what it held. One waits only if a
//! lossless buffer fills up before the last delivery is over.

use std::ffi::c_void;
use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use roctap_plugin_api::abi::*;
use roctap_support::{Job, say, wait_until};

use super::context::Context;
use super::courier::{self, Courier};
use super::record::Record;
use super::store::{Outcome, Store};
use crate::sync::{Opaque, Published, Shared};
use crate::thread::{self, Thread};
use crate::tools::{Tool, call_back};
use crate::{Result, gpu};

/// The largest size that a tool may ask for.
const MAX_BYTES: usize = 1 << 36;
const PAGE_BYTES: usize = 4096;

/// How long a flush, or a writer to a full lossless buffer, waits for the tool's callback.
const DELIVERY_LIMIT: Duration = Duration::from_secs(30);

/// What a tool passes to `rocprofiler_create_buffer`.
pub struct Options {
    pub context: &'static Context,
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
    options: Options,
    /// The child of `fork` gets a new one.
    store: Published<Store>,
    dropped: AtomicU64,
    requests: AtomicU64,
    requests_served: AtomicU64,
    is_open: AtomicBool,
    /// Set while a delivery has outlasted the limit, so that writers wait for it only once.
    is_stuck: AtomicBool,
    is_serving: AtomicBool,
    /// The one that the tool has assigned, if any.
    courier: Published<Courier>,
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
    if options.bytes > MAX_BYTES {
        return Err(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES);
    }
    BUFFERS.with(|buffers| {
        let buffer = &*Box::leak(Box::new(Buffer {
            id: rocprofiler_buffer_id_t { handle: buffers.len() as u64 + 1 },
            options,
            store: Published::none(),
            dropped: AtomicU64::new(0),
            requests: AtomicU64::new(0),
            requests_served: AtomicU64::new(0),
            is_open: AtomicBool::new(true),
            is_stuck: AtomicBool::new(false),
            is_serving: AtomicBool::new(false),
            courier: Published::none(),
        }));
        buffer.empty();
        buffers.push(buffer);
        Ok(buffer.id)
    })
}

/// Delivers what a tool has buffered, ahead of its finalizer.
pub fn flush_all_of(tool: &Tool) {
    let is_its = |buffer: &&Buffer| buffer.options.context.tool == tool;
    for buffer in all().filter(is_its).filter(|buffer| buffer.is_open.load(Acquire)) {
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
    all().for_each(Buffer::empty);
}

impl Buffer {
    /// The part of [`Self::append`] that serves nearly every record. Gives `false` if it did not.
    #[inline(always)]
    pub fn try_append<R: Record>(
        &self,
        thread: &Thread,
        time_ns: u64,
        record: impl FnOnce() -> R,
    ) -> bool {
        thread.inlets.find(self).is_some_and(|inlet| inlet.try_write(time_ns, record))
    }

    /// `thread` is the caller's, marked as in a tool. Records are delivered in the order of `time_ns`.
    pub fn append<R: Record>(&self, thread: &Thread, time_ns: u64, record: R) {
        if self.try_append(thread, time_ns, || record) || !self.is_open.load(Relaxed) {
            return;
        }
        let open = || Some(thread.inlets.open(self, self.store.get()?.inlet()?));
        let inlet = thread.inlets.find(self).or_else(open);
        // A courier cannot wait for itself, and what it adds is bounded by the GPU work in flight.
        let is_lossless = self.options.is_lossless;
        let may_overfill = is_lossless && self.courier().worker().is_current();
        // Only the finalizer itself may start a delivery that could outlast it.
        if self.options.context.gate.is_closed() {
            inlet.map(|inlet| inlet.write(time_ns, record, true));
            return;
        }
        loop {
            match inlet.map(|inlet| inlet.write(time_ns, record, may_overfill)) {
                Some(Outcome::Written) => return,
                Some(Outcome::ReachedWatermark) => {
                    self.request_delivery();
                    return;
                }
                Some(Outcome::Full) if is_lossless && self.wait_for_room() => {}
                _ => break,
            }
        }
        self.dropped.fetch_add(1, Relaxed);
        // No whole number of records may reach a watermark that is close to the size.
        let is_requested = self.requests.load(Relaxed) != self.requests_served.load(Relaxed);
        if !is_requested && self.options.watermark_bytes <= self.bytes() {
            self.request_delivery();
        }
    }

    /// Has the courier take what there is, and waits only until it has begun.
    fn wait_for_room(&self) -> bool {
        if self.is_stuck.load(Relaxed) {
            return false;
        }
        let round = || self.store.get().map(Store::round);
        let before = round();
        self.request_delivery();
        let has_begun = wait_until(DELIVERY_LIMIT, || {
            gpu::note_wait_for_room();
            round() != before
        });
        self.is_stuck.store(!has_begun, Relaxed);
        has_begun
    }

    /// Returns once every record appended before the call has been delivered.
    pub fn flush(&self) -> Result {
        if self.courier().worker().is_current() {
            return self.serve_in_place();
        }
        let request = self.request_delivery();
        let is_served =
            wait_until(DELIVERY_LIMIT, || self.requests_served.load(Acquire) >= request);
        is_served.then_some(()).ok_or(ROCPROFILER_STATUS_ERROR_BUFFER_BUSY)
    }

    /// For a flush from the callback of a buffer with the same courier.
    fn serve_in_place(&self) -> Result {
        if self.is_serving.load(Relaxed) {
            return Err(ROCPROFILER_STATUS_ERROR_BUFFER_BUSY);
        }
        self.requests.fetch_add(1, AcqRel);
        self.serve();
        Ok(())
    }

    /// Delivers what it holds, and then takes no more.
    pub fn destroy(&self) -> Result {
        self.flush()?;
        self.is_open.store(false, Release);
        self.store.get().inspect(|store| store.shrink());
        Ok(())
    }

    pub fn assign(&self, courier: Option<&'static Courier>) -> Result {
        // Two couriers must never deliver one buffer at once.
        if self.requests.load(Acquire) != 0 {
            return Err(ROCPROFILER_STATUS_ERROR_BUFFER_BUSY);
        }
        self.courier.set(courier);
        Ok(())
    }

    pub(super) fn courier(&self) -> &'static Courier {
        self.courier.get().unwrap_or(&self.options.context.tool.courier)
    }

    fn bytes(&self) -> usize {
        self.options.bytes.max(1).next_multiple_of(PAGE_BYTES)
    }

    fn empty(&self) {
        self.store.set(Some(Store::new(self.bytes(), self.options.watermark_bytes)));
        self.dropped.store(0, Relaxed);
        self.is_stuck.store(false, Relaxed);
        self.is_serving.store(false, Relaxed);
        self.requests_served.store(self.requests.load(Relaxed), Relaxed);
    }

    fn request_delivery(&self) -> u64 {
        let request = self.requests.fetch_add(1, AcqRel) + 1;
        self.courier().wake();
        request
    }

    /// Serves the requests made so far. Only the buffer's courier calls this.
    pub(super) fn serve(&self) {
        let requests = self.requests.load(Acquire);
        let is_wanted = requests != self.requests_served.load(Relaxed);
        let Some(store) = self.store.get().filter(|_| is_wanted) else { return };
        let Options { context, callback, data, .. } = self.options;
        self.is_serving.store(true, Relaxed);
        store.collect(|records| {
            if self.is_open.load(Acquire) && !context.tool.is_gone() {
                let arguments = [
                    context.id.handle as usize,
                    self.id.handle as usize,
                    records.as_mut_ptr() as usize,
                    records.len(),
                    data.0 as usize,
                    self.dropped.load(Relaxed) as usize,
                ];
                // SAFETY: the tool registered the callback with this data, and the records stay put.
                thread::as_tool(|| unsafe { call_back(callback as usize, arguments) });
            }
        });
        self.is_serving.store(false, Relaxed);
        self.is_stuck.store(false, Relaxed);
        self.requests_served.store(requests, Release);
    }
}
