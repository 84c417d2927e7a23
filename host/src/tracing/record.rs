//! The records that buffers take.

use std::mem::{MaybeUninit, offset_of};

use roctap_plugin_api::abi::*;

/// A record of the buffer tracing service.
///
/// # Safety
/// It is whole words, and starts with its size as a word and its 32-bit kind.
pub unsafe trait Record: Copy {}

macro_rules! records {
    ($($record:ident)*) => {$(
        // SAFETY: the assertion checks the layout.
        unsafe impl Record for $record {}
        const _: () = assert!(
            align_of::<$record>() == 8
                && offset_of!($record, size) == 0
                && offset_of!($record, kind) == 8
        );
    )*};
}

records! {
    CallRecord
    rocprofiler_buffer_tracing_correlation_id_retirement_record_t
    rocprofiler_buffer_tracing_kernel_dispatch_record_t
    rocprofiler_buffer_tracing_kfd_event_dropped_events_record_t
    rocprofiler_buffer_tracing_kfd_event_page_fault_record_t
    rocprofiler_buffer_tracing_kfd_event_page_migrate_record_t
    rocprofiler_buffer_tracing_kfd_event_queue_record_t
    rocprofiler_buffer_tracing_kfd_event_unmap_from_gpu_record_t
    rocprofiler_buffer_tracing_kfd_page_fault_record_t
    rocprofiler_buffer_tracing_kfd_page_migrate_record_t
    rocprofiler_buffer_tracing_kfd_queue_record_t
    rocprofiler_buffer_tracing_memory_allocation_record_t
    rocprofiler_buffer_tracing_memory_copy_record_t
    rocprofiler_buffer_tracing_runtime_initialization_record_t
    rocprofiler_buffer_tracing_scratch_memory_record_t
}

/// The records of all API domains, and of ranges, share this layout.
pub type CallRecord = rocprofiler_buffer_tracing_hip_api_record_t;

#[inline(always)]
pub fn of_call(
    kind: rocprofiler_buffer_tracing_kind_t,
    operation: rocprofiler_tracing_operation_t,
    correlation_id: rocprofiler_correlation_id_t,
    [start_timestamp, end_timestamp]: [u64; 2],
    thread_id: u64,
) -> CallRecord {
    CallRecord {
        size: size_of::<CallRecord>() as u64,
        kind,
        operation,
        correlation_id,
        start_timestamp,
        end_timestamp,
        thread_id,
    }
}

/// `rocprofiler_buffer_tracing_hip_api_ext_record_t`. A call fills only its own part of the union.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WithArguments {
    call: CallRecord,
    args: MaybeUninit<rocprofiler_hip_api_args_t>,
    retval: rocprofiler_hip_api_retval_t,
}

// SAFETY: it starts with a record, and the assertion checks the rest.
unsafe impl Record for WithArguments {}
const _: () = {
    type Abi = rocprofiler_buffer_tracing_hip_api_ext_record_t;
    assert!(size_of::<WithArguments>() == size_of::<Abi>());
    assert!(offset_of!(WithArguments, retval) == offset_of!(Abi, retval));
};

impl WithArguments {
    /// # Safety
    /// `payload` is that of the call.
    pub unsafe fn new(
        mut call: CallRecord,
        payload: *const rocprofiler_callback_tracing_hip_api_data_t,
    ) -> Self {
        call.size = size_of::<Self>() as u64;
        // SAFETY: the caller vouches for it.
        unsafe {
            Self {
                call,
                args: (&raw const (*payload).args).cast::<MaybeUninit<_>>().read(),
                retval: (*payload).retval,
            }
        }
    }
}
