//! Remembers which ROCTx ranges began during a pause, so that their ends are left out too.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::pause::is_paused;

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

pub fn leave_out(id: u64) {
    LEFT_OUT[id as usize % LEFT_OUT.len()].store(!id, Relaxed);
}

/// Whether the range that is being stopped was recorded.
pub fn stop(id: u64) -> bool {
    let slot = &LEFT_OUT[id as usize % LEFT_OUT.len()];
    slot.load(Relaxed) != !id || slot.compare_exchange(!id, 0, Relaxed, Relaxed).is_err()
}
