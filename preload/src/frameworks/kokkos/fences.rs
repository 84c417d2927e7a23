//! Gives the user's tool the global fences that it would have had, and no others.
//!
//! Kokkos has one switch for them, which would also fence around the callbacks that only we have. So
//! the switch is turned off, and a fence is asked for before each call of the user's that had one.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

type Fence = extern "C-unwind" fn(device: u32);

/// `Kokkos_Tools_ToolProgrammingInterface`, which is passed by value.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Actions {
    fence: Option<Fence>,
    _rest: [usize; 31],
}

static FENCE: OnceLock<Fence> = OnceLock::new();
static IS_WANTED: AtomicBool = AtomicBool::new(false);

/// Whether Kokkos would fence before the callback of that name.
pub fn precede(name: &CStr) -> bool {
    name.to_str().is_ok_and(|it| it.contains("_parallel_") || it.ends_with("_profile_region"))
}

/// Takes over the switch, as the user's tool has left it.
pub fn take_over(is_wanted: &mut bool) {
    IS_WANTED.store(std::mem::take(is_wanted), Relaxed);
}

pub fn learn(actions: &Actions) {
    actions.fence.inspect(|&fence| _ = FENCE.set(fence));
}

pub fn fence_if_wanted() {
    if let Some(fence) = FENCE.get().filter(|_| IS_WANTED.load(Relaxed)) {
        fence(0);
    }
}
