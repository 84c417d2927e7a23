//! Which call, on which thread, a piece of GPU work comes from.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use roctap_plugin_api::abi::*;

use crate::thread::{self, Frame};

#[derive(Clone, Copy, Default)]
pub struct Origin {
    /// Zero for work that a tool asked for, which is not traced.
    correlation_id: u64,
    pub thread_id: u64,
}

impl Origin {
    /// The calling thread and its open call. Outside any traced call, the work gets a new id.
    pub fn here() -> Self {
        let thread = thread::current();
        let Frame { correlation_id, launcher_id, .. } = thread.frame.get();
        let correlation_id = match if launcher_id == 0 { correlation_id } else { launcher_id } {
            _ if thread.is_in_tool() => 0,
            0 => {
                // A signal handler that made a traced call could otherwise take the same id.
                let _in_tool = thread.enter_tool();
                thread.new_correlation_id()
            }
            id => id,
        };
        Self { correlation_id, thread_id: thread.id.get() }
    }

    pub fn is_traced(self) -> bool {
        self.correlation_id != 0
    }

    pub fn correlation(self) -> rocprofiler_async_correlation_id_t {
        rocprofiler_async_correlation_id_t { internal: self.correlation_id, ..Default::default() }
    }

    pub fn record<P>(
        self,
        kind: rocprofiler_callback_tracing_kind_t,
        operation: u32,
        phase: rocprofiler_callback_phase_t,
        payload: &mut P,
    ) -> rocprofiler_callback_tracing_record_t {
        rocprofiler_callback_tracing_record_t {
            context_id: Default::default(),
            thread_id: self.thread_id,
            correlation_id: rocprofiler_correlation_id_t {
                internal: self.correlation_id,
                ..Default::default()
            },
            kind,
            operation: operation as i32,
            phase,
            payload: std::ptr::from_mut(payload).cast(),
        }
    }
}

/// The origin of each packet of a queue, noted when its slot is reserved.
///
/// The thread that later shows a packet to the interceptor is often another one: streams share
/// queues, and the runtime's own thread takes over when a queue is full.
pub struct Origins(Box<[[AtomicU64; 2]]>);

impl Origins {
    pub fn new(queue_packets: u32) -> Self {
        // Producers reserve slots of a full queue and then wait, so they can be a lap ahead.
        let slots = Box::new_zeroed_slice(2 * queue_packets.max(1024) as usize);
        // SAFETY: zero is a valid atomic. The pages cost nothing until the queue reaches them.
        Self(unsafe { slots.assume_init() })
    }

    pub fn note(&self, first: u64, count: u64, origin: Origin) {
        for index in (0..count.min(self.0.len() as u64)).map(|offset| first.wrapping_add(offset)) {
            let [correlation_id, tagged_thread] = self.slot(index);
            correlation_id.store(origin.correlation_id, Relaxed);
            tagged_thread.store(Self::tag(index) << 32 | origin.thread_id, Release);
        }
    }

    /// `None` if the slot was reserved in some other way, as by the GPU itself.
    pub fn get(&self, index: u64) -> Option<Origin> {
        let [correlation_id, tagged_thread] = self.slot(index);
        let tagged_thread = tagged_thread.load(Acquire);
        let origin = Origin {
            correlation_id: correlation_id.load(Relaxed),
            thread_id: tagged_thread as u32 as u64,
        };
        (tagged_thread >> 32 == Self::tag(index)).then_some(origin)
    }

    fn slot(&self, index: u64) -> &[AtomicU64; 2] {
        &self.0[index as usize % self.0.len()]
    }

    /// Never zero, so that an untouched slot matches no packet.
    fn tag(index: u64) -> u64 {
        u64::from(index as u32 | 1 << 31)
    }
}
