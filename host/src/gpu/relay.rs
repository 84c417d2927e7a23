//! Waits for copies, has each reported, and then completes the program's signal for it.
//!
//! The program is waiting too, so this sleeps on the signals themselves. It has a thread of its own
//! because the runtime's signal thread also runs the program's host functions, which may block.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use roctap_support::{Job, Worker, wait_until};

use super::copies::{self, Copy};
use super::hsa::{self, CONDITION_LESS_THAN, Handle, SUCCESS};
use crate::sync::{Node, Stack};

/// The runtime's wait costs time for each signal, so only this many of the oldest copies and as
/// many of the newest are slept on. The rest are looked at every `FULL_SCAN_INTERVAL`.
const WATCHED_AT_EACH_END: usize = 8;
const FULL_SCAN_INTERVAL: Duration = Duration::from_millis(1);
const STOP_LIMIT: Duration = Duration::from_secs(2);

pub struct Relay {
    worker: Worker,
    arrivals: Stack<Copy>,
    /// A signal that drops to zero when there is an arrival.
    bell: AtomicU64,
    is_waiting: AtomicBool,
    must_stop: AtomicBool,
}

pub static RELAY: Relay = Relay {
    worker: Worker::new(),
    arrivals: Stack::new(),
    bell: AtomicU64::new(0),
    is_waiting: AtomicBool::new(false),
    must_stop: AtomicBool::new(false),
};

impl Relay {
    /// Gives `false` if copies cannot be relayed, and so must keep the program's signal.
    pub fn prepare(&'static self) -> bool {
        if self.bell.load(SeqCst) == 0 {
            let mut bell = 0;
            // SAFETY: there are no consumers to list. A bell that lost the race was never shared.
            unsafe {
                if hsa::hsa_signal_create(1, 0, ptr::null(), &mut bell) != SUCCESS {
                    return false;
                }
                if self.bell.compare_exchange(0, bell, SeqCst, SeqCst).is_err() {
                    hsa::hsa_signal_destroy(bell);
                }
            }
        }
        self.wake()
    }

    pub fn expect(&'static self, copy: Box<Node<Copy>>) {
        self.arrivals.push(copy);
        self.wake();
        // SAFETY: `prepare` made the bell, which lasts as long as the runtime.
        unsafe { hsa::hsa_signal_store_screlease(self.bell.load(Relaxed), 0) };
    }

    /// Abandons the copies still running, because their runtime is shutting down.
    pub fn stop(&self) {
        self.must_stop.store(true, SeqCst);
        if wait_until(STOP_LIMIT, || !self.is_waiting.load(SeqCst)) {
            self.arrivals.drain(|copy| copy.abandon());
            // SAFETY: the thread has stopped using the bell. The runtime refuses a null one.
            unsafe { hsa::hsa_signal_destroy(self.bell.swap(0, SeqCst)) };
            self.must_stop.store(false, SeqCst);
        }
    }

    pub fn after_fork(&self) {
        self.worker.forget_thread();
        self.is_waiting.store(false, SeqCst);
        // Dropping a copy would retire the parent's correlation id here too.
        self.arrivals.drain(std::mem::forget);
    }

    fn sleep_on(&self, running: &VecDeque<Box<Node<Copy>>>) {
        const CAPACITY: usize = 1 + 2 * WATCHED_AT_EACH_END;
        const BLOCKED: u32 = 0;
        let mut signals: [Handle; CAPACITY] = [self.bell.load(Relaxed); CAPACITY];
        let watched = watched(running.len()).map(|position| running[position].signal);
        let count =
            1 + signals[1..].iter_mut().zip(watched).map(|(place, signal)| *place = signal).count();
        let (conditions, values) = ([CONDITION_LESS_THAN; CAPACITY], [1; CAPACITY]);
        // The timeout is in the runtime's ticks, which are nanoseconds on Linux.
        let timeout = FULL_SCAN_INTERVAL.as_nanos() as u64;
        // SAFETY: the arrays are long enough, and the signals are ours.
        unsafe {
            hsa::hsa_amd_signal_wait_any(
                count as u32,
                signals.as_ptr(),
                conditions.as_ptr(),
                values.as_ptr(),
                timeout,
                BLOCKED,
                &mut 0,
            );
            hsa::hsa_signal_silent_store_relaxed(signals[0], 1);
        }
    }
}

/// The positions of the oldest and the newest copies.
fn watched(count: usize) -> impl Iterator<Item = usize> {
    let oldest = count.min(WATCHED_AT_EACH_END);
    (0..oldest).chain(count.saturating_sub(WATCHED_AT_EACH_END).max(oldest)..count)
}

/// Finishes the copies at these rising positions that are done.
fn finish_done(running: &mut VecDeque<Box<Node<Copy>>>, positions: impl Iterator<Item = usize>) {
    let mut removed = 0;
    for position in positions {
        // SAFETY: the signal is ours.
        if unsafe { hsa::hsa_signal_load_scacquire(running[position - removed].signal) } < 1 {
            running.remove(position - removed).into_iter().for_each(copies::finish);
            removed += 1;
        }
    }
}

impl Job for Relay {
    const NAME: &'static CStr = c"roctap-copies";

    fn worker(&self) -> &Worker {
        &self.worker
    }

    fn run(&self) {
        let (mut running, mut last_full_scan) = (VecDeque::new(), Instant::now());
        self.is_waiting.store(true, SeqCst);
        while !self.must_stop.load(SeqCst) {
            self.arrivals.drain(|copy| running.push_back(copy));
            let count = running.len();
            if last_full_scan.elapsed() < FULL_SCAN_INTERVAL {
                finish_done(&mut running, watched(count));
            } else {
                finish_done(&mut running, 0..count);
                last_full_scan = Instant::now();
            }
            if running.is_empty() {
                break;
            }
            self.sleep_on(&running);
        }
        running.into_iter().for_each(|copy| copy.abandon());
        self.is_waiting.store(false, SeqCst);
    }
}
