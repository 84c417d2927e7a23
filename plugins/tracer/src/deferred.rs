//! The events of signal handlers that interrupted the tracker, until it is free to take them.
//!
//! All of this is on one thread, but any step may be interrupted by a handler that adds more.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use roctap_plugin_common::memory;

use crate::event::Event;

/// How many events may wait. Only the pages that are used cost memory.
pub const CAPACITY: usize = 1 << 17;

struct Entry {
    /// A handler may jump away between claiming an entry and filling it.
    is_filled: AtomicBool,
    value: Cell<MaybeUninit<(Event, u64)>>,
}

type Entries = [Entry; CAPACITY];

#[derive(Default)]
pub struct Deferred {
    claimed: AtomicUsize,
    taken: Cell<usize>,
    entries: AtomicPtr<Entries>,
}

impl Deferred {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.waiting() == 0
    }

    /// How many have come since it was last empty.
    #[inline(always)]
    pub fn waiting(&self) -> usize {
        self.claimed.load(Relaxed)
    }

    /// Gives `false` if there is no room.
    pub fn push(&self, event: Event, time_ns: u64) -> bool {
        let claim = |claimed| (claimed < CAPACITY).then_some(claimed + 1);
        let Some(entries) = self.entries().or_else(|| self.allocate()) else { return false };
        let Ok(index) = self.claimed.fetch_update(Acquire, Relaxed, claim) else { return false };
        entries[index].value.set(MaybeUninit::new((event, time_ns)));
        entries[index].is_filled.store(true, Release);
        true
    }

    /// The oldest event, and its time. Only the tracker's holder may take one.
    pub fn pop(&self) -> Option<(Event, u64)> {
        loop {
            let taken = self.taken.get();
            if taken < self.claimed.load(Acquire) {
                let entry = self.entries()?.get(taken)?;
                let value = entry.read();
                entry.is_filled.store(false, Release);
                self.taken.set(taken + 1);
                if value.is_some() {
                    return value;
                }
            } else {
                // If this is cut short, the entries are passed over again, as none is filled.
                self.taken.set(0);
                if self.claimed.compare_exchange(taken, 0, Release, Relaxed).is_ok() {
                    return None;
                }
            }
        }
    }

    /// When the first handler began. What it interrupted must not be dated after that.
    pub fn first_time_ns(&self) -> Option<u64> {
        Some(self.entries()?.get(self.taken.get())?.read()?.1)
    }

    fn entries(&self) -> Option<&Entries> {
        // SAFETY: the pointer is null or the box from `allocate`, which lives as long as `self`.
        unsafe { self.entries.load(Acquire).as_ref() }
    }

    fn allocate(&self) -> Option<&Entries> {
        let new = Box::into_raw(memory::try_zeroed::<Entries>()?);
        // Zeros are entries that are not filled.
        if self.entries.compare_exchange(ptr::null_mut(), new.cast(), Release, Relaxed).is_err() {
            // SAFETY: it is the box above, which nothing else has seen.
            drop(unsafe { Box::from_raw(new) });
        }
        self.entries()
    }
}

impl Entry {
    fn read(&self) -> Option<(Event, u64)> {
        // SAFETY: the flag is set only after the value is.
        self.is_filled.load(Acquire).then(|| unsafe { self.value.get().assume_init() })
    }
}

impl Drop for Deferred {
    fn drop(&mut self) {
        if self.entries().is_some() {
            // SAFETY: it is the box from `allocate`.
            drop(unsafe { Box::from_raw(*self.entries.get_mut()) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_come_back_in_order_and_the_room_is_used_again() {
        let deferred = Deferred::default();
        for _ in 0..2 {
            let taken = (0..).take_while(|&time_ns| deferred.push(Event::PopRange, time_ns));
            assert_eq!((taken.count(), deferred.first_time_ns()), (CAPACITY, Some(0)));
            assert!(std::iter::from_fn(|| deferred.pop()).map(|it| it.1).eq(0..CAPACITY as u64));
            assert!(deferred.is_empty() && deferred.first_time_ns().is_none());
        }
    }
}
