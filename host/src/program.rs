//! The plugins that listen to the program's functions and regions, as `roctap/program.h` describes.
//!
//! The preload makes the calls. It is told of one listener that stands for all: a plugin's own
//! functions while there is only one, so that nothing comes between, and otherwise a loop.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use roctap_plugin_api::abi::ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES;
use roctap_plugin_api::program::*;
use roctap_support::MAX_PROGRAM_LISTENERS;

use crate::Result;
use crate::sync::Shared;

/// The preload's function. Its hooks pass the first of a thread's [`MAX_PROGRAM_LISTENERS`] words.
pub type Watcher = extern "C" fn(all: &roctap_program_listener_t, wants_regions: bool);

static LISTENERS: [OnceLock<roctap_program_listener_t>; MAX_PROGRAM_LISTENERS] =
    [const { OnceLock::new() }; _];

/// Its lock also orders the changes to [`LISTENERS`] and [`WANTS_REGIONS`].
static WATCHER: Shared<Option<Watcher>> = Shared::new(None);
static WANTS_REGIONS: AtomicBool = AtomicBool::new(false);

pub fn listen(listener: roctap_program_listener_t) -> Result {
    let question = roctap_program_event_t::new(ROCTAP_PROGRAM_IGNORES_REGIONS);
    // SAFETY: a listener takes any kind of event.
    let wants_regions = listener.event.is_some_and(|hook| unsafe { hook(&question) } != 1);
    WATCHER.with(|watcher| {
        let is_added = LISTENERS.iter().any(|slot| slot.set(listener).is_ok());
        WANTS_REGIONS.fetch_or(is_added && wants_regions, Relaxed);
        watcher.inspect(|watcher| watcher(&combined(), WANTS_REGIONS.load(Relaxed)));
        is_added.then_some(()).ok_or(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES)
    })
}

/// Tells `watcher` of the listeners, now and after each change.
pub fn watch(watcher: Watcher) {
    WATCHER.with(|known| known.insert(watcher)(&combined(), WANTS_REGIONS.load(Relaxed)));
}

fn listeners() -> impl DoubleEndedIterator<Item = (usize, &'static roctap_program_listener_t)> {
    LISTENERS.iter().enumerate().filter_map(|(position, slot)| Some((position, slot.get()?)))
}

fn hears_functions(listener: &roctap_program_listener_t) -> bool {
    listener.enter.is_some() || listener.exit.is_some()
}

fn combined() -> roctap_program_listener_t {
    let of_functions: Vec<_> = listeners().filter(|(_, it)| hears_functions(it)).collect();
    let (enter, exit) = match of_functions[..] {
        [] => (None, None),
        [(_, only)] => (only.enter, only.exit),
        _ => (Some(enter_all as _), Some(exit_all as _)),
    };
    let event = match listeners().filter_map(|(_, it)| it.event).collect::<Vec<_>>()[..] {
        [] => None,
        [only] => Some(only),
        _ => Some(tell_all as _),
    };
    roctap_program_listener_t { size: size_of::<roctap_program_listener_t>(), enter, exit, event }
}

/// A listener's word. The first to hear functions has word 0, as it had while it was alone.
fn word_of(position: usize) -> usize {
    listeners().take(position).filter(|(_, it)| hears_functions(it)).count()
}

macro_rules! fan_out {
    ($name:ident, $hook:ident, $listeners:expr) => {
        unsafe extern "C-unwind" fn $name(
            function: *mut c_void,
            call_site: *mut c_void,
            stack: *const *mut c_void,
            words: *mut *mut c_void,
        ) {
            for (position, listener) in $listeners {
                if let Some(hook) = listener.$hook {
                    // SAFETY: the preload has a word for each listener.
                    unsafe { hook(function, call_site, stack, words.add(word_of(position))) };
                }
            }
        }
    };
}

fan_out!(enter_all, enter, listeners());
fan_out!(exit_all, exit, listeners().rev());

unsafe extern "C-unwind" fn tell_all(event: *const roctap_program_event_t) -> c_int {
    let hooks = listeners().filter_map(|(_, listener)| listener.event);
    // SAFETY: the event is the preload's, passed on as it came.
    hooks.fold(0, |answer, hook| answer | unsafe { hook(event) })
}
