//! A lock for rare and short work, which neither a signal handler nor a `fork` can leave stuck.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use roctap_support::{wait_until, with_signals_blocked};

const LIMIT: Duration = Duration::from_secs(5);

pub(super) struct Latch<T> {
    /// The holder's process, or zero. In a child, one of its parent's threads holds nothing.
    holder: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder reaches the value.
unsafe impl<T: Send> Sync for Latch<T> {}

/// A child may find the value half changed, so it is plain data.
impl<T: Copy> Latch<T> {
    pub const fn new(value: T) -> Self {
        Self { holder: AtomicU32::new(0), value: UnsafeCell::new(value) }
    }

    /// `None` if another thread has held it for too long.
    pub fn with<R>(&self, body: impl FnOnce(&mut T) -> R) -> Option<R> {
        let process = std::process::id();
        let take = |holder| (holder != process).then_some(process);
        with_signals_blocked(|| {
            wait_until(LIMIT, || self.holder.fetch_update(Acquire, Relaxed, take).is_ok()).then(
                || {
                    // SAFETY: this thread is the holder.
                    let result = body(unsafe { &mut *self.value.get() });
                    self.holder.store(0, Release);
                    result
                },
            )
        })
    }
}
