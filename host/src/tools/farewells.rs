//! Tells tools of the ends at which no finalizer runs: `_exit`, `exec` and those of children.

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use roctap_plugin_api::abi::ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES;
use roctap_support::stack;

use crate::Result;

/// Addresses of functions, in atomics because `_exit` and `exec` may be called from a signal handler.
struct Callbacks([AtomicUsize; 32]);

static AT_IMMEDIATE_EXIT: Callbacks = Callbacks([const { AtomicUsize::new(0) }; _]);
static AT_EXEC: Callbacks = Callbacks([const { AtomicUsize::new(0) }; _]);
static AT_ENDING: Callbacks = Callbacks([const { AtomicUsize::new(0) }; _]);

impl Callbacks {
    fn add(&self, address: usize) -> Result {
        let claim = |slot: &AtomicUsize| slot.compare_exchange(0, address, AcqRel, Acquire).is_ok();
        self.0.iter().any(claim).then_some(()).ok_or(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES)
    }

    fn addresses(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|slot| slot.load(Acquire)).take_while(|&address| address != 0)
    }
}

pub fn at_immediate_exit(callback: unsafe extern "C" fn()) -> Result {
    AT_IMMEDIATE_EXIT.add(callback as usize)
}

pub fn at_exec(callback: unsafe extern "C" fn(c_int)) -> Result {
    AT_EXEC.add(callback as usize)
}

pub fn at_ending(callback: unsafe extern "C" fn(c_int, c_int)) -> Result {
    AT_ENDING.add(callback as usize)
}

/// The process is about to end through `_exit`, where no finalizer can safely run.
/// The caller is often a crash handler with little stack.
pub fn notify_immediate_exit() {
    stack::with_room(|| {
        for address in AT_IMMEDIATE_EXIT.addresses() {
            // SAFETY: only such functions are stored, and they promise to be async-signal-safe.
            unsafe { std::mem::transmute::<usize, unsafe extern "C" fn()>(address)() };
        }
    });
}

/// The image is about to be replaced, or has failed to be.
pub fn notify_exec(has_failed: c_int) {
    for address in AT_EXEC.addresses() {
        // SAFETY: as above.
        unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(c_int)>(address)(has_failed) };
    }
}

/// A child has ended, or this process is about to through `_exit`.
pub fn notify_ending(pid: c_int, status: c_int) {
    type Callback = unsafe extern "C" fn(c_int, c_int);
    for address in AT_ENDING.addresses() {
        // SAFETY: as above.
        unsafe { std::mem::transmute::<usize, Callback>(address)(pid, status) };
    }
}
