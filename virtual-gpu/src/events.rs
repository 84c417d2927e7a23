//! The driver's events: how the device wakes a runtime thread that waits for a signal or a fault.
//!
//! A waiter passes the age of each event as it last saw it, and gets the current age back. An event
//! has fired if it is signalled or its age differs, so a wake-up just before the wait is not lost.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::gpu::Gpu;
use crate::kfd::{self, Errno, EventData};

#[derive(Default)]
pub struct Events {
    by_id: Mutex<BTreeMap<u32, Event>>,
    changed: Condvar,
}

struct Event {
    kind: u32,
    auto_reset: bool,
    signalled: bool,
    age: u64,
    fault: Option<(Gpu, u64)>,
}

impl Event {
    fn has_fired(&self, waiter: &EventData) -> bool {
        let seen = waiter.payload[0];
        self.signalled || (self.kind == kfd::EVENT_TYPE_SIGNAL && seen != 0 && seen != self.age)
    }

    fn deliver(&mut self, waiter: &mut EventData) {
        self.signalled &= !self.auto_reset;
        if self.kind == kfd::EVENT_TYPE_SIGNAL {
            waiter.payload[0] = self.age;
        } else if let Some((gpu, address)) = self.fault {
            let page_not_present = 1;
            waiter.payload = [page_not_present, 0, address, gpu.kfd_id().into()];
        }
    }
}

impl Events {
    /// Returns the new event's id, which is never 0.
    pub fn create(&self, kind: u32, auto_reset: bool) -> Result<u32, Errno> {
        let mut events = self.lock();
        let in_a_row = events.keys().zip(1..).take_while(|&(&id, next)| id == next).count();
        let id = in_a_row as u32 + 1;
        if id >= kfd::EVENT_LIMIT {
            return Err(libc::ENOSPC);
        }
        events.insert(id, Event { kind, auto_reset, signalled: false, age: 1, fault: None });
        Ok(id)
    }

    pub fn destroy(&self, id: u32) -> Result<(), Errno> {
        self.lock().remove(&id).ok_or(libc::EINVAL)?;
        self.changed.notify_all();
        Ok(())
    }

    pub fn set(&self, id: u32) -> Result<(), Errno> {
        {
            let mut events = self.lock();
            let event = events.get_mut(&id).ok_or(libc::EINVAL)?;
            event.signalled = true;
            event.age += 1;
        }
        self.changed.notify_all();
        Ok(())
    }

    pub fn reset(&self, id: u32) -> Result<(), Errno> {
        self.lock().get_mut(&id).ok_or(libc::EINVAL)?.signalled = false;
        Ok(())
    }

    /// Sets an event on the device's behalf. Its owner may have destroyed it by now.
    pub fn interrupt(&self, id: u32) {
        let _ = self.set(id);
    }

    /// Tells the runtime of a memory fault.
    pub fn raise_fault(&self, gpu: Gpu, address: u64) {
        for event in self.lock().values_mut().filter(|e| e.kind == kfd::EVENT_TYPE_MEMORY) {
            event.signalled = true;
            event.fault = Some((gpu, address));
        }
        self.changed.notify_all();
    }

    /// Waits for one or all of `waiters`, and returns whether that happened in time.
    pub fn wait(
        &self,
        waiters: &mut [EventData],
        all: bool,
        timeout: Duration,
    ) -> Result<bool, Errno> {
        let deadline = Instant::now() + timeout;
        let needed = if all { waiters.len() } else { 1 };
        let mut events = self.lock();
        loop {
            let mut fired = Vec::new();
            for (index, waiter) in waiters.iter().enumerate() {
                if events.get(&waiter.event_id).ok_or(libc::EIO)?.has_fired(waiter) {
                    fired.push(index);
                }
            }
            if fired.len() >= needed {
                for index in fired {
                    let waiter = &mut waiters[index];
                    events.entry(waiter.event_id).and_modify(|event| event.deliver(waiter));
                }
                return Ok(true);
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(false);
            };
            let woken = self.changed.wait_timeout(events, left);
            events = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<u32, Event>> {
        self.by_id.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waiter(event_id: u32) -> EventData {
        EventData { payload: [1, 0, 0, 0], extension: 0, event_id }
    }

    #[test]
    fn every_waiter_sees_one_setting_exactly_once() {
        let events = Events::default();
        let id = events.create(kfd::EVENT_TYPE_SIGNAL, true).unwrap();
        let poll = |waiters: &mut [EventData]| events.wait(waiters, false, Duration::ZERO);
        let mut threads = [[waiter(id)], [waiter(id)]];
        events.set(id).unwrap();
        assert_eq!(threads.each_mut().map(|waiters| poll(waiters)), [Ok(true); 2]);
        assert_eq!(threads.each_mut().map(|waiters| poll(waiters)), [Ok(false); 2]);
        events.destroy(id).unwrap();
        assert_eq!(poll(&mut threads[0]), Err(libc::EIO));
    }

    #[test]
    fn waiting_for_all_needs_all() {
        let events = Events::default();
        let mut waiters = [1, 2].map(|_| waiter(events.create(0, true).unwrap()));
        events.set(1).unwrap();
        assert_eq!(events.wait(&mut waiters, true, Duration::ZERO), Ok(false));
        events.set(2).unwrap();
        assert_eq!(events.wait(&mut waiters, true, Duration::ZERO), Ok(true));
    }

    #[test]
    fn ids_run_out_and_are_reused() {
        let events = Events::default();
        assert!((1..kfd::EVENT_LIMIT).all(|id| events.create(0, false) == Ok(id)));
        assert_eq!(events.create(0, false), Err(libc::ENOSPC));
        events.destroy(7).unwrap();
        assert_eq!(events.create(0, false), Ok(7));
    }
}
