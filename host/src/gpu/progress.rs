//! Counts work that has begun and ended, so that a finalizer can wait for it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

pub struct Progress {
    begun: AtomicU64,
    ended: AtomicU64,
    /// The number of the last work that is waited for, and how much later work has ended.
    mark: AtomicU64,
    ended_after_mark: AtomicU64,
}

impl Progress {
    pub const fn new() -> Self {
        Self {
            begun: AtomicU64::new(0),
            ended: AtomicU64::new(0),
            mark: AtomicU64::new(u64::MAX),
            ended_after_mark: AtomicU64::new(0),
        }
    }

    /// Gives the work a number, from 1.
    pub fn begin(&self) -> u64 {
        self.begun.fetch_add(1, SeqCst) + 1
    }

    pub fn end(&self, number: u64) {
        if number > self.mark.load(SeqCst) {
            self.ended_after_mark.fetch_add(1, SeqCst);
        }
        self.ended.fetch_add(1, SeqCst);
    }

    /// Notes what has begun so far. Work that other threads go on adding will not be waited for.
    pub fn mark(&self) {
        self.mark.store(u64::MAX, SeqCst);
        self.ended_after_mark.store(0, SeqCst);
        self.mark.store(self.begun.load(SeqCst), SeqCst);
    }

    /// How much of the work before the mark has yet to end.
    pub fn left_before_mark(&self) -> u64 {
        let ended = self.ended.load(SeqCst).saturating_sub(self.ended_after_mark.load(SeqCst));
        self.mark.load(SeqCst).saturating_sub(ended)
    }

    pub fn is_idle(&self) -> bool {
        let ended = self.ended.load(SeqCst);
        self.begun.load(SeqCst) <= ended
    }

    pub fn abandon_all(&self) {
        self.ended.store(self.begun.load(SeqCst), SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_work_neither_holds_up_a_waiter_nor_lets_it_go() {
        let progress = Progress::new();
        let (quick, slow) = (progress.begin(), progress.begin());
        progress.mark();
        progress.end(progress.begin());
        progress.end(quick);
        progress.begin();
        assert_eq!(progress.left_before_mark(), 1);
        progress.end(slow);
        assert_eq!((progress.left_before_mark(), progress.is_idle()), (0, false));
    }
}
