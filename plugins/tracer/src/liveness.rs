//! Tells from stack addresses which open frames are gone.
//!
//! No exit hook runs for a function that `longjmp` or `pthread_exit` leaves, nor under clang for one
//! that an exception leaves. Each frame has a *slot*, where the stack holds its return address. A
//! callee's slot is below its caller's, and an inlined function shares that of its host.
//!
//! Frames are given outermost first, after a root whose slot is above everything. One that is not a
//! function has the slot of the frame before it.

use roctap_support::valgrind;

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use crate::event::Hook;
use crate::tracker::Frame;

/// The search for a return address gives up in a frame larger than this.
const MAX_FRAME_BYTES: usize = 1 << 20;

/// An address this far from every frame is taken to be on another stack, such as a coroutine's.
pub const FAR_BYTES: usize = 32 << 10;

/// A function's own entry hook comes within this many bytes of its start.
const PROLOGUE_BYTES: usize = 256;

/// The slot of the function that has called a hook. A saved copy of the address may give one that is
/// too low, but it is still inside the function's frame.
///
/// # Safety
/// The arguments are those of a hook that is running.
pub unsafe fn find_slot(stack: *const usize, call_site: usize) -> usize {
    let words = if call_site == 0 { 0 } else { MAX_FRAME_BYTES / size_of::<usize>() };
    let mut above = (1..words).map(|word| stack.wrapping_add(word));
    // SAFETY: the search ends at the slot at the latest, so it reads only the caller's frame.
    let found =
        valgrind::unchecked(|| above.find(|word| unsafe { word.read_volatile() } == call_site));
    found.unwrap_or(stack.wrapping_add(1)).addr()
}

/// The first frame that cannot be open when a function is entered.
pub fn dead_at_entry(frames: &[Frame], hook: &Hook) -> Option<usize> {
    let first = first_at_or_below(frames, hook.slot)?;
    let host = &frames[first];
    if host.call_site != hook.call_site || is_own_entry(hook, host) {
        return dead_at(frames, hook.slot);
    }
    // The function is inlined into the host, and other such frames may rightly be open.
    (first..frames.len()).find(|&index| {
        let frame = &frames[index];
        let is_another_call = index > first && frame.caller == host.caller;
        let is_entered_again = frame.caller == hook.caller && frame.key == hook.function;
        frame.is_function()
            && (frame.call_site != hook.call_site || is_another_call || is_entered_again)
    })
}

/// The first frame that `longjmp` leaves, on its way to the stack pointer `target`.
pub fn dead_at_jump(frames: &[Frame], target: usize) -> Option<usize> {
    let dead = dead_at(frames, target.wrapping_sub(1));
    // A function that calls `setjmp` is never inlined, but what it has called since may be.
    let live = frames[..dead.unwrap_or(frames.len())].iter().enumerate();
    let mut functions = live.rev().filter(|(_, frame)| frame.is_function()).peekable();
    let call_site = functions.peek().map(|(_, frame)| frame.call_site);
    let alike = functions
        .take_while(|(_, frame)| Some(frame.call_site) == call_site && frame.stack < target);
    let host = alike.filter(|(_, frame)| frame.stack + size_of::<usize>() == target).last();
    host.map(|(index, _)| index + 1).filter(|&next| next < frames.len()).or(dead)
}

/// The first frame that the stack no longer holds, for an event whose own place on it says little: it
/// comes through other code, or has arguments on the stack.
///
/// # Safety
/// `stack` is the calling thread's stack pointer, now or a few calls ago.
pub unsafe fn overwritten(frames: &[Frame], stack: usize) -> Option<usize> {
    /// No stack is this small, so what lies this near above its pointer is not on another.
    const REACH_BYTES: usize = 4096;
    /// Arguments that were still on the stack when an inlined caller began.
    const SLACK_BYTES: usize = 256;
    const MOST_FRAMES: usize = 16;

    let is_overwritten = |index: usize| {
        let (frame, below) = (&frames[index], frames[..index].iter().rev());
        // SAFETY: only addresses within the reach are passed.
        let holds = |at: usize| unsafe { (at as *const usize).read_volatile() } == frame.call_site;
        if frame.call_site == 0 || holds(frame.slot) {
            return false;
        }
        // The slot may have been too low.
        let caller = below
            .take(MOST_FRAMES)
            .find(|below| below.call_site != frame.call_site && below.is_function());
        caller.is_some_and(|caller| {
            let end = caller.slot.min(caller.stack.saturating_add(SLACK_BYTES));
            end.wrapping_sub(stack) < REACH_BYTES
                && !valgrind::unchecked(|| (frame.slot..end).step_by(8).any(holds))
        })
    };
    let above = (1..frames.len()).rev().filter(|&index| frames[index].is_function());
    let near = above
        .take(MOST_FRAMES)
        .take_while(|&index| frames[index].slot.abs_diff(stack) < REACH_BYTES);
    near.filter(|&index| frames[index].slot >= stack && is_overwritten(index)).last()
}

/// The frame that an exit hook ends.
pub fn exited(frames: &[Frame], hook: &Hook) -> Option<usize> {
    let is_of_function =
        |&index: &usize| frames[index].is_function() && frames[index].key == hook.function;
    let mut candidates = (1..frames.len()).rev().filter(is_of_function);
    let fits = |&index: &usize| is_exit_of(&frames[index], &frames[index - 1], hook);
    candidates.clone().find(fits).or_else(|| candidates.next())
}

/// Whether a hook of a frame's function is for this call, and not for one further out.
#[inline(always)]
pub fn is_exit_of(frame: &Frame, parent: &Frame, hook: &Hook) -> bool {
    // A function may end by jumping to the hook, with its own frame already gone.
    hook.stack < frame.slot || hook.caller == hook.call_site && hook.stack < parent.slot
}

/// Whether code at the stack address `here` has left the code at `there` for good.
pub fn has_left(there: usize, here: usize) -> bool {
    let signal_stack = signal_stack();
    match (signal_stack.contains(&there), signal_stack.contains(&here)) {
        (true, false) => true,
        (false, true) => false,
        _ => there <= here,
    }
}

fn first_at_or_below(frames: &[Frame], slot: usize) -> Option<usize> {
    (1..frames.len()).rev().take_while(|&index| frames[index].slot <= slot).last()
}

/// The first frame that is gone once the thread runs at the stack address `here`.
fn dead_at(frames: &[Frame], here: usize) -> Option<usize> {
    if frames.len() < 2 {
        return None;
    }
    // A handler's stack may lie anywhere.
    let signal_stack = signal_stack();
    let is_handling = signal_stack.contains(&here);
    let is_gone = |&index: &usize| match signal_stack.contains(&frames[index].slot) {
        is_there if is_there == is_handling => frames[index].slot <= here,
        is_there => is_there,
    };
    let first = (1..frames.len()).rev().take_while(is_gone).last()?;
    let is_near = |frame: &Frame| frame.slot.abs_diff(here) < FAR_BYTES;
    let was_handler = signal_stack.contains(&frames[first].slot);
    (was_handler || is_near(&frames[first]) || is_near(&frames[first - 1])).then_some(first)
}

/// Whether the hook is the first in the function's own code. Through a pointer, one call site can lead
/// to many functions, which would otherwise pass for inlined into the first.
fn is_own_entry(hook: &Hook, host: &Frame) -> bool {
    let bytes = hook.caller.wrapping_sub(hook.function);
    if hook.caller == host.caller || bytes >= PROLOGUE_BYTES {
        return false;
    }
    // SAFETY: both ends are in code, and they are less than a page apart.
    let code = unsafe { slice::from_raw_parts(hook.function as *const u8, bytes) };
    // Where a call that ends at `end` leads, or the word that it goes through.
    let target = |end: usize| match *code.get(..end)? {
        [.., 0xe8, a, b, c, d] | [.., 0xff, 0x15, a, b, c, d] => {
            Some(end.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]) as isize))
        }
        _ => None,
    };
    target(bytes).is_some() && (0..bytes).all(|end| target(end) != target(bytes))
}

fn signal_stack() -> Range<usize> {
    let mut stack = MaybeUninit::<libc::stack_t>::zeroed();
    // SAFETY: this only reads the setting, into a struct for which zeros are valid too.
    let stack = unsafe {
        libc::sigaltstack(std::ptr::null(), stack.as_mut_ptr());
        stack.assume_init()
    };
    stack.ss_sp.addr()..stack.ss_sp.addr().wrapping_add(stack.ss_size)
}
