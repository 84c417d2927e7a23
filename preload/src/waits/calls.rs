//! What each function that waits or wakes does while anyone listens.
//!
//! A call that may block is first tried in a way that does not, so that only a real wait is reported.

use std::ffi::c_int;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use roctap_plugin_api::dependencies::*;

use super::exports::{Deadline, Hook, Target};
use super::waiters::{Condition, Lock, counted};
use super::{Wait, post};

/// Positions in a `pthread_mutex_t`, and bits of the second.
const STATE: usize = 0;
const KIND: usize = 4;
const ROBUST: u32 = 16;
const INHERITING: u32 = 32;
const PROTECTED: u32 = 64;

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
        #[inline(never)]
        pub unsafe extern "C-unwind" fn $name(
            a: usize, b: usize, c: usize, d: usize, caller: usize, hook: &Hook,
        ) -> c_int {
            let body: fn(Call) -> c_int = $body;
            body(Call { arguments: [a, b, c, d], caller, hook })
        }
    )*};
}

// The first two are the usual cases of the two after them. They keep their arguments in registers.
targets! {
    lock_plainly => |call| call.lock_plainly();
    unlock => |call| match Lock::at(call.object()).is_wanted() {
        true => call.pass_to(post_and_unlock),
        false => call.proceed(),
    };
    lock_mutex => |call| call.lock_mutex();
    post_and_unlock => |call| {
        post(ROCTAP_ON_LOCK, call.object(), call.caller);
        call.proceed()
    };
    lock => |call| call.lock();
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
    fn pass_to(self, target: Target) -> c_int {
        let [a, b, c, d] = self.arguments;
        // SAFETY: the arguments are the program's own.
        unsafe { target(a, b, c, d, self.caller, self.hook) }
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

    /// A word of the mutex. Static initializers fix glibc's at these places.
    #[inline(always)]
    fn word(self, index: usize) -> u32 {
        // SAFETY: the object is a mutex, which has ten.
        unsafe { &*(self.object() as *const AtomicU32).add(index) }.load(Relaxed)
    }

    /// An attempt can leave a robust mutex that is beyond recovery locked for good, and change the
    /// priority for a protected one. So those kinds are only looked at.
    #[inline(always)]
    fn may_attempt(self) -> bool {
        self.word(KIND) & (ROBUST | INHERITING | PROTECTED) == 0
    }

    /// For `pthread_mutex_lock`, which has one argument.
    #[inline(always)]
    fn lock_plainly(self) -> c_int {
        // SAFETY: the object is the program's own.
        if self.may_attempt() && unsafe { self.hook.attempt(self.object()) } == Some(0) {
            return 0;
        }
        Self { arguments: [self.object(), 0, 0, 0], ..self }.pass_to(lock_mutex)
    }

    fn lock_mutex(self) -> c_int {
        if self.may_attempt() {
            return self.lock();
        }
        // The upper bits are a ceiling, or the kernel's flags.
        let bits = if self.word(KIND) & PROTECTED == 0 { 30 } else { 19 };
        if self.word(STATE) & ((1 << bits) - 1) == 0 {
            self.proceed()
        } else {
            self.block_on_lock()
        }
    }

    /// Waits on a condition variable, which lets go of its mutex meanwhile.
    fn sleep(self) -> c_int {
        let [object, mutex, ..] = self.arguments;
        let (condition, lock) = (Condition::at(object), Lock::at(mutex));
        if lock.is_wanted() {
            post(ROCTAP_ON_LOCK, mutex, self.caller);
        }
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
