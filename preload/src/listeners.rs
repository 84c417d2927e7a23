//! The way to the plugins that listen to the program, which the host keeps up to date.

use std::ffi::c_int;
use std::mem::transmute;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use roctap_plugin_api::program::*;
use roctap_support::link_map;

use crate::hooks;
pub use crate::process::start_early as start;

/// A plugin may begin to listen at any time.
pub const MAY_EXIST: bool = true;

static EVENT: AtomicUsize = AtomicUsize::new(0);

/// Asks the host to say who listens. AMD's host has no such function.
pub fn follow() {
    type Watcher = extern "C" fn(&roctap_program_listener_t);
    extern "C" fn update(all: &roctap_program_listener_t) {
        EVENT.store(all.event.map_or(0, |event| event as usize), Release);
        hooks::lead_to(all.enter, all.exit);
    }
    if let Some(address) = link_map::find(c"roctap_private_watch_listeners") {
        // SAFETY: the host's function has this type.
        unsafe { transmute::<usize, extern "C" fn(Watcher)>(address)(update) };
    }
}

/// Tells the listeners, and gives their answer. The event is made only if there are any.
#[inline(always)]
pub fn tell(event: impl FnOnce() -> Option<roctap_program_event_t>) -> c_int {
    // SAFETY: the word is zero or such a function, which is given a valid event.
    unsafe {
        let hook = transmute::<usize, Option<roctap_program_event_hook_t>>(EVENT.load(Acquire));
        hook.and_then(|hook| Some(hook(&event()?))).unwrap_or(0)
    }
}
