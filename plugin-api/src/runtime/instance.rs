//! The process's one value of the plugin's type, and who may use it when.
//!
//! A hook counts itself as running and then looks whether the plugin is still current. Whoever ends
//! the plugin withdraws it and then looks at the counts. So one of them sees the other, and
//! `finish` gets the plugin to itself, even from a host that does not wait for callbacks.

use std::any::Any;
use std::cell::UnsafeCell;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use super::{apart, entry, output, sys};
use crate::{Plugin, Result};

/// How long to wait for another thread to leave a hook, or to start the plugin.
const WAIT_LIMIT: Duration = Duration::from_secs(2);

/// Never freed, so that a late hook can still count itself.
struct Instance<P> {
    /// Hooks that are running, spread by thread id so that threads seldom share a cache line.
    running: [Count; 64],
    plugin: UnsafeCell<P>,
}

#[repr(align(128))]
struct Count(AtomicU32);

/// An [`Instance`], or one of the three states below.
static CURRENT: AtomicPtr<()> = AtomicPtr::new(STARTING);
const ENDED: *mut () = ptr::null_mut();
const FORKED: *mut () = ptr::without_provenance_mut(1);
const STARTING: *mut () = ptr::without_provenance_mut(2);

/// Set by the first failure, which is the only one to be reported.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Runs the body of a function that the host calls. A panic disables the plugin.
#[inline]
pub fn guard<R>(body: impl FnOnce() -> R) -> Option<R> {
    sys::unnoticed(|| panic::catch_unwind(AssertUnwindSafe(body)).map_err(caught).ok())
}

#[cold]
fn caught(payload: Box<dyn Any + Send>) {
    disable(&*payload, None);
    // Dropping it could panic again.
    mem::forget(payload);
}

/// Ends the plugin for good because of a panic.
pub fn disable(payload: &dyn Any, location: Option<&Location>) {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref().copied()).unwrap_or("no message");
    let at = location.map(|location| format!(" at {location}")).unwrap_or_default();
    let cure = match text.contains("Thread Local Storage value during or after destruction") {
        true => "; reach a `thread_local!` with `try_with`, as hooks also run after it is dropped",
        false => "",
    };
    fail(format_args!("is disabled, as it panicked{at}: {text}{cure}"));
}

fn fail(news: std::fmt::Arguments) {
    CURRENT.store(ENDED, SeqCst);
    if !HAS_FAILED.swap(true, SeqCst) {
        output::report(news);
    }
}

/// Makes the plugin current, unless it fails or has been ended meanwhile.
pub fn start<P: Plugin>(create: impl FnOnce() -> Result<P>) -> bool {
    let plugin = match apart::run(create) {
        Ok(plugin) => UnsafeCell::new(plugin),
        Err(error) => {
            // Showing it is the author's code too, and must not panic once it counts as reported.
            let reason = error.to_string();
            fail(format_args!("cannot start: {reason}"));
            return false;
        }
    };
    let running = [const { Count(AtomicU32::new(0)) }; _];
    let instance = Box::into_raw(Box::new(Instance { running, plugin }));
    CURRENT.compare_exchange(STARTING, instance.cast(), Release, Relaxed).is_ok()
}

/// Runs in the child of `fork`, which has one thread.
pub extern "C" fn forget_parents() {
    if CURRENT.load(Relaxed) != ENDED {
        CURRENT.store(FORKED, Relaxed);
    }
}

/// Runs a hook, unless the plugin has ended. `thread_id` only spreads the counts.
///
/// # Safety
/// `P` is the type that was configured.
#[inline]
pub unsafe fn with<P: Plugin>(thread_id: u64, hook: impl FnOnce(&P)) {
    let mut current = CURRENT.load(Acquire);
    if current <= STARTING {
        current = settle::<P>();
        if current <= STARTING {
            return;
        }
    }
    // SAFETY: it is a leaked instance of that type.
    let Instance { running, plugin } = unsafe { &*current.cast::<Instance<P>>() };
    let Count(count) = &running[thread_id as usize % running.len()];
    count.fetch_add(1, SeqCst);
    if CURRENT.load(SeqCst) == current {
        // SAFETY: `finish` leaves the plugin alone while this is counted.
        guard(|| hook(unsafe { &*plugin.get() }));
    }
    count.fetch_sub(1, Release);
}

/// Deals with an event that found no plugin, and returns what is current then.
#[cold]
fn settle<P: Plugin>() -> *mut () {
    static IS_UNSUBSCRIBED: AtomicBool = AtomicBool::new(false);
    guard(|| {
        if CURRENT.compare_exchange(FORKED, STARTING, Relaxed, Relaxed).is_ok() {
            start(|| Ok(entry::create::<P>()?.0));
        }
        if !wait_until(|| CURRENT.load(Relaxed) != STARTING) {
            fail(format_args!("is disabled, as the program has waited too long for it to start"));
        }
        if HAS_FAILED.load(Relaxed) && !IS_UNSUBSCRIBED.swap(true, Relaxed) {
            entry::unsubscribe();
        }
    });
    CURRENT.load(Acquire)
}

/// Finishes and drops the plugin, once no hook is using it.
///
/// # Safety
/// `P` is the type that was configured.
pub unsafe fn finish<P: Plugin>() {
    let current = CURRENT.swap(ENDED, SeqCst);
    if current <= STARTING {
        return;
    }
    // SAFETY: it is a leaked instance of that type.
    let Instance { running, plugin } = unsafe { &*current.cast::<Instance<P>>() };
    if !running.iter().all(|Count(count)| wait_until(|| count.load(SeqCst) == 0)) {
        fail(format_args!("cannot finish, as one of its hooks has not returned"));
    }
    // SAFETY: no hook is running or will run, and the swap lets only one caller get here.
    apart::run(|| unsafe {
        if !HAS_FAILED.load(SeqCst) {
            (*plugin.get()).finish();
            plugin.get().drop_in_place();
        }
    });
}

fn wait_until(done: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() > WAIT_LIMIT {
            return false;
        }
        thread::sleep(Duration::from_micros(100));
    }
    true
}
