//! The hooks of instrumented functions.
//!
//! In the usual cases each only jumps on to the next step, and so need save no register. Each takes
//! the host's arguments, or the held tracker in place of the last.

use std::ffi::c_void;

use crate::event::{Event, Hook};
use crate::liveness;
use crate::thread::{self, Thread};
use crate::tracker::Known;
use crate::tree::Path;

const ENTER: bool = true;
const EXIT: bool = false;

type Pointer = *mut c_void;

/// # Safety
/// `stack` is that of a hook that is running.
#[inline(always)]
unsafe fn hook_of(function: Pointer, call_site: Pointer, stack: *const Pointer) -> Hook {
    // SAFETY: it points to the hook's return address.
    let caller = unsafe { *stack }.addr();
    Hook {
        function: function.addr(),
        call_site: call_site.addr(),
        caller,
        stack: stack.addr(),
        slot: 0,
    }
}

pub unsafe extern "C-unwind" fn on_enter(
    function: Pointer,
    call_site: Pointer,
    stack: *const Pointer,
    word: *mut Pointer,
) {
    // SAFETY: the arguments are the host's, and the tracker is used only while it is held.
    unsafe {
        let Some(held) = thread::from_word(*word).filter(|it| it.try_hold(stack.addr())) else {
            return deliver::<ENTER>(function, call_site, stack, word);
        };
        let hook = hook_of(function, call_site, stack);
        match held.tracker().recognize_latest(&hook) {
            Some(known) => enter_known(function, call_site, stack, held, (&hook, known)),
            None => enter_searching(function, call_site, stack, held),
        }
    }
}

#[inline(never)]
unsafe extern "C-unwind" fn enter_searching(
    function: Pointer,
    call_site: Pointer,
    stack: *const Pointer,
    held: &Thread,
) {
    // SAFETY: as for `on_enter`, which holds the tracker.
    unsafe {
        let hook = hook_of(function, call_site, stack);
        match held.tracker().recognize(&hook) {
            Some(known) => enter_known(function, call_site, stack, held, (&hook, known)),
            None => apply::<ENTER>(function, call_site, stack, held),
        }
    }
}

#[inline(always)]
unsafe fn enter_known(
    function: Pointer,
    call_site: Pointer,
    stack: *const Pointer,
    held: &Thread,
    (hook, known): (&Hook, Known),
) {
    // SAFETY: as for `on_enter`, which holds the tracker.
    unsafe {
        match held.tracker().try_skip(hook, known) {
            true => held.release(),
            false => enter_timed(function, call_site, stack, held, known.path, known.frame_bytes),
        }
    }
}

#[inline(never)]
unsafe extern "C-unwind" fn enter_timed(
    function: Pointer,
    call_site: Pointer,
    stack: *const Pointer,
    held: &Thread,
    path: &'static Path,
    frame_bytes: usize,
) {
    // SAFETY: as for `on_enter`, which holds the tracker.
    unsafe {
        let (now_ns, hook) = (held.try_now_ns(), hook_of(function, call_site, stack));
        let known = Known { path, counters: path.counters, frame_bytes };
        match now_ns.is_some_and(|now_ns| held.tracker().try_time(&hook, known, now_ns)) {
            true => held.release(),
            false => apply::<ENTER>(function, call_site, stack, held),
        }
    }
}

pub unsafe extern "C-unwind" fn on_exit(
    function: Pointer,
    call_site: Pointer,
    stack: *const Pointer,
    word: *mut Pointer,
) {
    // SAFETY: the arguments are the host's, and the tracker is used only while it is held.
    unsafe {
        let Some(held) = thread::from_word(*word).filter(|it| it.try_hold(stack.addr())) else {
            return deliver::<EXIT>(function, call_site, stack, word);
        };
        match held.tracker().ends_plain_top(&hook_of(function, call_site, stack)) {
            true if held.tracker().try_end_skipped() => held.release(),
            true => exit_timed(function, call_site, stack, held),
            false => apply::<EXIT>(function, call_site, stack, held),
        }
    }
}

#[inline(never)]
unsafe extern "C-unwind" fn exit_timed(
    function: Pointer,
    call_site: Pointer,
    stack: *const Pointer,
    held: &Thread,
) {
    // SAFETY: as for `on_exit`, which holds the tracker.
    unsafe {
        match held.try_now_ns().is_some_and(|now_ns| held.tracker().try_end_timed(now_ns)) {
            true => held.release(),
            false => apply::<EXIT>(function, call_site, stack, held),
        }
    }
}

#[cold]
#[inline(never)]
unsafe extern "C-unwind" fn deliver<const IS_ENTRY: bool>(
    function: Pointer,
    call_site: Pointer,
    stack: *const Pointer,
    word: *mut Pointer,
) {
    // SAFETY: the arguments are the host's.
    unsafe {
        // A word that is set and leads to no state belongs to a thread that has ended.
        if (*word).is_null() || thread::from_word(*word).is_some() {
            thread::deliver(
                &event_of(IS_ENTRY, function, call_site, stack),
                stack.addr(),
                word.as_mut(),
            );
        }
    }
}

#[cold]
#[inline(never)]
unsafe extern "C-unwind" fn apply<const IS_ENTRY: bool>(
    function: Pointer,
    call_site: Pointer,
    stack: *const Pointer,
    held: &Thread,
) {
    // SAFETY: the arguments are the host's.
    let event = unsafe { event_of(IS_ENTRY, function, call_site, stack) };
    if held.give_up_if_inherited() {
        return thread::deliver(&event, stack.addr(), None);
    }
    held.apply_and_release(&event, stack.addr());
}

/// # Safety
/// The arguments are those of a hook that is running.
unsafe fn event_of(
    is_entry: bool,
    function: Pointer,
    call_site: Pointer,
    stack: *const Pointer,
) -> Event {
    // SAFETY: the caller vouches for them.
    unsafe {
        let hook = hook_of(function, call_site, stack);
        match is_entry {
            ENTER => Event::Enter(Hook {
                slot: liveness::find_slot(stack.cast(), hook.call_site),
                ..hook
            }),
            EXIT => Event::Exit(hook),
        }
    }
}
