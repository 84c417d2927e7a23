//! Waits for copies, has each reported, and then completes the program's signal for it.
//!
//! The program is waiting too, so this sleeps on the signals themselves. It has a thread of its own
//! because the runtime's signal thread also runs the program's host functions, which may block.
//!
//! The sleep never times out: some releases of `hsa_amd_signal_wait_any` then index an array by -1.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};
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

/// Rings the bell every `FULL_SCAN_INTERVAL` while there are copies that the relay does not sleep on.
struct Ticker {
    worker: Worker,
    is_wanted: AtomicBool,
    is_ticking: AtomicBool,
}

static TICKER: Ticker = Ticker {
    worker: Worker::new(),
    is_wanted: AtomicBool::new(false),
    is_ticking: AtomicBool::new(false),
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
        self.ring();
    }

    fn ring(&self) {
        let bell = self.bell.load(SeqCst);
        if bell != 0 {
            // SAFETY: `prepare` made the bell, which lasts as long as the runtime.
            unsafe { hsa::hsa_signal_store_screlease(bell, 0) };
        }
    }

    /// Abandons the copies still running, because their runtime is shutting down.
    pub fn stop(&self) {
        self.must_stop.store(true, SeqCst);
        self.ring();
        let is_quiet = || !self.is_waiting.load(SeqCst) && !TICKER.is_ticking.load(SeqCst);
        if wait_until(STOP_LIMIT, is_quiet) {
            self.arrivals.drain(|copy| copy.abandon());
            // SAFETY: the threads have stopped using the bell. The runtime refuses a null one.
            unsafe { hsa::hsa_signal_destroy(self.bell.swap(0, SeqCst)) };
            self.must_stop.store(false, SeqCst);
        }
    }

    pub fn after_fork(&self) {
        self.worker.forget_thread();
        self.is_waiting.store(false, SeqCst);
        TICKER.worker.forget_thread();
        TICKER.is_wanted.store(false, SeqCst);
        TICKER.is_ticking.store(false, SeqCst);
        // Dropping a copy would retire the parent's correlation id here too.
        self.arrivals.drain(std::mem::forget);
    }

    fn sleep_on(&self, running: &VecDeque<Box<Node<Copy>>>) {
        const CAPACITY: usize = 1 + 2 * WATCHED_AT_EACH_END;
        const BLOCKED: u32 = 0;
        const FOR_EVER: u64 = u64::MAX;
        if !TICKER.set(running.len() >= CAPACITY) {
            return std::thread::sleep(FULL_SCAN_INTERVAL);
        }
        let mut signals: [Handle; CAPACITY] = [self.bell.load(Relaxed); CAPACITY];
        let watched = watched(running.len()).map(|position| running[position].signal);
        let count =
            1 + signals[1..].iter_mut().zip(watched).map(|(place, signal)| *place = signal).count();
        let (conditions, values) = ([CONDITION_LESS_THAN; CAPACITY], [1; CAPACITY]);
        // SAFETY: the arrays are long enough, and the signals are ours.
        unsafe {
            hsa::hsa_amd_signal_wait_any(
                count as u32,
                signals.as_ptr(),
                conditions.as_ptr(),
                values.as_ptr(),
                FOR_EVER,
                BLOCKED,
                &mut 0,
            );
            hsa::hsa_signal_silent_store_relaxed(signals[0], 1);
        }
        // Whoever rang before that store must be seen by what follows.
        fence(SeqCst);
    }
}

impl Ticker {
    /// Gives `false` if ticks are wanted and there is no thread for them.
    fn set(&'static self, is_wanted: bool) -> bool {
        let was_wanted = self.is_wanted.swap(is_wanted, SeqCst);
        let is_served = !is_wanted || was_wanted || self.wake();
        self.is_wanted.store(is_wanted && is_served, SeqCst);
        is_served
    }
}

impl Job for Ticker {
    const NAME: &'static CStr = c"roctap-ticks";

    fn worker(&self) -> &Worker {
        &self.worker
    }

    fn run(&self) {
        self.is_ticking.store(true, SeqCst);
        while self.is_wanted.load(SeqCst) {
            std::thread::sleep(FULL_SCAN_INTERVAL);
            RELAY.ring();
        }
        self.is_ticking.store(false, SeqCst);
    }
}

/// The positions of the oldest and the newest copies.
fn watched(count: usize) -> impl DoubleEndedIterator<Item = usize> {
    let oldest = count.min(WATCHED_AT_EACH_END);
    (0..oldest).chain(count.saturating_sub(WATCHED_AT_EACH_END).max(oldest)..count)
}

fn is_done(copy: &Copy) -> bool {
    // SAFETY: the signal is ours.
    unsafe { hsa::hsa_signal_load_scacquire(copy.signal) < 1 }
}

/// Finishes those of the oldest `count` copies that are done.
///
/// An engine works in order, so a program may take its last copy's signal for those of all. So the
/// newest is looked at first, and the oldest is finished first.
fn finish_done(running: &mut VecDeque<Box<Node<Copy>>>, count: usize) {
    running.range_mut(..count).rev().for_each(|copy| copy.is_done = is_done(copy));
    let mut position = 0;
    for _ in 0..count {
        if running[position].is_done {
            running.remove(position).into_iter().for_each(copies::finish);
        } else {
            position += 1;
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
                let last_done = watched(count).rfind(|&position| is_done(&running[position]));
                finish_done(&mut running, last_done.map_or(0, |position| position + 1));
            } else {
                finish_done(&mut running, count);
                last_full_scan = Instant::now();
            }
            if running.is_empty() {
                break;
            }
            self.sleep_on(&running);
        }
        TICKER.set(false);
        running.into_iter().for_each(|copy| copy.abandon());
        self.is_waiting.store(false, SeqCst);
    }
}
