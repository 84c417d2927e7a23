//! The plugins that listen to waits and packets, as `roctap/dependencies.h` describes.

use std::sync::OnceLock;

use roctap_plugin_api::abi::ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES;
use roctap_plugin_api::dependencies::*;
use roctap_support::MAX_PROGRAM_LISTENERS;

use crate::sync::Shared;
use crate::{Result, gpu, thread};

/// The preload's function. It passes the hook the first of [`MAX_PROGRAM_LISTENERS`] words.
pub type Watcher = extern "C" fn(all: roctap_wait_hook_t);

/// One for each listener, which last through a wait.
pub type Words = [u64; MAX_PROGRAM_LISTENERS];

static LISTENERS: [OnceLock<roctap_dependency_listener_t>; MAX_PROGRAM_LISTENERS] =
    [const { OnceLock::new() }; _];

/// Its lock also orders the changes to [`LISTENERS`].
static WATCHER: Shared<Option<Watcher>> = Shared::new(None);

pub fn listen(listener: roctap_dependency_listener_t) -> Result {
    if listener.wait.is_some() {
        gpu::follow_handlers();
    }
    WATCHER.with(|watcher| {
        let is_added = LISTENERS.iter().any(|slot| slot.set(listener).is_ok());
        watcher.inspect(|&watcher| update(watcher));
        is_added.then_some(()).ok_or(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES)
    })
}

/// Tells `watcher` once anyone listens for waits. Until then its hooks only jump.
pub fn watch(watcher: Watcher) {
    WATCHER.with(|known| update(*known.insert(watcher)));
}

fn update(watcher: Watcher) {
    if listeners().any(|listener| listener.wait.is_some()) {
        watcher(tell_wait);
    }
}

fn listeners() -> impl Iterator<Item = &'static roctap_dependency_listener_t> {
    LISTENERS.iter().map_while(OnceLock::get)
}

unsafe extern "C-unwind" fn tell_wait(event: *const roctap_wait_event_t, words: *mut u64) {
    if !thread::is_in_tool() {
        // SAFETY: the event is the preload's, which has a word for each listener.
        unsafe { tell_all(&*event, &mut *words.cast()) };
    }
}

fn tell_all(event: &roctap_wait_event_t, words: &mut Words) {
    for (hook, word) in listeners().filter_map(|listener| listener.wait).zip(words) {
        // SAFETY: both outlive the call.
        unsafe { hook(event, word) };
    }
}

/// For a wait that the host sees, and not the preload.
pub fn tell_own_wait(kind: u32, on: u32, object: u64, words: &mut Words) {
    let (size, code) = (size_of::<roctap_wait_event_t>(), std::ptr::null());
    tell_all(&roctap_wait_event_t { size, kind, on, object, mutex: 0, code }, words);
}

/// Reports the host's own wait for the GPU, which would otherwise pass for the program's work.
pub fn wait_for_gpu(wait: impl FnOnce() -> bool) -> bool {
    let mut words = Words::default();
    tell_own_wait(ROCTAP_WAIT_BEGIN, ROCTAP_ON_GPU, 0, &mut words);
    let is_done = wait();
    let kind = if is_done { ROCTAP_WAIT_END } else { ROCTAP_WAIT_GIVE_UP };
    tell_own_wait(kind, ROCTAP_ON_GPU, 0, &mut words);
    is_done
}

/// The thread must be marked as reporting. The event is made only if anyone listens.
pub fn tell_packet(event: impl Fn() -> roctap_packet_event_t) {
    for hook in listeners().filter_map(|listener| listener.packet) {
        // SAFETY: the event outlives the call.
        unsafe { hook(&event()) };
    }
}
