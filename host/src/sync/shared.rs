//! Configuration state, all under one lock.
//!
//! With one recursive lock there is no lock order to get wrong, and `fork` can take it to leave
//! the child a consistent copy of everything. No per-event path comes here.

use std::cell::{RefCell, UnsafeCell};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use roctap_support::with_signals_blocked;

struct Lock(UnsafeCell<libc::pthread_mutex_t>);

// SAFETY: a mutex is made to be shared.
unsafe impl Sync for Lock {}

static LOCK: Lock = Lock(UnsafeCell::new(libc::PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP));

/// The thread that is in [`Shared::with`], and so has the lock and takes no signal. Zero if none is.
static USER: AtomicU64 = AtomicU64::new(0);

pub fn lock() {
    // SAFETY: the mutex is initialized and never moves.
    unsafe { libc::pthread_mutex_lock(LOCK.0.get()) };
}

pub fn unlock() {
    // SAFETY: as above. A recursive mutex refuses a thread that does not hold it.
    unsafe { libc::pthread_mutex_unlock(LOCK.0.get()) };
}

/// For the child of `fork`, which cannot unlock what a thread of its parent locked.
pub fn reset_lock() {
    USER.store(0, Relaxed);
    // SAFETY: the child has one thread.
    unsafe { LOCK.0.get().write(libc::PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP) };
}

/// A value guarded by the host's lock.
pub struct Shared<T>(RefCell<T>);

// SAFETY: the cell is only reached with the lock held.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub const fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    /// `body` may use other shared values, but must not call a tool, a runtime or the loader.
    pub fn with<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        let (mut body, mut result) = (Some(body), None);
        locked(&mut || result = body.take().map(|body| body(&mut self.0.borrow_mut())));
        result.expect("`locked` runs its body")
    }
}

/// Not generic, so that each body is compiled once.
fn locked(body: &mut dyn FnMut()) {
    struct Unlock;
    impl Drop for Unlock {
        fn drop(&mut self) {
            USER.store(0, Relaxed);
            unlock();
        }
    }
    // SAFETY: takes no argument.
    let me = unsafe { libc::pthread_self() };
    if USER.load(Relaxed) == me {
        return body();
    }
    // A signal handler that calls `exit` would find the value half changed.
    with_signals_blocked(|| {
        lock();
        USER.store(me, Relaxed);
        let _unlock = Unlock;
        body();
    });
}
