//! What each HIP function does to the order of work.

use std::mem::offset_of;

use roctap_plugin_api::args;
use roctap_plugin_api::operations::{HIP_RUNTIME, OPERATIONS, index};

#[derive(Clone, Copy)]
pub struct Role {
    pub does: Does,
    /// The offset of its stream among its arguments. With none, it uses the default stream.
    pub stream_at: Option<usize>,
    /// Whether the default stream is the thread's own.
    pub is_per_thread: bool,
}

/// A number is the offset of an argument, unless it says otherwise.
#[derive(Clone, Copy)]
pub enum Does {
    Create {
        flags_at: Option<usize>,
    },
    Submit(Blocks),
    /// A launch that records an event before it and the next argument after it.
    SubmitBetween {
        events_at: usize,
    },
    /// A launch whose first argument is a configuration that has the stream.
    SubmitConfigured,
    /// A launch on each of a list's streams, which is at this offset in an item.
    SubmitEach {
        stream_in_item: usize,
    },
    Configure,
    SubmitByPointer,
    RecordEvent,
    WaitEvent,
    SyncStream,
    SyncEvent,
    SyncDevice,
    /// Waits for the device that has the memory in its first argument.
    Free,
    PollStream,
    PollEvent,
    BeginCapture,
    EndCapture,
    LaunchGraph,
    ChangeGraph,
}

/// Whether a call waits for what it submits.
#[derive(Clone, Copy)]
pub enum Blocks {
    Never,
    Always,
    /// It depends on the memory at the two ends. `None` is a symbol or an array on the device.
    Copy {
        ends_at: [Option<usize>; 2],
        size_at: usize,
        is_async: bool,
    },
    /// It depends on the memory in the first argument.
    Fill,
}

/// By operation id.
pub fn all() -> Vec<Option<Role>> {
    use Blocks::*;
    use Does::*;
    let mut roles = vec![None; HIP_RUNTIME.count];
    let mut add = |index: usize, does, stream_at| {
        let is_per_thread = OPERATIONS[index].name.to_bytes().ends_with(b"_spt");
        roles[index - HIP_RUNTIME.first] = Some(Role { does, stream_at, is_per_thread });
    };
    macro_rules! with_stream {
        ($($does:expr => $($name:ident)*;)*) => {
            $($(add(index::$name, $does, Some(offset_of!(args::$name, stream)));)*)*
        };
    }
    macro_rules! without_stream {
        ($($does:expr => $($name:ident)*;)*) => { $($(add(index::$name, $does, None);)*)* };
    }
    let copy =
        |to, from, size_at, is_async| Submit(Copy { ends_at: [to, from], size_at, is_async });
    let linear = |is_async| copy(Some(0), Some(8), 16, is_async);
    let to_symbol = |is_async| copy(None, Some(8), 16, is_async);
    let from_symbol = |is_async| copy(Some(0), None, 16, is_async);
    let pitched = |is_async| copy(Some(0), Some(16), 32, is_async);

    with_stream! {
        Submit(Never) =>
            hipLaunchKernel hipLaunchKernel_spt hipLaunchCooperativeKernel
            hipLaunchCooperativeKernel_spt hipModuleLaunchKernel hipModuleLaunchCooperativeKernel
            hipLaunchHostFunc hipLaunchHostFunc_spt hipStreamAddCallback hipStreamAddCallback_spt
            hipMemsetAsync hipMemsetAsync_spt hipMemsetD8Async hipMemsetD16Async hipMemsetD32Async
            hipMemset2DAsync hipMemset2DAsync_spt hipMemset3DAsync hipMemset3DAsync_spt
            hipMemcpyPeerAsync hipMemcpyParam2DAsync hipMemcpy3DAsync hipMemcpy3DAsync_spt
            hipDrvMemcpy3DAsync hipMemPrefetchAsync hipStreamBatchMemOp hipStreamWaitValue32
            hipStreamWaitValue64 hipStreamWriteValue32 hipStreamWriteValue64
            hipSignalExternalSemaphoresAsync hipWaitExternalSemaphoresAsync;
        SubmitBetween { events_at: offset_of!(args::hipExtLaunchKernel, startEvent) } =>
            hipExtLaunchKernel;
        SubmitBetween { events_at: offset_of!(args::hipExtModuleLaunchKernel, startEvent) } =>
            hipExtModuleLaunchKernel hipHccModuleLaunchKernel;
        linear(true) =>
            hipMemcpyAsync hipMemcpyAsync_spt hipMemcpyDtoDAsync hipMemcpyDtoHAsync hipMemcpyHtoDAsync;
        linear(false) => hipMemcpyWithStream;
        to_symbol(true) => hipMemcpyToSymbolAsync hipMemcpyToSymbolAsync_spt;
        from_symbol(true) => hipMemcpyFromSymbolAsync hipMemcpyFromSymbolAsync_spt;
        pitched(true) => hipMemcpy2DAsync hipMemcpy2DAsync_spt;
        copy(Some(0), None, 40, true) => hipMemcpy2DFromArrayAsync hipMemcpy2DFromArrayAsync_spt;
        copy(None, Some(24), 40, true) => hipMemcpy2DToArrayAsync hipMemcpy2DToArrayAsync_spt;
        copy(Some(0), None, 24, true) => hipMemcpyAtoHAsync;
        copy(None, Some(16), 24, true) => hipMemcpyHtoAAsync;
        Configure => hipConfigureCall;
        RecordEvent => hipEventRecord hipEventRecord_spt hipEventRecordWithFlags;
        WaitEvent => hipStreamWaitEvent hipStreamWaitEvent_spt;
        SyncStream =>
            hipStreamSynchronize hipStreamSynchronize_spt hipStreamDestroy hipGraphicsUnmapResources;
        PollStream => hipStreamQuery hipStreamQuery_spt;
        LaunchGraph => hipGraphLaunch hipGraphLaunch_spt;
    }
    without_stream! {
        Create { flags_at: None } => hipStreamCreate hipExtStreamCreateWithCUMask;
        Create { flags_at: Some(8) } => hipStreamCreateWithFlags hipStreamCreateWithPriority;
        Submit(Never) => hipMemcpyPeer;
        Submit(Always) =>
            hipMemcpy3D hipMemcpy3D_spt hipMemcpyParam2D hipDrvMemcpy2DUnaligned hipDrvMemcpy3D
            hipMemcpy2DFromArray hipMemcpy2DFromArray_spt hipMemcpy2DToArray hipMemcpy2DToArray_spt
            hipMemcpyFromArray hipMemcpyFromArray_spt hipMemcpyToArray hipMemcpy2DArrayToArray
            hipMemcpyAtoA hipMemcpyAtoD hipMemcpyAtoH hipMemcpyDtoA hipMemcpyHtoA;
        Submit(Fill) =>
            hipMemset hipMemset_spt hipMemsetD8 hipMemsetD16 hipMemsetD32 hipMemset2D hipMemset2D_spt
            hipMemset3D hipMemset3D_spt;
        linear(false) => hipMemcpy hipMemcpy_spt hipMemcpyDtoD hipMemcpyDtoH hipMemcpyHtoD;
        to_symbol(false) => hipMemcpyToSymbol hipMemcpyToSymbol_spt;
        from_symbol(false) => hipMemcpyFromSymbol hipMemcpyFromSymbol_spt;
        pitched(false) => hipMemcpy2D hipMemcpy2D_spt;
        SubmitConfigured => hipLaunchKernelExC hipDrvLaunchKernelEx;
        SubmitEach { stream_in_item: 48 } =>
            hipLaunchCooperativeKernelMultiDevice hipExtLaunchMultiKernelMultiDevice;
        SubmitEach { stream_in_item: 40 } => hipModuleLaunchCooperativeKernelMultiDevice;
        SubmitByPointer => hipLaunchByPtr;
        SyncEvent => hipEventSynchronize;
        PollEvent => hipEventQuery;
        SyncDevice =>
            hipDeviceSynchronize hipCtxSynchronize hipDeviceReset hipFreeArray hipArrayDestroy
            hipFreeMipmappedArray hipMipmappedArrayDestroy;
        Free => hipFree hipHostFree hipFreeHost hipHostUnregister hipIpcCloseMemHandle;
        BeginCapture => hipStreamBeginCapture hipStreamBeginCapture_spt hipStreamBeginCaptureToGraph;
        EndCapture => hipStreamEndCapture hipStreamEndCapture_spt;
        ChangeGraph =>
            hipGraphInstantiate hipGraphInstantiateWithFlags hipGraphInstantiateWithParams
            hipGraphExecUpdate hipGraphExecKernelNodeSetParams hipGraphExecNodeSetParams
            hipGraphExecChildGraphNodeSetParams hipGraphNodeSetEnabled hipGraphExecDestroy;
    }
    roles
}
