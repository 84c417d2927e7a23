//! A plugin's state for each thread, for hooks that may run in a signal handler or inside `malloc`.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr;

use roctap_support::{ThreadKey, guard, with_signals_blocked};

/// In place of a state: the thread's events are ignored, as its state is being made, could not be, or
/// has ended.
pub const IGNORED: *mut c_void = ptr::without_provenance_mut(1);

/// Each thread's value is null, [`IGNORED`], or a leaked box of a `T`.
pub struct Slot<T>(ThreadKey, PhantomData<fn() -> T>);

impl<T> Slot<T> {
    /// One in which every thread is ignored, until it is prepared.
    #[allow(clippy::new_without_default, reason = "it is for a static")]
    pub const fn new() -> Self {
        Self(ThreadKey::new(), PhantomData)
    }

    /// Registers the handlers for the end of a thread and for the child of a `fork`.
    ///
    /// # Safety
    /// `at_thread_exit` takes any value of the slot, and the library is never unloaded.
    pub unsafe fn prepare(
        &self,
        at_thread_exit: unsafe extern "C" fn(*mut c_void),
        in_child: extern "C" fn(),
    ) -> Result<(), String> {
        // SAFETY: the caller vouches for both.
        unsafe {
            self.0
                .create(at_thread_exit)
                .then_some(())
                .ok_or("the process has no thread key left")?;
            libc::pthread_atfork(None, None, Some(in_child));
        }
        Ok(())
    }

    /// The calling thread's value.
    #[inline]
    pub fn value(&self) -> *mut c_void {
        self.0.get().unwrap_or(IGNORED)
    }

    /// # Safety
    /// `value` is null, [`IGNORED`], or the calling thread's own state.
    pub unsafe fn set(&self, value: *mut c_void) {
        self.0.set(value);
    }

    /// The state that a value leads to.
    ///
    /// # Safety
    /// `value` is that of the calling thread, whose state is not freed while the result is in use.
    #[inline(always)]
    pub unsafe fn state<'a>(value: *mut c_void) -> Option<&'a T> {
        // SAFETY: any other value is a state.
        (value > IGNORED).then(|| unsafe { &*value.cast() })
    }

    /// Gives a thread that has no value the state that `make` gives. With none it stays ignored.
    #[cold]
    pub fn attach(&self, make: impl FnOnce() -> Option<Box<T>>) {
        with_signals_blocked(|| {
            // A handler may have come first.
            if self.value().is_null() {
                guard(|| {
                    self.0.set(IGNORED);
                    self.0.set(make().map_or(IGNORED, |state| Box::into_raw(state).cast()));
                });
            }
        });
    }
}
