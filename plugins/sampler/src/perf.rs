//! A perf event that signals a thread after each period of its CPU time, if it is in user code then.
//!
//! So the signal never finds a system call under way. The event is kept alive by a mapping and not a
//! descriptor: the program cannot close it, and neither a child nor a new image inherits it.

use std::ffi::{c_int, c_long};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicUsize};

use libc::syscall;
use roctap_plugin_common::meter::{self, Attributes};

use crate::signal;

/// Each takes one of the process's mappings, of which there are 65,530 as a rule.
const MAX_EVENTS: usize = 4096;

static LIVE: AtomicUsize = AtomicUsize::new(0);

/// Why no event is opened any more, or zero.
static ERROR: AtomicI32 = AtomicI32::new(0);

pub fn error() -> c_int {
    ERROR.load(Relaxed)
}

pub fn give_up(errno: c_int) {
    ERROR.store(errno, Relaxed);
}

/// Finds out whether the kernel allows such events.
pub fn check() {
    match open(0, u64::from(u32::MAX)) {
        Ok(descriptor) => close(descriptor),
        Err(libc::EMFILE | libc::ENFILE) => {}
        Err(errno) => give_up(errno),
    }
}

pub fn after_fork() {
    LIVE.store(0, Relaxed);
}

/// The address of the mapping.
pub struct Event(usize);

impl Event {
    /// With `is_once` it fires only once.
    pub fn start(thread: u32, period_ns: u64, is_once: bool) -> Option<Self> {
        const F_SETSIG: c_int = 10;
        const F_SETOWN_EX: c_int = 15;
        const F_OWNER_TID: u32 = 0;
        const ENABLE: c_long = 0x2400;
        const ENABLE_FOR: c_long = 0x2402;
        (error() == 0 && LIVE.load(Relaxed) < MAX_EVENTS).then_some(())?;
        let descriptor = move_up(open(thread, period_ns).ok()?)?;
        let (request, shots) = if is_once { (ENABLE_FOR, 1_u64) } else { (ENABLE, 0) };
        // SAFETY: the descriptor is ours, each request has its argument, and the mapping is new.
        let event = unsafe {
            let control = |request: c_int, with: usize| {
                syscall(libc::SYS_fcntl, descriptor, request, with) == 0
            };
            let (access, flags) = (libc::PROT_READ as c_long, libc::MAP_SHARED as c_long);
            let page = syscall(libc::SYS_mmap, 0_u64, 4096_u64, access, flags, descriptor, 0_u64);
            let owner = [F_OWNER_TID, thread];
            (page != -1).then(|| Self::adopt(page as usize)).filter(|_| {
                control(F_SETOWN_EX, owner.as_ptr().expose_provenance())
                    && control(F_SETSIG, signal::NUMBER as usize)
                    && control(libc::F_SETFL, libc::O_ASYNC as usize)
                    && syscall(libc::SYS_ioctl, descriptor, request, shots) == 0
            })
        };
        close(descriptor);
        event
    }

    fn adopt(page: usize) -> Self {
        LIVE.fetch_add(1, Relaxed);
        Self(page)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the page is this event's own, and nothing reads it.
        unsafe { syscall(libc::SYS_munmap, self.0, 4096_u64) };
        LIVE.fetch_sub(1, Relaxed);
    }
}

fn open(thread: u32, period_ns: u64) -> Result<c_long, c_int> {
    const DISABLED: u64 = 1;
    /// For a descriptor that a `fork` copies in its short life. Kernels before 5.13 refuse this.
    const REMOVE_ON_EXEC: u64 = 1 << 36;
    let attempt = |flags| Attributes::task_clock(period_ns, DISABLED | flags).open(thread);
    attempt(REMOVE_ON_EXEC).or_else(|_| attempt(0))
}

/// Another thread may `dup2` onto a low number at any moment, and then owns it.
fn move_up(low: c_long) -> Option<c_long> {
    // SAFETY: the command takes a number.
    let high = unsafe { syscall(libc::SYS_fcntl, low, libc::F_DUPFD_CLOEXEC, 512_u64) };
    let is_ours = meter::event_id(low as c_int).is_some();
    match (is_ours, high) {
        (true, ..0) => return Some(low),
        (true, _) => close(low),
        (false, _) => close(high),
    }
    is_ours.then_some(high)
}

fn close(descriptor: c_long) {
    // SAFETY: the descriptor is the caller's.
    unsafe { syscall(libc::SYS_close, descriptor) };
}
