//! Opens a perf event.

use std::ffi::{c_int, c_long};
use std::io;

use roctap_config::measure::PerfEvent;

const USER_ONLY: u64 = 1 << 5 | 1 << 6;

/// The first version of `perf_event_attr`.
#[repr(C)]
#[derive(Default)]
pub struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    period: u64,
    formats: [u64; 2],
    flags: u64,
    rest: [u64; 2],
}

impl Attributes {
    pub(super) fn counting(event: PerfEvent) -> Self {
        // A pinned event counts all the time or fails. Others take turns, and come out too low.
        const PINNED: u64 = 1 << 2;
        let flags = if event.needs_kernel { PINNED } else { PINNED | USER_ONLY };
        Self { kind: event.kind, config: event.config, flags, ..Self::default() }
    }

    /// An event that fires after each period of a thread's CPU time, if that finds it in user code.
    pub fn task_clock(period_ns: u64, flags: u64) -> Self {
        Self { kind: 1, config: 1, period: period_ns, flags: flags | USER_ONLY, ..Self::default() }
    }

    /// Gives a descriptor, or the `errno`. Thread 0 is the caller.
    pub fn open(mut self, thread: u32) -> Result<c_long, c_int> {
        const CLOSE_ON_EXEC: c_long = 1 << 3;
        self.size = size_of::<Self>() as u32;
        let (thread, any_cpu, no_group): (c_long, c_long, c_long) = (thread.into(), -1, -1);
        let call = libc::SYS_perf_event_open;
        // SAFETY: the attributes give their own size, and the kernel may correct it.
        match unsafe {
            libc::syscall(call, &raw mut self, thread, any_cpu, no_group, CLOSE_ON_EXEC)
        } {
            ..0 => Err(io::Error::last_os_error().raw_os_error().unwrap_or(0)),
            descriptor => Ok(descriptor),
        }
    }
}
