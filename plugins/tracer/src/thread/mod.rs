//! Keeps each thread's tracker to one user at a time.
//!
//! A signal handler may interrupt the tracker, and have instrumented functions of its own. It finds
//! the tracker held, and leaves its events for the holder. If it then jumps away or ends the process,
//! the holder never comes back, and whoever can tell that takes its place.

mod life;

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::ptr;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicUsize, compiler_fence};

use roctap_plugin_common::careful::Careful;
use roctap_plugin_common::output;
use roctap_support::clock;

use self::life::current;
pub use self::life::{from_word, notice_fork, prepare, settle};
use crate::deferred::Deferred;
use crate::event::Event;
use crate::liveness::{self, FAR_BYTES};
use crate::tracker::{Now, Tracker};
use crate::{generation, modules};

pub struct Thread {
    /// The stack pointer of the tracker's holder, or zero.
    holder: AtomicUsize,
    deferred: Deferred,
    tracker: UnsafeCell<Tracker>,
    careful: Rc<Careful>,
    /// The word in which the function hooks keep a pointer to this.
    word: Cell<*mut *mut c_void>,
    /// How many functions are open that the holder has called, and that the program replaces.
    own_calls: Cell<u32>,
    /// How often its key's destructor has run.
    rounds: Cell<u8>,
    /// In the child of a `fork`, this is the parent's, and its file is not to be touched.
    forked_ns: Cell<Option<u64>>,
}

/// Takes an event, from code whose stack pointer is about `stack`. A hook passes its word too.
pub fn deliver(event: &Event, stack: usize, word: Option<&mut *mut c_void>) {
    let Some(thread) = life::for_event(event, word) else { return };
    if thread.hold(stack) || thread.take_over(event, stack) {
        // A signal handler may have forked since the state was looked up.
        match thread.give_up_if_inherited() {
            true => deliver(event, stack, None),
            false => thread.apply_and_release(event, stack),
        }
    } else if !thread.is_own_call(event) && !thread.deferred.push(*event, clock::now_ns()) {
        output::count_lost();
    }
}

/// Runs `body` on the calling thread's tracker, if it has one that is free.
pub fn with_tracker<R>(body: impl FnOnce(&mut Tracker) -> R) -> Option<R> {
    life::notice_fork();
    let thread = current().filter(|thread| thread.hold(stack_pointer()))?;
    // SAFETY: the tracker is held.
    let result = body(unsafe { thread.tracker() });
    thread.release();
    Some(result)
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let local = 0u8;
    ptr::from_ref(std::hint::black_box(&local)).addr()
}

impl Thread {
    /// Fails too if events wait, as they do where a signal lands just after a holder lets go.
    #[inline(always)]
    pub fn try_hold(&self, stack: usize) -> bool {
        self.hold_unless(stack, self.deferred.waiting())
    }

    /// Takes the events that wait first, since they came before the caller's.
    fn hold(&self, stack: usize) -> bool {
        self.catch_up();
        self.hold_unless(stack, 0)
    }

    /// One test covers both the holder and `obstacle`.
    #[inline(always)]
    fn hold_unless(&self, stack: usize, obstacle: usize) -> bool {
        let is_free = self.holder.load(Relaxed) | obstacle == 0;
        if is_free {
            self.holder.store(stack, Relaxed);
            compiler_fence(SeqCst);
        }
        is_free
    }

    /// # Safety
    /// The caller holds the tracker, and uses this only until it releases that.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn tracker(&self) -> &mut Tracker {
        // SAFETY: there is one holder at a time.
        unsafe { &mut *self.tracker.get() }
    }

    /// The time for the holder's event, unless finding it would take a call.
    #[inline(always)]
    pub fn try_now_ns(&self) -> Option<u64> {
        let now_ns = clock::try_now_ns()?;
        compiler_fence(SeqCst);
        self.deferred.is_empty().then_some(now_ns)
    }

    #[inline(always)]
    fn let_go(&self) {
        compiler_fence(SeqCst);
        self.holder.store(0, Relaxed);
        compiler_fence(SeqCst);
    }

    /// Lets go, and takes what signal handlers have left meanwhile.
    #[inline(always)]
    pub fn release(&self) {
        self.let_go();
        if !self.deferred.is_empty() {
            self.catch_up();
        }
    }

    /// The caller holds the tracker.
    pub fn apply_and_release(&self, event: &Event, stack: usize) {
        let now_ns = || {
            let now_ns = clock::now_ns();
            compiler_fence(SeqCst);
            self.deferred.first_time_ns().map_or(now_ns, |first_ns| first_ns.min(now_ns))
        };
        // SAFETY: the caller holds it.
        let (tracker, now) = (unsafe { self.tracker() }, Now::new(&now_ns));
        let is_placed = match event {
            Event::Enter(hook) => tracker.recognize(hook).is_some(),
            Event::Exit(_) | Event::Return { .. } | Event::Jump(_) => true,
            _ => false,
        };
        if !is_placed {
            // SAFETY: the event is happening now, on this stack.
            unsafe { tracker.abandon_overwritten(stack, &now) };
        }
        tracker.apply(event, &now);
        self.release();
    }

    /// Lets go, and gives `true`, if the holder finds that the tracker is its parent process's.
    pub fn give_up_if_inherited(&self) -> bool {
        let is_inherited =
            self.forked_ns.get().is_some() || generation::current() == generation::FORKED;
        if is_inherited {
            self.let_go();
        }
        is_inherited
    }

    #[cold]
    #[inline(never)]
    extern "C-unwind" fn catch_up(&self) {
        while !self.deferred.is_empty() && self.hold_unless(stack_pointer(), 0) {
            self.replay();
            self.let_go();
        }
    }

    /// The caller holds the tracker.
    fn replay(&self) {
        while let Some((event, time_ns)) = self.deferred.pop() {
            if self.forked_ns.get().is_none() {
                // SAFETY: the caller holds it.
                unsafe { self.tracker() }.apply(&event, &Now::new(&|| time_ns));
            }
        }
    }

    /// Whether the holder itself has caused an event, as by calling an instrumented `memcpy` or
    /// `clock_gettime`. To defer that would call the function again, without end.
    fn is_own_call(&self, event: &Event) -> bool {
        let open = self.own_calls.get();
        match event {
            Event::Enter(hook) if modules::is_own(hook.call_site) => self.own_calls.set(open + 1),
            Event::Exit(hook) if modules::is_own(hook.call_site) => {
                self.own_calls.set(open.saturating_sub(1));
            }
            _ => return open > 0 || self.careful.is_running(),
        }
        true
    }

    /// Takes the place of a holder that a signal handler has left, or is about to.
    fn take_over(&self, event: &Event, stack: usize) -> bool {
        let holder = self.holder.load(Relaxed);
        let is_left = !self.careful.is_running()
            && match *event {
                Event::Jump(target) => liveness::has_left(holder, target),
                _ => stack.wrapping_sub(holder) < FAR_BYTES && liveness::has_left(holder, stack),
            };
        if is_left {
            self.seize(stack);
        }
        is_left
    }

    /// Holds the tracker, whose holder, if there is one, will never go on.
    #[allow(clippy::mut_from_ref)]
    fn seize(&self, stack: usize) -> &mut Tracker {
        let was_held = self.holder.swap(stack, SeqCst) != 0;
        if was_held {
            self.own_calls.set(0);
            // SAFETY: it is held now.
            unsafe { self.tracker() }.recover(self.deferred.first_time_ns().unwrap_or(0));
        }
        self.replay();
        // SAFETY: as above.
        unsafe { self.tracker() }
    }
}
