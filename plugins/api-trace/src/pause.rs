//! Follows `roctxProfilerPause` and `roctxProfilerResume`.
//!
//! A pause stops the context that has the calls, kernels and copies, so it costs nothing while it
//! lasts, and the host still reports the end of whatever had begun. ROCTx calls stay subscribed,
//! because a range may begin on one side of a pause and end on the other.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use roctap_plugin_api::abi::*;

use crate::host::Host;

static CONTEXT: OnceLock<rocprofiler_context_id_t> = OnceLock::new();
static IS_PAUSED: AtomicBool = AtomicBool::new(false);

/// Takes charge of `context`, and starts it unless the program is to ask for that.
pub fn control(
    host: &Host,
    context: rocprofiler_context_id_t,
    is_paused: bool,
) -> Result<(), String> {
    CONTEXT.get_or_init(|| context);
    IS_PAUSED.store(is_paused, SeqCst);
    if is_paused { Ok(()) } else { host.start_context(context) }
}

#[inline(always)]
pub fn is_paused() -> bool {
    IS_PAUSED.load(Relaxed)
}

/// For the whole process. Requests do not nest: the last one holds.
pub fn request(host: &Host, mut pause: bool) -> Result<(), String> {
    let Some(&context) = CONTEXT.get().filter(|_| IS_PAUSED.swap(pause, SeqCst) != pause) else {
        return Ok(());
    };
    loop {
        if pause { host.stop_context(context) } else { host.start_context(context) }?;
        // Another thread's later request may have reached the host before this one did.
        if IS_PAUSED.load(SeqCst) == pause {
            return Ok(());
        }
        pause = !pause;
    }
}

/// Which of a thread's pushed ranges were left out, so that their pops are too.
#[derive(Clone, Copy, Default)]
struct Pushed {
    /// One bit for each range, the innermost lowest.
    left_out: u64,
    /// How many more ranges are open than fit. They are all left out.
    beyond: u64,
}

thread_local! {
    static PUSHED: Cell<Pushed> = const { Cell::new(Pushed { left_out: 0, beyond: 0 }) };
}

/// Whether the range that is being pushed is recorded.
pub fn push() -> bool {
    let (mut pushed, is_paused) = (PUSHED.get(), is_paused());
    match pushed.left_out.leading_zeros() {
        0 => pushed.beyond += 1,
        _ => pushed.left_out = pushed.left_out << 1 | u64::from(is_paused),
    }
    PUSHED.set(pushed);
    !is_paused && pushed.beyond == 0
}

/// Whether the range that is being popped was recorded.
pub fn pop() -> bool {
    let Pushed { left_out, beyond } = PUSHED.get();
    PUSHED.set(match beyond {
        0 => Pushed { left_out: left_out >> 1, beyond },
        _ => Pushed { left_out, beyond: beyond - 1 },
    });
    beyond == 0 && left_out & 1 == 0
}

/// The ids of started ranges that were left out, inverted so that zero is an empty slot. If one is
/// displaced its stop is recorded, and a reader ignores a stop that has no start.
static LEFT_OUT: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; _];

pub fn leave_out_range(id: u64) {
    LEFT_OUT[id as usize % LEFT_OUT.len()].store(!id, Relaxed);
}

/// Whether the range that is being stopped was recorded.
pub fn stop_range(id: u64) -> bool {
    let slot = &LEFT_OUT[id as usize % LEFT_OUT.len()];
    slot.load(Relaxed) != !id || slot.compare_exchange(!id, 0, Relaxed, Relaxed).is_err()
}
