//! The kernels that a compute queue has launched, and that have yet to complete.
//!
//! A packet without the barrier bit starts beside them, and each completes when its own time is up.

use std::sync::atomic::Ordering::{Acquire, Release};

use crate::aql::amd_queue;
use crate::clock::Time;
use crate::memory::Fault;
use crate::queue::{Halt, Queue};
use crate::signal::Signal;

/// While kernels run, the next packet most likely has to wait for them, so it is looked for seldom.
const BUSY_PAUSE_US: u32 = 2000;

pub struct Running<'a> {
    queue: &'a Queue,
    /// Each with its completion signal. The first to end is the last.
    kernels: Vec<([Time; 2], u64)>,
}

impl<'a> Running<'a> {
    pub fn on(queue: &'a Queue) -> Self {
        Self { queue, kernels: Vec::new() }
    }

    pub fn add(&mut self, span: [Time; 2], signal: u64) {
        let later = self.kernels.partition_point(|([_, end], _)| *end > span[1]);
        self.kernels.insert(later, (span, signal));
    }

    /// Waits until all have completed.
    pub fn drain(&mut self) -> Result<(), Halt> {
        while let Some((span, signal)) = self.kernels.pop() {
            self.queue.sleep_until(span[1])?;
            complete(self.queue, signal, span)?;
        }
        Ok(())
    }

    /// Like [`Queue::poll_until`], and meanwhile completes the kernels that end.
    pub fn poll_until(
        &mut self,
        mut done: impl FnMut() -> Result<bool, Fault>,
    ) -> Result<(), Halt> {
        while let Some(&(span, signal)) = self.kernels.last() {
            let now = Time::now();
            if span[1] <= now {
                self.kernels.pop();
                complete(self.queue, signal, span)?;
            } else if done()? {
                return Ok(());
            } else {
                self.queue.sleep_until(span[1].min(now.plus_us(BUSY_PAUSE_US)))?;
            }
        }
        self.queue.poll_until(done)
    }
}

/// As on hardware, the signal gets the times only if the queue has profiling on.
pub fn complete(queue: &Queue, signal: u64, [start, end]: [Time; 2]) -> Result<(), Fault> {
    if signal == 0 {
        return Ok(());
    }
    let signal = Signal::at(queue, signal);
    let properties = queue.memory().atomic_u32(amd_queue::address(queue, amd_queue::PROPERTIES))?;
    if properties.load(Acquire) & amd_queue::PROPERTY_PROFILING != 0 {
        signal.stamp(start, end)?;
    }
    signal.update(|value| _ = value.fetch_sub(1, Release))
}
