//! What a call can mean for the order of work, going by its name and its arguments.

use crate::json::integer;
use crate::rocprof::run::Stamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Not one of HIP's. Work carries the id of the innermost traced call, which may be this one.
    Carrier,
    /// Any other of HIP's calls. It is a launch if work carries its id.
    Launch,
    LaunchGraph,
    /// An asynchronous copy or a memset. HIP makes some of them block.
    Transfer,
    /// A blocking copy on the default stream.
    Copy,
    /// A blocking copy on a stream of the caller's choice.
    CopyWithStream,
    RecordEvent,
    WaitEvent,
    SyncStream,
    SyncEvent,
    SyncDevice,
    /// One that succeeds shows that the work is done, as a synchronization does.
    QueryStream,
    QueryEvent,
    /// It waits for the device, unless it has nothing to free.
    Free,
    CreateStream,
    DestroyStream,
    BeginCapture,
    EndCapture,
}

impl Role {
    /// `None` for the many calls that neither launch nor wait.
    pub fn of(function: &[u8]) -> Option<Self> {
        let name = str::from_utf8(function).ok()?;
        let name = name.strip_suffix("_spt").unwrap_or(name);
        let starts = |prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it));
        let is_copy = starts(&["hipMemcpy", "hipDrvMemcpy"]);
        Some(match name {
            "hipGraphLaunch" => Self::LaunchGraph,
            "hipMemcpyWithStream" => Self::CopyWithStream,
            "hipEventRecord" | "hipEventRecordWithFlags" => Self::RecordEvent,
            "hipStreamWaitEvent" => Self::WaitEvent,
            "hipStreamSynchronize" => Self::SyncStream,
            "hipEventSynchronize" => Self::SyncEvent,
            "hipDeviceSynchronize" | "hipCtxSynchronize" => Self::SyncDevice,
            "hipStreamQuery" => Self::QueryStream,
            "hipEventQuery" => Self::QueryEvent,
            "hipFree" | "hipHostFree" | "hipFreeHost" | "hipFreeArray" => Self::Free,
            "hipStreamDestroy" => Self::DestroyStream,
            "hipStreamEndCapture" => Self::EndCapture,
            _ if starts(&["hipStreamCreate", "hipExtStreamCreate"]) => Self::CreateStream,
            _ if starts(&["hipStreamBeginCapture"]) => Self::BeginCapture,
            _ if is_copy && !name.ends_with("Async") => Self::Copy,
            _ if is_copy || starts(&["hipMemset"]) => Self::Transfer,
            _ if starts(&["__hip", "hipGet", "hipPeek", "hipSetDevice", "hipOccupancy"]) => None?,
            _ if starts(&["hip"]) => Self::Launch,
            _ if name.contains("_load_") || name.contains("_get_") => None?,
            _ => Self::Carrier,
        })
    }
}

/// The few arguments that dependencies come from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arguments {
    /// The program's handle. Work has rocprofv3's id in its place.
    pub stream: Option<u64>,
    /// An event or an executable graph, or 0.
    pub object: u64,
    /// Whether `flags` has the bit that makes a new stream a non-blocking one.
    pub is_non_blocking: bool,
    /// Whether the call returned `hipSuccess`.
    pub succeeded: Option<bool>,
}

impl Arguments {
    /// Those that [`Self::set`] has a use for.
    pub const NAMES: [&str; 5] = ["stream", "event", "stopEvent", "graphExec", "flags"];

    /// `value` is as a C++ stream prints it.
    pub fn set(&mut self, name: &[u8], value: &[u8]) {
        let number =
            || if matches!(value, b"(null)" | b"(nil)") { Some(0) } else { integer(value) };
        match name {
            b"stream" => self.stream = number(),
            b"event" | b"stopEvent" | b"graphExec" => self.object = number().unwrap_or(0),
            b"flags" => self.is_non_blocking = number().is_some_and(|flags: u64| flags & 1 != 0),
            _ => {}
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub role: Role,
    pub stamp: Stamp,
    pub arguments: Arguments,
}

/// `hipStreamPerThread`.
pub const PER_THREAD: u64 = 2;

impl Call {
    pub fn new(role: Role, function: &[u8], stamp: Stamp, mut arguments: Arguments) -> Self {
        let is_default = arguments.stream == Some(0) || role == Role::Copy;
        if is_default && function.ends_with(b"_spt") {
            arguments.stream = Some(PER_THREAD);
        }
        Self { role, stamp, arguments }
    }
}

/// A kernel or a copy.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub correlation_id: u64,
    pub begin_ns: u64,
    pub end_ns: u64,
    pub agent_id: u64,
    /// rocprofv3 counts streams from 1 as they are made. 0 is the null stream, or none at all.
    pub stream_id: u64,
}

impl Work {
    pub fn new(stamp: Stamp, agent_id: u64, stream_id: Option<u64>) -> Self {
        let Stamp { correlation_id, begin_ns, end_ns, .. } = stamp;
        Self { correlation_id, begin_ns, end_ns, agent_id, stream_id: stream_id.unwrap_or(0) }
    }
}
