//! What roctap's injected libraries need to live in another program's process unnoticed.
//!
//! Each library links its own copy. Nothing here is part of a public interface.

pub mod arena;
pub mod clock;
mod fallback;
pub mod helper;
pub mod launch;
pub mod link_map;
pub mod names;
pub mod private;
pub mod stack;
mod stderr;
pub mod text;
mod thread_word;
pub mod trie;
pub mod valgrind;
mod worker;

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::time::{Duration, Instant};
use std::{ptr, thread};

pub use fallback::MallocWithReserve;
pub use stderr::{without_signal, write_line, write_text};
pub use worker::{Job, Moment, Worker, observe_threads};

/// How many plugins the host lets listen to the program, and so how many words the preload keeps
/// for each thread.
pub const MAX_PROGRAM_LISTENERS: usize = 8;

unsafe extern "C" {
    fn pthread_setcancelstate(state: libc::c_int, previous: *mut libc::c_int) -> libc::c_int;
}

unsafe extern "C-unwind" {
    fn poll(files: *mut libc::pollfd, count: libc::nfds_t, timeout: libc::c_int) -> libc::c_int;
    fn pthread_setcanceltype(kind: libc::c_int, previous: *mut libc::c_int) -> libc::c_int;
}

/// Holds off asynchronous cancellation, whose signal cannot be blocked, until `body` has returned.
#[inline(always)]
fn with_cancellation_deferred<R>(body: impl FnOnce() -> R) -> R {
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

/// Runs `body` with every signal blocked but glibc's own two, which stay as they are.
pub fn with_signals_blocked<R>(body: impl FnOnce() -> R) -> R {
    const GLIBCS: u64 = 1 << (32 - 1) | 1 << (33 - 1);
    with_cancellation_deferred(|| block_signals(!GLIBCS, body))
}

/// Runs `body` with more signals blocked: bit 0 stands for signal 1. `pthread_sigmask` would unblock
/// signal 33, even in the sampler's handler for it.
#[inline(never)]
pub fn block_signals<R>(signals: u64, body: impl FnOnce() -> R) -> R {
    let change = |how: libc::c_int, mask: u64| {
        let mut before = 0u64;
        // SAFETY: both sets have the size that is given.
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, &mask, &mut before, 8usize) };
        before
    };
    struct Restore<F: Fn()>(F);
    impl<F: Fn()> Drop for Restore<F> {
        fn drop(&mut self) {
            self.0();
        }
    }
    let before = change(libc::SIG_BLOCK, signals);
    // Also after a panic, which a guard further out may stop.
    let _restore = Restore(|| _ = change(libc::SIG_SETMASK, before));
    body()
}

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

/// The kernel's id of the calling thread.
pub fn thread_id() -> u32 {
    // SAFETY: `gettid` takes no argument and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// The rank that a launcher gave this process.
pub fn rank() -> Option<u32> {
    launch::Launch::current().map(|launch| launch.rank)
}

/// Words that the kernel clears in the child of any kind of `fork`, once [`Self::watch`] has run.
/// As a static it must start as zeros, since only memory that no file backs is cleared.
#[repr(align(4096))]
pub struct ClearedByFork<T>(pub T);

impl<T> ClearedByFork<T> {
    /// Kernels before 4.14 refuse, and then a child has its parent's words.
    ///
    /// # Safety
    /// Zeros are a valid `T`, and it can change through a shared reference.
    pub unsafe fn watch(&'static self) {
        let pages = ptr::from_ref(self).cast_mut().cast();
        // SAFETY: the pages hold nothing else.
        unsafe { libc::madvise(pages, size_of::<Self>(), libc::MADV_WIPEONFORK) };
    }
}

/// `CLOCK_BOOTTIME` and its like, in nanoseconds.
pub fn clock_ns(clock: libc::clockid_t) -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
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

    #[test]
    fn blocking_signals_leaves_glibcs_own_as_they_are() {
        let block = |mask: u64| {
            let mut before = 0u64;
            // SAFETY: both sets have the size that is given.
            unsafe {
                libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_BLOCK, &mask, &mut before, 8usize)
            };
            before
        };
        let bit = |signal: libc::c_int| 1u64 << (signal - 1);
        block(bit(33));
        let before = block(0);
        let open = !with_signals_blocked(|| block(0));
        assert_eq!(open, bit(32) | bit(libc::SIGKILL) | bit(libc::SIGSTOP));
        assert_eq!(block(0), before);
    }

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

    /// It is not in the trie's file, which `loom` compiles too.
    #[test]
    fn values_with_one_hash_stay_apart() {
        static TRIE: trie::Trie<u32> = trie::Trie::new();
        let add = |value| TRIE.find_or_add(7, |&it| it == value, || Some(value)).unwrap();
        for first in (0..100).map(add).collect::<Vec<_>>() {
            assert!(ptr::eq(first, add(*first)));
        }
        assert_eq!(TRIE.find(7, |&it| it == 99), Some(&99));
        assert_eq!(TRIE.find(7, |&it| it == 100), None);
        assert_eq!(TRIE.find(8, |_| true), None);
    }
}
