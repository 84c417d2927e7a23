//! The machine's side of the lock-free containers. Their tests put `loom`'s in its place.
//!
//! The two fences together act as a full fence on both threads. The light one is free, because the
//! heavy one has the kernel interrupt every running thread of the process.

use std::ffi::c_int;
pub use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};
use std::time::Duration;

use super::Published;

const MEMBARRIER_PRIVATE_EXPEDITED: c_int = 1 << 3;
const MEMBARRIER_REGISTER_PRIVATE_EXPEDITED: c_int = 1 << 4;

impl<T> Published<T> {
    pub const fn none() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }
}

fn membarrier(command: c_int) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Prepares [`heavy_fence`]. This is free while the process has one thread.
pub fn prepare_fences() {
    membarrier(MEMBARRIER_REGISTER_PRIVATE_EXPEDITED);
}

#[inline(always)]
pub fn light_fence() {
    compiler_fence(SeqCst);
}

pub fn heavy_fence() {
    if !membarrier(MEMBARRIER_PRIVATE_EXPEDITED) {
        // Far longer than a store takes to reach the other processors.
        std::thread::sleep(Duration::from_millis(1));
    }
}
