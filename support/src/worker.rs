//! A helper thread that the program does not notice.
//!
//! It takes no signal. It starts when first woken and ends after a while with nothing to do, so
//! that it cannot keep alive a process whose own threads have all called `pthread_exit`.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::thread::{has_main_thread_ended, is_link};
use crate::{futex, guard, helper};

/// What a program's thread has as a rule, since tools' callbacks and exit handlers may run on it.
const STACK_BYTES: usize = 8 << 20;
/// For when address space is short.
const SMALL_STACK_BYTES: usize = 512 << 10;

const IDLE_LIMIT: libc::timespec = libc::timespec { tv_sec: 2, tv_nsec: 0 };

const STOPPED: u32 = 0;
const RUNNING: u32 = 1;
const WOKEN: u32 = 2;
const ASLEEP: u32 = 3;

/// When an observer is called, in the making of a thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// Just before `pthread_create`.
    Before,
    /// Just after it.
    After,
}

static OBSERVER: OnceLock<fn(Moment)> = OnceLock::new();

/// Has `observer` called around each start of a worker's thread in this library.
///
/// So that it is called seldom, idle threads then stay for as long as the main thread does.
pub fn observe_threads(observer: fn(Moment)) {
    OBSERVER.get_or_init(|| observer);
}

fn may_end() -> bool {
    // Where there is no `/proc` to tell, it must not risk being the last thread.
    OBSERVER.get().is_none() || !is_link(c"/proc/self") || has_main_thread_ended()
}

/// The state of one job's thread.
#[derive(Default)]
pub struct Worker {
    state: AtomicU32,
    thread: AtomicU64,
}

/// Work that is done on a thread of its own, whenever it is asked for.
pub trait Job: Sync + Sized + 'static {
    /// The thread's name, of up to 15 bytes.
    const NAME: &'static CStr;

    /// The job's own worker.
    fn worker(&self) -> &Worker;

    /// Does all that there is to do.
    fn run(&self);

    /// Has [`Self::run`] begin once more after this call. Gives `false` if no thread can be made.
    ///
    /// This never waits, and allocates only if it has to start the thread.
    fn wake(&'static self) -> bool {
        let state = &self.worker().state;
        if state.load(SeqCst) == WOKEN {
            return true;
        }
        match state.swap(WOKEN, SeqCst) {
            STOPPED if guard(|| start(self)) != Some(true) => {
                state.store(STOPPED, SeqCst);
                return false;
            }
            ASLEEP => futex(state, libc::FUTEX_WAKE, 1, None),
            _ => {}
        }
        true
    }
}

impl Worker {
    /// One whose thread has not started.
    pub const fn new() -> Self {
        Self { state: AtomicU32::new(STOPPED), thread: AtomicU64::new(0) }
    }

    /// Whether the caller is inside this worker's job.
    pub fn is_current(&self) -> bool {
        self.thread.load(Relaxed) == current_thread()
    }

    /// For the child of `fork`, which does not have the thread.
    pub fn forget_thread(&self) {
        self.thread.store(0, Relaxed);
        self.state.store(STOPPED, SeqCst);
    }
}

fn start<J: Job>(job: &'static J) -> bool {
    extern "C" fn serve<J: Job>(job: *mut c_void) -> *mut c_void {
        helper::begin(J::NAME);
        // SAFETY: `start` passes the job.
        let job = unsafe { &*job.cast::<J>() };
        let Worker { state, thread } = job.worker();
        let change = |from, to| state.compare_exchange(from, to, SeqCst, SeqCst).is_ok();
        loop {
            state.swap(RUNNING, SeqCst);
            thread.store(current_thread(), Relaxed);
            guard(|| job.run());
            thread.store(0, Relaxed);
            if change(RUNNING, ASLEEP) {
                futex(state, libc::FUTEX_WAIT, ASLEEP, Some(IDLE_LIMIT));
                while state.load(SeqCst) == ASLEEP && !may_end() {
                    futex(state, libc::FUTEX_WAIT, ASLEEP, Some(IDLE_LIMIT));
                }
                if change(ASLEEP, STOPPED) {
                    return ptr::null_mut();
                }
            }
        }
    }
    let job = ptr::from_ref(job).cast_mut().cast();
    OBSERVER.get().inspect(|observe| observe(Moment::Before));
    // SAFETY: the job lives for ever.
    let spawn = |stack_bytes| unsafe { helper::spawn(serve::<J>, job, stack_bytes) };
    let is_started = spawn(STACK_BYTES) || spawn(SMALL_STACK_BYTES);
    OBSERVER.get().inspect(|observe| observe(Moment::After));
    is_started
}

fn current_thread() -> u64 {
    // SAFETY: takes no argument.
    unsafe { libc::pthread_self() }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::wait_until;

    #[derive(Default)]
    struct Echo {
        worker: Worker,
        asked: AtomicU64,
        answered: AtomicU64,
    }

    impl Job for Echo {
        const NAME: &'static CStr = c"echo";

        fn worker(&self) -> &Worker {
            &self.worker
        }

        fn run(&self) {
            assert!(self.worker.is_current());
            self.answered.store(self.asked.load(SeqCst), SeqCst);
        }
    }

    #[test]
    fn no_request_is_missed_and_an_idle_thread_ends_and_starts_again() {
        let (echo, limit): (&Echo, _) = (Box::leak(Box::default()), Duration::from_secs(600));
        let ask = |number| {
            echo.asked.store(number, SeqCst);
            assert!(echo.wake() && !echo.worker.is_current());
            assert!(wait_until(limit, || echo.answered.load(SeqCst) == number));
        };
        (1..2000).for_each(ask);
        assert!(wait_until(limit, || echo.worker.state.load(SeqCst) == STOPPED));
        ask(2000);
    }
}
