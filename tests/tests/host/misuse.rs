//! Bad requests, every kind of the ABI, and structs of other sizes.

use roctap_tests::{Finished, Scenarios};

const MISUSE: Scenarios = Scenarios("misuse.c");

#[test]
fn null_pointers_stale_handles_unknown_kinds_and_wrong_phases_get_their_status() {
    MISUSE.check("statuses", &["116 refused"]);
}

#[test]
fn a_structs_size_is_honoured_whether_it_is_shorter_or_longer() {
    MISUSE.check(
        "sizes",
        &[
            "initialized with nothing",
            "initialized with long",
            "initialized with no size",
            "finalized with long",
            "finalized with no size",
        ],
    );
}

/// Each line is a kind, its operation 1 and how many it has.
#[test]
fn every_kind_has_names_and_takes_a_subscription() {
    let Finished { stdout, stderr, .. } = MISUSE.run("every_kind", &[]);
    let expected = "\
HSA_CORE_API hsa_shut_down 125
HSA_AMD_EXT_API hsa_amd_coherency_set_type 74
HSA_IMAGE_EXT_API hsa_ext_image_data_get_info 13
HSA_FINALIZE_EXT_API hsa_ext_program_destroy 6
HIP_RUNTIME_API hipArray3DCreate 477
HIP_COMPILER_API __hipPushCallConfiguration 9
MARKER_CORE_API roctxRangePushA 6
MARKER_CONTROL_API roctxProfilerResume 2
MARKER_NAME_API roctxNameHsaAgent 4
CODE_OBJECT CODE_OBJECT_LOAD 4
SCRATCH_MEMORY SCRATCH_MEMORY_ALLOC 4
KERNEL_DISPATCH KERNEL_DISPATCH_ENQUEUE 3
MEMORY_COPY MEMORY_COPY_HOST_TO_HOST 5
RCCL_API ncclAllReduce 37
OMPT 0
MEMORY_ALLOCATION MEMORY_ALLOCATION_ALLOCATE 5
RUNTIME_INITIALIZATION RUNTIME_INITIALIZATION_HSA 7
ROCDECODE_API 0
ROCJPEG_API 0
HIP_STREAM HIP_STREAM_CREATE 4
MARKER_CORE_RANGE_API roctxThreadRangeA 4
";
    let buffer_only = "\
CORRELATION_ID_RETIREMENT 0
HIP_RUNTIME_API_EXT hipArray3DCreate 477
HIP_COMPILER_API_EXT __hipPushCallConfiguration 9
ROCDECODE_API_EXT 0
KFD_EVENT_PAGE_MIGRATE ROCPROFILER_KFD_EVENT_PAGE_MIGRATE_PAGEFAULT_GPU 5
KFD_EVENT_PAGE_FAULT ROCPROFILER_KFD_EVENT_PAGE_FAULT_START_READ_FAULT 5
KFD_EVENT_QUEUE ROCPROFILER_KFD_EVENT_QUEUE_EVICT_USERPTR 8
KFD_EVENT_UNMAP_FROM_GPU ROCPROFILER_KFD_EVENT_UNMAP_FROM_GPU_MMU_NOTIFY_MIGRATE 3
KFD_EVENT_DROPPED_EVENTS 1
KFD_PAGE_MIGRATE ROCPROFILER_KFD_PAGE_MIGRATE_PAGEFAULT_GPU 4
KFD_PAGE_FAULT ROCPROFILER_KFD_PAGE_FAULT_READ_FAULT_UPDATED 4
KFD_QUEUE ROCPROFILER_KFD_QUEUE_EVICT_USERPTR 6
";
    let (callbacks, buffers) = stdout.split_at(expected.len());
    assert_eq!(callbacks, expected);
    let (shared, own): (Vec<_>, Vec<_>) =
        buffers.split_inclusive('\n').partition(|line| expected.contains(line));
    assert_eq!((shared.len(), &*own.concat()), (expected.lines().count() - 1, buffer_only));
    let notice =
        |subject| format!("roctap: {subject}, so a tool that asked for them will get none\n");
    let subjects = [
        "OpenMP calls are not intercepted",
        "rocDecode calls are not intercepted",
        "rocJPEG calls are not intercepted",
        "HIP_STREAM has callbacks but no buffer records",
    ];
    assert_eq!(stderr, subjects.map(notice).concat());
}
