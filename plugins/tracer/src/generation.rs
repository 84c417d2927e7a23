//! One word that changes whenever what a tracker has worked out about a call may no longer hold.
//!
//! The kernel clears it in the child of any kind of `fork`, so that the quick path's one test also
//! keeps a child out of its parent's file.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

/// What a child sees until it has restarted the word.
pub const FORKED: u64 = 0;

#[repr(align(4096))]
struct Page(AtomicU64);

/// Starts as zeros, since the kernel clears only memory that no file backs.
static WORD: Page = Page(AtomicU64::new(FORKED));

pub fn prepare() {
    let page = (&raw const WORD).cast_mut().cast();
    // SAFETY: the page holds only the word. Kernels before 4.14 refuse, and then only `fork` is seen.
    unsafe { libc::madvise(page, size_of::<Page>(), libc::MADV_WIPEONFORK) };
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
