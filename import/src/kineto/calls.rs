//! What the name of a HIP or CUDA function says about it.

/// What a call may do besides launching the work that has its correlation id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Other,
    /// A copy that is not named `Async`.
    Copy,
    WaitEvent,
    SyncStream,
    SyncEvent,
    SyncDevice,
    /// It waits for the device first, unless it has nothing to free.
    Free,
}

impl Role {
    pub fn of(function: &str) -> Self {
        let bare = ["hip", "cuda", "cu"].iter().find_map(|prefix| function.strip_prefix(prefix));
        // The suffixes are for versions and per-thread streams: `_v2`, `_ptsz`, `_spt`.
        match bare.unwrap_or_default().split('_').next().unwrap_or_default() {
            "StreamWaitEvent" => Self::WaitEvent,
            "StreamSynchronize" => Self::SyncStream,
            "EventSynchronize" => Self::SyncEvent,
            "DeviceSynchronize" | "CtxSynchronize" | "ThreadSynchronize" => Self::SyncDevice,
            "Free" | "FreeHost" | "HostFree" | "MemFree" | "MemFreeHost" => Self::Free,
            name if name.starts_with("Memcpy") && !name.ends_with("Async") => Self::Copy,
            _ => Self::Other,
        }
    }
}

/// Whether a copy of this name makes its caller wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holds {
    /// A kernel, a memset, or a copy between devices.
    Never,
    /// Unless the call is named `Async`.
    IfSynchronous,
    /// The host's memory is not known to be pinned, and then even an `Async` call may wait.
    Maybe,
}

impl Holds {
    /// `name` is such as `Memcpy DtoH (Device -> Pageable)`.
    pub fn of(name: &str) -> Self {
        if !name.contains("Memcpy") || name.contains("DtoD") || name.contains("PtoP") {
            Self::Never
        } else if name.contains("Pinned") {
            Self::IfSynchronous
        } else {
            Self::Maybe
        }
    }
}
