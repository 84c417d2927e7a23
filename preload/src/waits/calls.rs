//! What each function that waits or wakes does while anyone listens.
//!
//! A call that may block is first tried in a way that does not, so that only a real wait is reported.

use std::ffi::c_int;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use roctap_plugin_api::dependencies::*;

use super::exports::{Deadline, Hook};
use super::waiters::{Condition, Lock, counted};
use super::{Wait, post};

/// How a function gives its result.
#[derive(Clone, Copy)]
pub enum Dialect {
    Posix,
    C11,
    Errno,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Done,
    WouldBlock,
    GaveUp,
    Failed,
}

/// The program's call. Only an export makes one, so its arguments suit its hook.
#[derive(Clone, Copy)]
struct Call<'a> {
    arguments: [usize; 4],
    caller: usize,
    hook: &'a Hook,
}

macro_rules! targets {
    ($($name:ident => $body:expr;)*) => {$(
        pub unsafe extern "C-unwind" fn $name(
            a: usize, b: usize, c: usize, d: usize, caller: usize, hook: &Hook,
        ) -> c_int {
            let body: fn(Call) -> c_int = $body;
            body(Call { arguments: [a, b, c, d], caller, hook })
        }
    )*};
}

targets! {
    lock_mutex => |call| call.lock_mutex();
    lock => |call| call.lock();
    unlock => |call| call.unlock();
    sleep => |call| call.sleep();
    signal => |call| call.wake(ROCTAP_ON_CONDITION, 1);
    broadcast => |call| call.wake(ROCTAP_ON_BROADCAST, u32::MAX);
    take => |call| call.take();
    give => |call| call.wake(ROCTAP_ON_SEMAPHORE, 0);
    arrive => |call| call.block(ROCTAP_ON_BARRIER, None);
    join => |call| call.block(ROCTAP_ON_THREAD_END, None);
}

fn errno() -> *mut c_int {
    // SAFETY: takes no argument.
    unsafe { libc::__errno_location() }
}

impl Call<'_> {
    #[inline(always)]
    fn object(self) -> usize {
        self.arguments[0]
    }

    #[inline(always)]
    fn proceed(self) -> c_int {
        // SAFETY: the arguments are the program's own.
        unsafe { self.hook.proceed(self.arguments) }
    }

    #[inline(always)]
    fn outcome(self, result: c_int) -> Outcome {
        const THRD_BUSY: c_int = 1;
        const THRD_TIMEDOUT: c_int = 4;
        match (self.hook.dialect, result) {
            (_, 0) => Outcome::Done,
            (Dialect::Posix, libc::EOWNERDEAD | libc::PTHREAD_BARRIER_SERIAL_THREAD) => {
                Outcome::Done
            }
            (Dialect::Posix, libc::EBUSY) | (Dialect::C11, THRD_BUSY) => Outcome::WouldBlock,
            (Dialect::Posix, libc::ETIMEDOUT) | (Dialect::C11, THRD_TIMEDOUT) => Outcome::GaveUp,
            // SAFETY: the address is the calling thread's `errno`.
            (Dialect::Errno, _) => match unsafe { *errno() } {
                libc::EAGAIN => Outcome::WouldBlock,
                libc::ETIMEDOUT | libc::EINTR => Outcome::GaveUp,
                _ => Outcome::Failed,
            },
            _ => Outcome::Failed,
        }
    }

    /// `Failed` leaves it to the real call, which may refuse a deadline that an attempt never sees.
    #[inline(always)]
    fn attempt(self) -> Outcome {
        let is_time = |time: usize| {
            // SAFETY: the real call would read it too.
            unsafe { (time as *const libc::timespec).as_ref() }
                .is_some_and(|time| (0..1_000_000_000).contains(&time.tv_nsec))
        };
        let [object, second, third, _] = self.arguments;
        let is_valid = match self.hook.deadline {
            Deadline::Never => true,
            Deadline::Timed => is_time(second),
            Deadline::Clocked => {
                matches!(second as c_int, libc::CLOCK_REALTIME | libc::CLOCK_MONOTONIC)
                    && is_time(third)
            }
        };
        // SAFETY: the object is the program's own.
        let result = is_valid.then(|| unsafe { self.hook.attempt(object) }).flatten();
        result.map_or(Outcome::Failed, |result| self.outcome(result))
    }

    /// Makes the call as a wait.
    #[inline(never)]
    fn block(self, on: u32, waiters: Option<&AtomicU32>) -> c_int {
        // It begins first, so that a post which has seen this thread counted has a later time.
        let wait = Wait::begin(on, self.object(), self.caller);
        let result = match waiters {
            Some(waiters) => counted(waiters, || self.proceed()),
            None => self.proceed(),
        };
        self.end(wait, result, 0);
        result
    }

    fn end(self, wait: Wait, result: c_int, mutex: usize) {
        if let outcome @ (Outcome::Done | Outcome::GaveUp) = self.outcome(result) {
            wait.end(outcome == Outcome::Done, mutex);
        }
    }

    #[inline(always)]
    fn lock(self) -> c_int {
        match self.attempt() {
            Outcome::Done => 0,
            Outcome::WouldBlock => self.block_on_lock(),
            _ => self.proceed(),
        }
    }

    #[inline(always)]
    fn block_on_lock(self) -> c_int {
        self.block(ROCTAP_ON_LOCK, Some(&Lock::at(self.object()).blocked))
    }

    /// An attempt can leave a robust mutex that is beyond recovery locked for good, and change the
    /// priority for a protected one. So those kinds are only looked at.
    #[inline(always)]
    fn lock_mutex(self) -> c_int {
        const ROBUST_OR_WITH_PROTOCOL: u32 = 16 | 32 | 64;
        const PROTECTED: u32 = 64;
        // SAFETY: static initializers fix glibc's lock word and its kind at these places.
        let word =
            |index| unsafe { &*(self.object() as *const AtomicU32).add(index) }.load(Relaxed);
        let kind = word(4);
        if kind & ROBUST_OR_WITH_PROTOCOL == 0 {
            return self.lock();
        }
        // The upper bits are a ceiling, or the kernel's flags.
        let holder = word(0) & if kind & PROTECTED == 0 { (1 << 30) - 1 } else { (1 << 19) - 1 };
        if holder == 0 { self.proceed() } else { self.block_on_lock() }
    }

    #[inline(always)]
    fn unlock(self) -> c_int {
        self.release(self.object());
        self.proceed()
    }

    #[inline(always)]
    fn release(self, lock: usize) {
        if Lock::at(lock).is_wanted() {
            post(ROCTAP_ON_LOCK, lock, self.caller);
        }
    }

    /// Waits on a condition variable, which lets go of its mutex meanwhile.
    fn sleep(self) -> c_int {
        let [object, mutex, ..] = self.arguments;
        let (condition, lock) = (Condition::at(object), Lock::at(mutex));
        self.release(mutex);
        let wait = Wait::begin(ROCTAP_ON_CONDITION, object, self.caller);
        condition.mutex.store(mutex, Relaxed);
        let result = counted(&lock.sleepers, || counted(&condition.blocked, || self.proceed()));
        lock.note_return(self.outcome(result) == Outcome::Done);
        self.end(wait, result, mutex);
        result
    }

    /// Up to `sleepers` of those that it wakes then want their mutex.
    #[inline(always)]
    fn wake(self, on: u32, sleepers: u32) -> c_int {
        let condition = Condition::at(self.object());
        let blocked = condition.blocked.load(SeqCst);
        if blocked != 0 {
            Lock::at(condition.mutex.load(Relaxed)).note_woken(sleepers.min(blocked));
            post(on, self.object(), self.caller);
        }
        self.proceed()
    }

    fn take(self) -> c_int {
        unsafe extern "C-unwind" {
            fn pthread_testcancel();
        }
        // SAFETY: the real call is a cancellation point even if it need not block, and the address is
        // the calling thread's `errno`.
        let outcome = unsafe {
            pthread_testcancel();
            let (before, outcome) = (*errno(), self.attempt());
            *errno() = before;
            outcome
        };
        match outcome {
            Outcome::Done => 0,
            Outcome::WouldBlock => {
                self.block(ROCTAP_ON_SEMAPHORE, Some(&Condition::at(self.object()).blocked))
            }
            _ => self.proceed(),
        }
    }
}
