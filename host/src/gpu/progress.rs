//! Counts work that has begun and ended, so that a finalizer can wait for it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

pub struct Progress {
    begun: AtomicU64,
    ended: AtomicU64,
}

impl Progress {
    pub const fn new() -> Self {
        Self { begun: AtomicU64::new(0), ended: AtomicU64::new(0) }
    }

    /// Gives the work a number, from 1.
    pub fn begin(&self) -> u64 {
        self.begun.fetch_add(1, SeqCst) + 1
    }

    pub fn end(&self) {
        self.ended.fetch_add(1, SeqCst);
    }

    pub fn begun(&self) -> u64 {
        self.begun.load(SeqCst)
    }

    /// How many more must end to match an earlier [`Self::begun`]. Work that other threads keep
    /// adding then cannot hold a waiter up.
    pub fn left_of(&self, begun: u64) -> u64 {
        begun.saturating_sub(self.ended.load(SeqCst))
    }

    pub fn is_idle(&self) -> bool {
        let ended = self.ended.load(SeqCst);
        self.begun() <= ended
    }

    pub fn abandon_all(&self) {
        self.ended.store(self.begun(), SeqCst);
    }
}
