//! Counts the threads that wait for each object, without knowing glibc's layout of any.
//!
//! Objects share the counts by a hash of their addresses. A collision, or a count that `fork` or
//! `longjmp` has left too high, mostly has posts reported that wake nobody.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicUsize};

const SLOTS: usize = 2048;

/// A mutex or a read-write lock.
pub struct Lock {
    pub blocked: AtomicU32,
    /// The threads that wait on a condition variable, and will take this mutex back.
    pub sleepers: AtomicU32,
    /// How many of them have been signalled. They are as good as blocked, even if they have yet to run.
    woken: AtomicU32,
}

/// A condition variable or a semaphore.
pub struct Condition {
    pub blocked: AtomicU32,
    /// The one that its waiters use.
    pub mutex: AtomicUsize,
}

#[inline(always)]
fn slot(address: usize) -> usize {
    address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SLOTS.ilog2())
}

impl Lock {
    #[inline(always)]
    pub fn at(address: usize) -> &'static Self {
        static ALL: [Lock; SLOTS] = [const {
            let [blocked, sleepers, woken] = [const { AtomicU32::new(0) }; 3];
            Lock { blocked, sleepers, woken }
        }; _];
        &ALL[slot(address)]
    }

    /// Whether an unlock would let a thread go on.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.blocked.load(SeqCst) != 0
            || self.woken.load(Relaxed) != 0 && self.sleepers.load(Relaxed) != 0
    }

    pub fn note_woken(&self, count: u32) {
        let most = self.sleepers.load(Relaxed);
        self.woken.update(Relaxed, Relaxed, |woken| woken.saturating_add(count).min(most));
    }

    /// For a sleeper that has the mutex again, and no longer counts as one.
    pub fn note_return(&self, was_woken: bool) {
        let most = self.sleepers.load(Relaxed);
        let fewer = |woken: u32| woken.saturating_sub(was_woken.into()).min(most);
        self.woken.update(Relaxed, Relaxed, fewer);
    }
}

impl Condition {
    #[inline(always)]
    pub fn at(address: usize) -> &'static Self {
        static ALL: [Condition; SLOTS] =
            [const { Condition { blocked: AtomicU32::new(0), mutex: AtomicUsize::new(0) } }; _];
        &ALL[slot(address)]
    }
}

/// Counts the calling thread while `wait` runs, even if it is cancelled there.
pub fn counted<R>(count: &AtomicU32, wait: impl FnOnce() -> R) -> R {
    struct Leave<'a>(&'a AtomicU32);
    impl Drop for Leave<'_> {
        fn drop(&mut self) {
            self.0.fetch_sub(1, Relaxed);
        }
    }
    count.fetch_add(1, SeqCst);
    let _leave = Leave(count);
    wait()
}
