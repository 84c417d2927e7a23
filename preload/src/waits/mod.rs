//! Tells the listeners which threads wait for which: on locks, condition variables, semaphores,
//! barriers and joins.
//!
//! `exports` defines each function as one jump. It leads straight on until someone listens, and then
//! to `calls`. A post is reported only if `waiters` shows that it can wake anyone. Nothing here
//! allocates, locks or changes `errno`.

mod calls;
mod exports;
mod older;
mod waiters;

use std::mem::transmute;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use roctap_plugin_api::dependencies::*;
use roctap_support::{MAX_PROGRAM_LISTENERS, link_map};

/// The host's hook for all listeners, or zero.
static LISTENERS: AtomicUsize = AtomicUsize::new(0);

/// Finds the next definitions, which takes a lock, and asks the host to say when anyone listens.
pub fn follow() {
    type Watcher = extern "C" fn(roctap_wait_hook_t);
    extern "C" fn update(all: roctap_wait_hook_t) {
        LISTENERS.store(all as usize, Release);
        exports::ALL.iter().for_each(|hook| hook.trace());
    }
    exports::ALL.iter().for_each(|hook| hook.open());
    // SAFETY: the host's function has this type.
    let watch =
        unsafe { link_map::function::<extern "C" fn(Watcher)>(c"roctap_private_watch_waits") };
    watch.inspect(|watch| watch(update));
}

/// Whether anyone listens.
pub fn are_heard() -> bool {
    LISTENERS.load(Acquire) != 0
}

/// Comes before the call that wakes, as the woken thread may end the process at once.
#[inline(never)]
pub fn post(on: u32, object: usize, code: usize) {
    Wait::new(on, object, code).tell(ROCTAP_WAIT_POST);
}

/// A wait that the listeners know to have begun.
pub struct Wait {
    event: roctap_wait_event_t,
    words: [u64; MAX_PROGRAM_LISTENERS],
}

impl Wait {
    pub fn begin(on: u32, object: usize, code: usize) -> Self {
        let mut wait = Self::new(on, object, code);
        wait.tell(ROCTAP_WAIT_BEGIN);
        wait
    }

    /// `mutex` is the one that a wait on a condition variable has taken back, or zero.
    pub fn end(mut self, was_woken: bool, mutex: usize) {
        self.event.mutex = mutex as u64;
        self.tell(if was_woken { ROCTAP_WAIT_END } else { ROCTAP_WAIT_GIVE_UP });
    }

    fn new(on: u32, object: usize, code: usize) -> Self {
        let (size, object) = (size_of::<roctap_wait_event_t>(), object as u64);
        let event = roctap_wait_event_t { size, kind: 0, on, object, mutex: 0, code: code as _ };
        Self { event, words: [0; _] }
    }

    fn tell(&mut self, kind: u32) {
        self.event.kind = kind;
        // SAFETY: the word is zero or such a function, which is given an event and enough words.
        unsafe {
            let hook = transmute::<usize, Option<roctap_wait_hook_t>>(LISTENERS.load(Acquire));
            hook.inspect(|hook| hook(&self.event, self.words.as_mut_ptr()));
        }
    }
}
