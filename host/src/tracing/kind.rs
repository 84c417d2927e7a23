//! The kinds of event other than API calls. Each is one topic, whatever its operations.

use std::ffi::CStr;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::mpi::ROCTAP_CALLBACK_TRACING_MPI_EVENT;
use roctap_plugin_api::operations;
use roctap_support::c_name;

use super::listeners::{self, Listeners};

/// What an event's kind is called in requests for external ids and in callbacks, or zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Labels {
    pub request: rocprofiler_external_correlation_id_request_kind_t,
    pub callback: rocprofiler_callback_tracing_kind_t,
}

macro_rules! kinds {
    ($($kind:ident($callback:expr, $buffer:expr, $request:expr) $prefix:literal: $($operation:ident)*;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Kind { $($kind),* }

        impl Kind {
            pub const ALL: [Self; [$(Self::$kind),*].len()] = [$(Self::$kind),*];

            pub fn labels(self) -> Labels {
                match self {
                    $(Self::$kind => Labels { callback: $callback, request: $request },)*
                }
            }

            /// Zero if buffers have no such kind.
            pub fn buffer_kind(self) -> rocprofiler_buffer_tracing_kind_t {
                match self {
                    $(Self::$kind => $buffer,)*
                }
            }

            /// By operation id.
            pub fn operation_names(self) -> &'static [&'static CStr] {
                match self {
                    $(Self::$kind => const { &[$(c_name!($prefix $operation)),*] },)*
                }
            }
        }
    };
}

kinds! {
    CodeObjects(ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, 0, 0)
        "CODE_OBJECT_": NONE LOAD DEVICE_KERNEL_SYMBOL_REGISTER HOST_KERNEL_SYMBOL_REGISTER;
    Kernels(
        ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH,
        ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH,
        ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_KERNEL_DISPATCH
    ) "KERNEL_DISPATCH_": NONE ENQUEUE COMPLETE;
    Copies(
        ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY,
        ROCPROFILER_BUFFER_TRACING_MEMORY_COPY,
        ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_MEMORY_COPY
    ) "MEMORY_COPY_": NONE HOST_TO_HOST HOST_TO_DEVICE DEVICE_TO_HOST DEVICE_TO_DEVICE;
    Allocations(
        ROCPROFILER_CALLBACK_TRACING_MEMORY_ALLOCATION,
        ROCPROFILER_BUFFER_TRACING_MEMORY_ALLOCATION,
        ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_MEMORY_ALLOCATION
    ) "MEMORY_ALLOCATION_": NONE ALLOCATE VMEM_ALLOCATE FREE VMEM_FREE;
    Scratch(
        ROCPROFILER_CALLBACK_TRACING_SCRATCH_MEMORY,
        ROCPROFILER_BUFFER_TRACING_SCRATCH_MEMORY,
        ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_SCRATCH_MEMORY
    ) "SCRATCH_MEMORY_": NONE ALLOC FREE ASYNC_RECLAIM;
    Ranges(
        ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_RANGE_API,
        ROCPROFILER_BUFFER_TRACING_MARKER_CORE_RANGE_API,
        ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_MARKER_CORE_RANGE_API
    ) "roctx": MarkA ThreadRangeA ProcessRangeA GetThreadId;
    Streams(ROCPROFILER_CALLBACK_TRACING_HIP_STREAM, ROCPROFILER_BUFFER_TRACING_HIP_STREAM, 0)
        "HIP_STREAM_": NONE CREATE DESTROY SET;
    Runtimes(
        ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION,
        ROCPROFILER_BUFFER_TRACING_RUNTIME_INITIALIZATION,
        0
    ) "RUNTIME_INITIALIZATION_": NONE HSA HIP MARKER RCCL ROCDECODE ROCJPEG;
    Mpi(ROCTAP_CALLBACK_TRACING_MPI_EVENT, 0, 0)
        "MPI_EVENT_": NONE START COMMUNICATOR SEND RECEIVE COLLECTIVE COMPLETE;
    Retirements(0, ROCPROFILER_BUFFER_TRACING_CORRELATION_ID_RETIREMENT, 0) "": ;

    MigrationEvents(0, ROCPROFILER_BUFFER_TRACING_KFD_EVENT_PAGE_MIGRATE, 0)
        "ROCPROFILER_KFD_EVENT_PAGE_MIGRATE_": PREFETCH PAGEFAULT_GPU PAGEFAULT_CPU TTM_EVICTION END;
    FaultEvents(0, ROCPROFILER_BUFFER_TRACING_KFD_EVENT_PAGE_FAULT, 0)
        "ROCPROFILER_KFD_EVENT_PAGE_FAULT_":
        START START_READ_FAULT START_WRITE_FAULT END_PAGE_MIGRATED END_PAGE_UPDATED;
    QueueEvents(0, ROCPROFILER_BUFFER_TRACING_KFD_EVENT_QUEUE, 0)
        "ROCPROFILER_KFD_EVENT_QUEUE_": EVICT_SVM EVICT_USERPTR EVICT_TTM EVICT_SUSPEND
        EVICT_CRIU_CHECKPOINT EVICT_CRIU_RESTORE RESTORE_RESCHEDULED RESTORE;
    UnmapEvents(0, ROCPROFILER_BUFFER_TRACING_KFD_EVENT_UNMAP_FROM_GPU, 0)
        "ROCPROFILER_KFD_EVENT_UNMAP_FROM_GPU_": MMU_NOTIFY MMU_NOTIFY_MIGRATE UNMAP_FROM_CPU;
    DroppedEvents(0, ROCPROFILER_BUFFER_TRACING_KFD_EVENT_DROPPED_EVENTS, 0)
        "ROCPROFILER_KFD_EVENT_": DROPPED_EVENTS;
    Migrations(0, ROCPROFILER_BUFFER_TRACING_KFD_PAGE_MIGRATE, 0)
        "ROCPROFILER_KFD_PAGE_MIGRATE_": PREFETCH PAGEFAULT_GPU PAGEFAULT_CPU TTM_EVICTION;
    Faults(0, ROCPROFILER_BUFFER_TRACING_KFD_PAGE_FAULT, 0)
        "ROCPROFILER_KFD_PAGE_FAULT_":
        READ_FAULT_MIGRATED READ_FAULT_UPDATED WRITE_FAULT_MIGRATED WRITE_FAULT_UPDATED;
    Evictions(0, ROCPROFILER_BUFFER_TRACING_KFD_QUEUE, 0)
        "ROCPROFILER_KFD_QUEUE_": EVICT_SVM EVICT_USERPTR EVICT_TTM EVICT_SUSPEND
        EVICT_CRIU_CHECKPOINT EVICT_CRIU_RESTORE;
}

impl Kind {
    /// These follow the topics of the API operations, which are numbered by their index.
    pub const fn topic(self) -> usize {
        operations::COUNT + self as usize
    }

    /// `None` if nobody listens.
    pub fn listeners(self) -> Option<&'static Listeners> {
        listeners::CURRENT[self.topic()].get()
    }
}
