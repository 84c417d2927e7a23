//! A thread's CPU clock, and a timer on it.
//!
//! The kernel looks at such a timer only at its scheduler's tick. Since Linux 5.10 it sends the signal
//! as the thread returns to user code, so a system call is not interrupted, and is what the handler
//! finds the thread just back from.

use std::ffi::{CStr, c_int};
use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use libc::{syscall, timespec};

use crate::signal;

static SPARES_SYSTEM_CALLS: AtomicBool = AtomicBool::new(false);
static LIVE: AtomicU64 = AtomicU64::new(0);
static MAX_LIVE: AtomicU64 = AtomicU64::new(0);

/// Gives the number of signals that the user may have queued. Each timer takes one.
pub fn prepare() -> u64 {
    // SAFETY: both structs are plain data and valid for writing, and the release is a C string.
    let (limit, version) = unsafe {
        let (mut limit, mut system) = (mem::zeroed(), mem::zeroed::<libc::utsname>());
        libc::getrlimit(libc::RLIMIT_SIGPENDING, &mut limit);
        libc::uname(&mut system);
        let release = CStr::from_ptr(system.release.as_ptr()).to_string_lossy();
        let numbers = release.split(['.', '-']).take(2).map(|it| it.parse().unwrap_or(0));
        (limit.rlim_cur, numbers.collect::<Vec<u32>>())
    };
    SPARES_SYSTEM_CALLS.store(version[..] >= [5, 10][..], Relaxed);
    MAX_LIVE.store(limit / 4, Relaxed);
    limit
}

pub fn spares_system_calls() -> bool {
    SPARES_SYSTEM_CALLS.load(Relaxed)
}

/// The time between the scheduler's ticks.
pub fn tick_ns() -> u64 {
    let mut tick = to_timespec(0);
    // SAFETY: `tick` is valid for writing.
    unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC_COARSE, &mut tick) };
    tick.tv_nsec as u64
}

pub fn after_fork() {
    LIVE.store(0, Relaxed);
}

fn clock_of(thread: u32) -> libc::clockid_t {
    const THREAD_RUN_TIME: u32 = 6;
    (!thread << 3 | THREAD_RUN_TIME) as _
}

/// The CPU time of a thread of this process, or with 0 the caller's. `None` once it has gone.
#[inline]
pub fn cpu_ns(thread: u32) -> Option<u64> {
    let mut time = timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    let status = unsafe { syscall(libc::SYS_clock_gettime, clock_of(thread), &raw mut time) };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

pub fn to_timespec(ns: u64) -> timespec {
    timespec { tv_sec: (ns / 1_000_000_000) as _, tv_nsec: (ns % 1_000_000_000) as _ }
}

pub struct Timer(c_int);

impl Timer {
    pub fn start(thread: u32, first_ns: u64, period_ns: u64) -> Option<Self> {
        (LIVE.load(Relaxed) < MAX_LIVE.load(Relaxed)).then_some(())?;
        let times = libc::itimerspec {
            it_interval: to_timespec(period_ns),
            it_value: to_timespec(first_ns.max(1)),
        };
        // SAFETY: the event is plain data, and each pointer is valid for the call.
        unsafe {
            let (mut event, mut id) = (mem::zeroed::<libc::sigevent>(), 0);
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, signal::NUMBER);
            event.sigev_notify_thread_id = thread as _;
            (syscall(libc::SYS_timer_create, clock_of(thread), &event, &raw mut id) == 0)
                .then_some(())?;
            LIVE.fetch_add(1, Relaxed);
            let timer = Self(id);
            (syscall(libc::SYS_timer_settime, id, 0, &times, 0_u64) == 0).then_some(timer)
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: takes no pointer.
        unsafe { syscall(libc::SYS_timer_delete, self.0) };
        LIVE.fetch_sub(1, Relaxed);
    }
}
