//! The way to the plugins that listen to the program, which the host keeps up to date.

use std::ffi::{CStr, c_int};
use std::mem::transmute;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use roctap_plugin_api::program::*;
use roctap_support::{guard, link_map};

pub use crate::process::start_early as start;
use crate::{hooks, originals};

/// A plugin may begin to listen at any time.
pub const MAY_EXIST: bool = true;

static EVENT: AtomicUsize = AtomicUsize::new(0);
static WANTS_REGIONS: AtomicBool = AtomicBool::new(false);

/// Asks the host to say who listens. AMD's host has no such function.
pub fn follow() {
    type Watcher = extern "C" fn(&roctap_program_listener_t, bool);
    extern "C" fn update(all: &roctap_program_listener_t, wants_regions: bool) {
        EVENT.store(all.event.map_or(0, |event| event as usize), Release);
        WANTS_REGIONS.store(wants_regions, Release);
        hooks::lead_to(all.enter, all.exit);
    }
    // SAFETY: the host's function has this type.
    let watch =
        unsafe { link_map::function::<extern "C" fn(Watcher)>(c"roctap_private_watch_listeners") };
    watch.inspect(|watch| watch(update));
}

/// Whether anyone listens for events.
pub fn exist() -> bool {
    EVENT.load(Acquire) != 0
}

/// Whether any of them has a use for regions.
pub fn want_regions() -> bool {
    WANTS_REGIONS.load(Acquire)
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

/// The address of a real timemory's function, if there is one and no listener wants regions.
/// `cache` is zero until it has been looked up.
#[inline(always)]
pub fn timemorys_own(name: &CStr, cache: &AtomicUsize) -> Option<usize> {
    const ABSENT: usize = 1;
    #[cold]
    fn find(name: &CStr) -> Option<usize> {
        let mut found = None;
        originals::for_each_later(|object| {
            if found.is_none() && object.symbol(c"roctap_region_push").is_none() {
                found = object.symbol(name).map(|address| (address, object.path.to_owned()));
            }
        });
        found.inspect(|(_, path)| link_map::pin(path)).map(|(address, _)| address)
    }
    start();
    if want_regions() {
        return None;
    }
    if cache.load(Acquire) == 0 {
        cache.store(guard(|| find(name)).flatten().unwrap_or(ABSENT), Release);
    }
    Some(cache.load(Acquire)).filter(|&address| address != ABSENT)
}
