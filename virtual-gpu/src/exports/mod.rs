//! The symbols that this library exports, all but one of which hide another library's.
//!
//! It is preloaded into every child of the traced command, shells included. A call that does not
//! concern the driver therefore goes to the next definition with its arguments and `errno` as they
//! were, without allocating or locking, and even before constructors have run.

mod inject;
mod libc;
mod libdrm;
mod next;

use std::panic::{self, AssertUnwindSafe};

use crate::kfd::Errno;

fn set_errno(value: Errno) {
    // SAFETY: the location is this thread's own.
    unsafe { *::libc::__errno_location() = value };
}

fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: the location is this thread's own.
    let saved = unsafe { *::libc::__errno_location() };
    let result = work();
    set_errno(saved);
    result
}

/// Runs the device's code for a C caller: `errno` is kept, and a panic becomes `EIO`.
fn guarded<T>(work: impl FnOnce() -> Result<T, Errno>) -> Result<T, Errno> {
    keeping_errno(|| panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(::libc::EIO)))
}

/// Reports an error as libc does, with `errno` and a special value.
fn failure<T>(errno: Errno, value: T) -> T {
    set_errno(errno);
    value
}
