//! HSA signals as the device sees them: an `amd_signal_t`, whose address is the signal's handle.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use crate::clock::Time;
use crate::memory::Fault;
use crate::queue::Queue;

const VALUE: u64 = 8;
const EVENT_MAILBOX: u64 = 16;
const EVENT_ID: u64 = 24;
const START_TICKS: u64 = 32;
const END_TICKS: u64 = 40;

pub struct Signal<'a> {
    queue: &'a Queue,
    handle: u64,
}

impl<'a> Signal<'a> {
    pub fn at(queue: &'a Queue, handle: u64) -> Self {
        Self { queue, handle }
    }

    pub fn value(&self) -> Result<i64, Fault> {
        Ok(self.field(VALUE)?.load(Acquire) as i64)
    }

    pub fn stamp(&self, start: Time, end: Time) -> Result<(), Fault> {
        self.field(START_TICKS)?.store(start.ticks(self.queue.gpu), Relaxed);
        self.field(END_TICKS)?.store(end.ticks(self.queue.gpu), Relaxed);
        Ok(())
    }

    /// Changes the value, and wakes whoever sleeps on it.
    pub fn update(&self, change: impl FnOnce(&AtomicU64)) -> Result<(), Fault> {
        // Read before the change, after which the owner may free the signal.
        let interrupts = self.field(EVENT_MAILBOX)?.load(Relaxed) != 0;
        let event_id = self.queue.memory().read(self.handle + EVENT_ID)?;
        change(self.field(VALUE)?);
        if interrupts {
            self.queue.device.events.interrupt(event_id);
        }
        Ok(())
    }

    fn field(&self, offset: u64) -> Result<&'static AtomicU64, Fault> {
        self.queue.memory().atomic_u64(self.handle + offset)
    }
}
