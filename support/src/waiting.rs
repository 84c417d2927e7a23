//! Waits for another thread.

use std::sync::atomic::AtomicU32;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use crate::guard;

/// Polls until `done`, and gives up after `limit`.
///
/// Every wait for another thread goes through here. That thread may in turn be waiting for the
/// caller, inside tool code or the dynamic loader, and a limit turns the deadlock into a delay.
pub fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    if done() {
        return true;
    }
    let (mut waited, mut last) = (Duration::ZERO, Instant::now());
    let poll = || loop {
        // A long step is most likely the whole process being suspended, which is nobody's delay.
        waited += std::mem::replace(&mut last, Instant::now()).elapsed().min(limit / 4);
        match waited {
            waited if waited >= limit => return false,
            waited if waited < Duration::from_micros(100) => thread::yield_now(),
            waited => thread::sleep((waited / 8).min(Duration::from_millis(2))),
        }
        if done() {
            return true;
        }
    };
    guard(poll) == Some(true)
}

/// Waits on a word of this process, or wakes those that do.
pub fn futex(word: &AtomicU32, operation: libc::c_int, value: u32, limit: Option<libc::timespec>) {
    let operation = operation | libc::FUTEX_PRIVATE_FLAG;
    let limit = limit.as_ref().map_or(ptr::null(), ptr::from_ref);
    // SAFETY: the word and the limit outlive the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, limit) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_ends_either_way() {
        let mut polls = 0;
        assert!(wait_until(Duration::from_secs(600), || {
            polls += 1;
            polls == 5
        }));
        assert_eq!(polls, 5);
        assert!(!wait_until(Duration::from_millis(1), || false));
    }

    #[test]
    fn one_long_stop_does_not_use_up_a_wait() {
        let (limit, mut polls) = (Duration::from_millis(100), 0);
        assert!(wait_until(limit, || {
            polls += 1;
            thread::sleep(if polls == 2 { 2 * limit } else { Duration::ZERO });
            polls == 3
        }));
    }
}
