//! Holds a thread's signals back for a while.
//!
//! This goes straight to the kernel, since `pthread_sigmask` would unblock [`SAMPLING`], even in the
//! sampler's handler for it.

use libc::c_int;

use crate::guard::with_cancellation_deferred;

/// The sampler's signal. glibc keeps it for `setuid`, so no program can block it or take it over.
pub const SAMPLING: c_int = 33;

/// glibc's other own signal.
pub const CANCELLATION: c_int = 32;

/// The signal as a set.
pub const fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

/// Runs `body` with every signal blocked but glibc's own two, which stay as they are.
pub fn with_signals_blocked<R>(body: impl FnOnce() -> R) -> R {
    with_cancellation_deferred(|| with_blocked(!(bit(CANCELLATION) | bit(SAMPLING)), body))
}

/// Runs `body`, and only then lets the sampler interrupt the calling thread.
pub fn with_sampling_blocked<R>(body: impl FnOnce() -> R) -> R {
    with_blocked(bit(SAMPLING), body)
}

/// The set that the calling thread blocks.
pub fn blocked() -> u64 {
    change(libc::SIG_BLOCK, 0)
}

#[inline(never)]
fn with_blocked<R>(signals: u64, body: impl FnOnce() -> R) -> R {
    struct Restore(u64);
    impl Drop for Restore {
        fn drop(&mut self) {
            change(libc::SIG_SETMASK, self.0);
        }
    }
    // Also after a panic, which a guard further out may stop.
    let _restore = Restore(change(libc::SIG_BLOCK, signals));
    body()
}

/// Gives the set that was blocked before.
#[inline]
pub(crate) fn change(how: c_int, signals: u64) -> u64 {
    let mut before = 0u64;
    // SAFETY: both sets have the size that is given.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, &signals, &mut before, 8usize) };
    before
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocking_signals_leaves_glibcs_own_as_they_are() {
        change(libc::SIG_BLOCK, bit(33));
        let before = blocked();
        let open = !with_signals_blocked(blocked);
        assert_eq!(open, bit(32) | bit(libc::SIGKILL) | bit(libc::SIGSTOP));
        assert_eq!(blocked(), before);
    }

    #[test]
    fn holding_the_sampler_back_blocks_nothing_else() {
        change(libc::SIG_SETMASK, 0);
        assert_eq!([with_sampling_blocked(blocked), blocked()], [1 << 32, 0]);
    }
}
