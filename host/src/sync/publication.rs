//! How a change of configuration reaches threads that take no lock to report an event.
//!
//! A reporting thread reads a [`Published`] set of listeners once, and keeps it for the whole
//! event. It marks its [`Presence`], and then calls each listener whose [`Gate`] is not closed.
//! To finalize a tool, another thread closes the gates and calls [`wait_for_all`]. After that no
//! callback of the tool is running, and none will begin.
//!
//! `tests/lock_free` checks this file with `loom`, which supplies its own `atomics`.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::atomics::{AtomicPtr, AtomicU8, heavy_fence, light_fence};

/// A value that never changes and is never freed, or null. The wrappers' entry code reads this.
#[repr(transparent)]
pub struct Published<T>(pub(super) AtomicPtr<T>);

impl<T: Sync> Published<T> {
    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: `set` stores only null and static references.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub fn set(&self, value: Option<&'static T>) {
        self.0.store(value.map_or(ptr::null(), ptr::from_ref).cast_mut(), Release);
    }
}

/// What a thread tests just before it calls a tool. One load covers both reasons to slow down.
#[derive(Default)]
pub struct Gate(AtomicU8);

impl Gate {
    const CLOSED: u8 = 1;
    const DETOUR: u8 = 2;

    /// Whether it is neither closed nor detoured.
    #[inline(always)]
    pub fn is_clear(&self) -> bool {
        self.0.load(Relaxed) == 0
    }

    pub fn is_closed(&self) -> bool {
        self.0.load(Relaxed) & Self::CLOSED != 0
    }

    pub fn has_detour(&self) -> bool {
        self.0.load(Relaxed) & Self::DETOUR != 0
    }

    pub fn close(&self) {
        self.0.fetch_or(Self::CLOSED, SeqCst);
    }

    /// Keeps the gate open, but takes events off the shortest paths for good.
    pub fn detour(&self) {
        self.0.fetch_or(Self::DETOUR, SeqCst);
    }
}

/// Whether one thread may be in tool code.
#[derive(Default)]
pub struct Presence(AtomicU8);

impl Presence {
    const OUTSIDE: u8 = 0;
    const INSIDE: u8 = 1;
    /// Set by a waiter, which so notices the end of a visit even if the next begins at once.
    const WATCHED: u8 = 2;

    #[inline(always)]
    pub fn is_inside(&self) -> bool {
        self.0.load(Relaxed) != Self::OUTSIDE
    }

    /// For its own thread, from outside.
    #[inline(always)]
    pub fn enter(&self) {
        // A waiter may see this store in place of the one that ended the last visit.
        self.0.store(Self::INSIDE, Release);
        light_fence();
    }

    #[inline(always)]
    pub fn leave(&self) {
        self.0.store(Self::OUTSIDE, Release);
    }
}

/// Waits until each thread has left the tool code that it entered before this call.
///
/// `wait` polls a condition, and gives `false` if it gave up.
pub fn wait_for_all<'a>(
    mut threads: impl Iterator<Item = &'a Presence>,
    wait: impl Fn(&dyn Fn() -> bool) -> bool,
) -> bool {
    heavy_fence();
    threads.all(|Presence(state)| {
        let found = state.compare_exchange(Presence::INSIDE, Presence::WATCHED, Acquire, Acquire);
        found == Err(Presence::OUTSIDE) || wait(&|| state.load(Acquire) != Presence::WATCHED)
    })
}
