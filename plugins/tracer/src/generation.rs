//! One word that changes whenever what a tracker has worked out about a call may no longer hold.
//!
//! The kernel clears it in the child of any kind of `fork`, so that the quick path's one test also
//! keeps a child out of its parent's file.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use roctap_support::ClearedByFork;

/// What a child sees until it has restarted the word.
pub const FORKED: u64 = 0;

static WORD: ClearedByFork<AtomicU64> = ClearedByFork(AtomicU64::new(FORKED));

pub fn prepare() {
    // SAFETY: the word is atomic.
    unsafe { WORD.watch() };
    advance();
}

#[inline(always)]
pub fn current() -> u64 {
    WORD.0.load(Acquire)
}

/// Gives the child of a `fork` a value that no tracker of its parent has.
pub fn restart() {
    WORD.0.store(u64::from(std::process::id()) << 32, Release);
}

pub fn advance() {
    WORD.0.fetch_add(1, Release);
}
