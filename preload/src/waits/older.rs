//! The waits on a chosen clock, which glibc has had only since 2.30 and 2.31.
//!
//! A program that probes for them finds ours on any glibc, so they must work. They become the older
//! timed waits, which a step of the system's time can lengthen or shorten.

use std::ffi::c_int;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use libc::{CLOCK_MONOTONIC, CLOCK_REALTIME, timespec};
use roctap_support::clock_ns;

use super::calls::Dialect;
use super::exports::{Deadline, Hook};

const SECOND_NS: i64 = 1_000_000_000;

/// The word of a `pthread_cond_t`, since glibc 2.25, and the bit in it that tells its clock.
const CONDITION_FLAGS: usize = 9;
const IS_MONOTONIC: u32 = 2;

/// Makes the call of `hook` with `timed`, which has the same arguments but for the clock.
///
/// # Safety
/// The arguments are the program's own.
pub unsafe fn wait(
    hook: &Hook,
    timed: &Hook,
    is_condition: bool,
    mut arguments: [usize; 4],
) -> c_int {
    let at = if let Deadline::Clocked = hook.deadline { 1 } else { 2 };
    let (clock, time) = (arguments[at] as c_int, arguments[at + 1] as *const timespec);
    if ![CLOCK_REALTIME, CLOCK_MONOTONIC].contains(&clock) {
        return failure(hook, libc::EINVAL);
    }
    // SAFETY: the real call would read the same.
    let (time, flags) = unsafe {
        let flags = || (*(arguments[0] as *const AtomicU32).add(CONDITION_FLAGS)).load(Relaxed);
        (time.as_ref(), if is_condition { flags() } else { 0 })
    };
    let wanted = if flags & IS_MONOTONIC == 0 { CLOCK_REALTIME } else { CLOCK_MONOTONIC };
    let ahead_ns = if clock == wanted { 0 } else { clock_ns(wanted).wrapping_sub(clock_ns(clock)) };
    let moved = time.map(|&time| later(time, ahead_ns as i64));
    arguments[at] = moved.as_ref().map_or(0, |time| std::ptr::from_ref(time) as usize);
    timed.open();
    // SAFETY: they are now what the older function takes.
    unsafe { timed.proceed(arguments) }
}

/// A time that is invalid stays so, for glibc to refuse.
fn later(time: timespec, by_ns: i64) -> timespec {
    if !(0..SECOND_NS).contains(&time.tv_nsec) {
        return time;
    }
    let ns = time.tv_nsec + by_ns;
    let tv_sec = time.tv_sec.saturating_add(ns.div_euclid(SECOND_NS)).max(0);
    timespec { tv_sec, tv_nsec: ns.rem_euclid(SECOND_NS) }
}

/// What the function of `hook` returns for this error.
pub fn failure(hook: &Hook, error: c_int) -> c_int {
    let Dialect::Errno = hook.dialect else { return error };
    // SAFETY: the address is the calling thread's `errno`.
    unsafe { *libc::__errno_location() = error };
    -1
}
