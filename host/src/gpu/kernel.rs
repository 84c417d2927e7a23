//! One kernel in flight, and what tools are told of it. The value is reused for later kernels.

use std::ptr;

use roctap_plugin_api::abi::*;
use roctap_support::say_once;

use super::aql::Packet;
use super::hsa::{self, Handle, SUCCESS, Span};
use super::queues::Queue;
use super::signal_times::{Claim, Work};
use super::{code_objects, times};
use crate::sync::Frozen;
use crate::tracing::event::{Event, without_ancestor};
use crate::tracing::kind::Kind;
use crate::tracing::origin::Origin;

type Payload = rocprofiler_callback_tracing_kernel_dispatch_data_t;

#[repr(C)]
pub struct Kernel {
    /// At 1, unless the kernel has finished and has yet to be reported.
    signal: Handle,
    pub waits_for_earlier: bool,
    submitted_ns: u64,
    claim: Option<Claim>,
    info: Frozen<rocprofiler_kernel_dispatch_info_t>,
    /// `None` once the kernel has been reported.
    event: Option<Event>,
}

impl Kernel {
    /// How much of it a launch writes, as a rule.
    pub const BUSY_BYTES: usize = size_of::<Self>() - Event::IDLE_BYTES;

    pub fn new() -> Option<Self> {
        // Such a signal raises no interrupt and takes none of the driver's 4096 events.
        const GPU_ONLY: u64 = 1;
        let mut signal = 0;
        // SAFETY: there are no consumers to list, and `signal` is valid for writing.
        if unsafe { hsa::hsa_amd_signal_create(1, 0, ptr::null(), GPU_ONLY, &mut signal) }
            != SUCCESS
        {
            say_once!("the runtime is out of signals, so some kernels are not traced");
            return None;
        }
        Some(Self {
            signal,
            waits_for_earlier: false,
            submitted_ns: 0,
            event: None,
            claim: None,
            info: Frozen(Default::default()),
        })
    }

    pub fn dispatch_id(&self) -> u64 {
        self.info.0.dispatch_id
    }

    pub fn kernel_id(&self) -> u64 {
        self.info.0.kernel_id
    }

    pub fn signal(&self) -> Handle {
        self.signal
    }

    /// Gives `false` if nobody listens any more.
    pub fn begin(&mut self, origin: Origin) -> bool {
        let operation = ROCPROFILER_KERNEL_DISPATCH_ENQUEUE;
        Event::begin_in(&mut self.event, Kind::Kernels, operation, || Some(origin)).is_some()
    }

    pub fn describe(&mut self, queue: &Queue, packet: &Packet, dispatch_id: u64) {
        let dim3 = |[x, y, z]: [u32; 3]| rocprofiler_dim3_t { x, y, z };
        self.waits_for_earlier = packet.waits_for_earlier();
        self.submitted_ns = times::now_ns();
        self.claim = Claim::new(packet.completion_signal, Work::Kernel);
        self.info.0 = rocprofiler_kernel_dispatch_info_t {
            size: std::mem::offset_of!(rocprofiler_kernel_dispatch_info_t, reserved_padding) as u64,
            agent_id: queue.agent_id,
            queue_id: queue.id,
            kernel_id: code_objects::kernel_id(packet.kernel_object),
            dispatch_id,
            private_segment_size: packet.private_segment_size,
            group_segment_size: packet.group_segment_size,
            workgroup_size: dim3(packet.workgroup_size.map(u32::from)),
            grid_size: dim3(packet.work_items()),
            ..Default::default()
        };
    }

    pub fn report_enqueue(&mut self) {
        for phase in [ROCPROFILER_CALLBACK_PHASE_ENTER, ROCPROFILER_CALLBACK_PHASE_EXIT] {
            self.notify(ROCPROFILER_KERNEL_DISPATCH_ENQUEUE, phase, [0, 0]);
        }
    }

    pub fn is_finished(&self) -> bool {
        // SAFETY: the signal is ours.
        unsafe { hsa::hsa_signal_load_scacquire(self.signal) < 1 }
    }

    pub fn report_completion(&mut self, queue: &Queue) {
        let mut span = Span::default();
        // SAFETY: the signal is ours, and a packet on this agent has completed it.
        unsafe {
            hsa::hsa_amd_profiling_get_dispatch_time(queue.agent, self.signal, &mut span);
            // Here, since the next launch would have to wait for its cache line.
            hsa::hsa_signal_silent_store_relaxed(self.signal, 1);
        }
        self.claim.inspect(|claim| claim.fulfil(span));
        let [start_timestamp, end_timestamp] = times::of_gpu(span, self.submitted_ns);
        let operation = ROCPROFILER_KERNEL_DISPATCH_COMPLETE;
        self.notify(operation, ROCPROFILER_CALLBACK_PHASE_NONE, [start_timestamp, end_timestamp]);
        let Some(event) = &self.event else { return };
        event.append(operation, |ids| rocprofiler_buffer_tracing_kernel_dispatch_record_t {
            size: size_of::<rocprofiler_buffer_tracing_kernel_dispatch_record_t>() as u64,
            kind: ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH,
            operation,
            correlation_id: without_ancestor(ids),
            thread_id: event.origin().thread_id,
            start_timestamp,
            end_timestamp,
            dispatch_info: self.info.0,
        });
        self.event = None;
    }

    /// Gives the signal back to the runtime. The device must be done with it.
    pub fn destroy_signal(&self) {
        // SAFETY: the signal is ours, and the caller drops the kernel next.
        unsafe { hsa::hsa_signal_destroy(self.signal) };
    }

    fn notify(&mut self, operation: u32, phase: u32, [start_timestamp, end_timestamp]: [u64; 2]) {
        let size = size_of::<Payload>() as u64;
        let mut payload =
            Payload { size, start_timestamp, end_timestamp, dispatch_info: self.info.0 };
        if let Some(event) = &mut self.event {
            event.notify(operation, phase, &mut payload);
        }
    }
}
