//! The guard under which a function that C calls runs.

use std::panic::{self, AssertUnwindSafe};
use std::ptr;

unsafe extern "C" {
    fn pthread_setcancelstate(state: libc::c_int, previous: *mut libc::c_int) -> libc::c_int;
}

unsafe extern "C-unwind" {
    fn poll(files: *mut libc::pollfd, count: libc::nfds_t, timeout: libc::c_int) -> libc::c_int;
    fn pthread_setcanceltype(kind: libc::c_int, previous: *mut libc::c_int) -> libc::c_int;
}

/// Holds off asynchronous cancellation, whose signal cannot be blocked, until `body` has returned.
#[inline(always)]
pub(crate) fn with_cancellation_deferred<R>(body: impl FnOnce() -> R) -> R {
    const DEFERRED: libc::c_int = 0;
    let mut kind = DEFERRED;
    // SAFETY: the place is valid for writing.
    unsafe { pthread_setcanceltype(DEFERRED, &mut kind) };
    if kind != DEFERRED {
        // A signal that is on its way would act in the next system call, even with cancellation
        // disabled. glibc waits for it at a cancellation point.
        // SAFETY: with no descriptors and no timeout, this does nothing else.
        unsafe { poll(ptr::null_mut(), 0, 0) };
    }
    let result = body();
    if kind != DEFERRED {
        // SAFETY: as above.
        unsafe { pthread_setcanceltype(kind, &mut kind) };
    }
    result
}

/// Runs the body of a function that C calls. It keeps `errno`, and a panic gives `None`.
///
/// A request to cancel the thread waits for the program's own next cancellation point.
pub fn guard<R>(body: impl FnOnce() -> R) -> Option<R> {
    with_cancellation_deferred(|| guard_deferred(body))
}

#[inline(never)]
fn guard_deferred<R>(body: impl FnOnce() -> R) -> Option<R> {
    const CANCEL_DISABLE: libc::c_int = 1;
    let mut cancel_state = 0;
    // SAFETY: the address is the calling thread's `errno`, and the state is valid for writing.
    let (errno, before) = unsafe {
        pthread_setcancelstate(CANCEL_DISABLE, &mut cancel_state);
        (libc::__errno_location(), *libc::__errno_location())
    };
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    // SAFETY: as above.
    unsafe {
        *errno = before;
        pthread_setcancelstate(cancel_state, &mut cancel_state);
    }
    result.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guard_keeps_errno_and_stops_a_panic() {
        let errno = || std::io::Error::last_os_error().raw_os_error();
        assert!(std::fs::metadata("/proc/self/absent").is_err());
        assert_eq!(guard(|| std::fs::read("/").is_err()), Some(true));
        assert_eq!(errno(), Some(libc::ENOENT));
        assert_eq!(guard(|| panic!("on purpose")), None::<()>);
    }
}
