//! Asks the runtime for a kernel's private memory, as the firmware does, and gives it back.
//!
//! The queue stops and puts a code in its inactive signal. The runtime's handler then changes the
//! queue's scratch, and clears the signal. No kernel runs, so the memory itself is never touched.

use std::sync::atomic::Ordering::{Acquire, Release};

use crate::aql::amd_queue;
use crate::queue::{Halt, Queue};
use crate::signal::Signal;

const INSUFFICIENT_SCRATCH: u64 = 1;
const RECLAIM_SCRATCH: u64 = 512;

/// Runs `kernel` once the queue has `lane_bytes` for each work-item. Scratch that the runtime lent
/// for one dispatch goes back before the dispatch counts as complete.
pub fn with_scratch<R>(
    queue: &Queue,
    lane_bytes: u32,
    kernel: impl FnOnce() -> Result<R, Halt>,
) -> Result<R, Halt> {
    let field = |offset| queue.memory().atomic_u32(amd_queue::address(queue, offset));
    let (granted, properties) =
        (field(amd_queue::SCRATCH_LANE_BYTES)?, field(amd_queue::PROPERTIES)?);
    let is_single_use = || properties.load(Acquire) & amd_queue::PROPERTY_SCRATCH_ONCE != 0;
    while granted.load(Acquire) < lane_bytes {
        ask(queue, INSUFFICIENT_SCRATCH)?;
    }
    let result = kernel()?;
    if is_single_use() {
        ask(queue, RECLAIM_SCRATCH)?;
        // The runtime clears this after the signal.
        queue.poll_until(|| Ok(!is_single_use()))?;
    }
    Ok(result)
}

/// If the runtime refuses, the queue stays stopped until it is destroyed.
fn ask(queue: &Queue, code: u64) -> Result<(), Halt> {
    let handle = queue.memory().read(amd_queue::address(queue, amd_queue::INACTIVE_SIGNAL))?;
    let signal = Signal::at(queue, handle);
    signal.update(|value| value.store(code, Release))?;
    queue.poll_until(|| Ok(signal.value()? == 0))
}
