//! Keeps the program's own GPU timing right.
//!
//! A traced kernel or copy completes a signal of ours, so the times land there and not on the
//! program's signal. This remembers them, and answers when the program asks.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::hsa::{self, Handle, SUCCESS, Span, Status, divert};
use crate::sync::AddressMap;

#[derive(Default)]
struct Times {
    /// Counts the uses of the signal, so that the times of an earlier one are not served.
    uses: AtomicU64,
    /// By [`Work`], since kernels and copies are each reported by one thread at a time.
    latest: [Timed; 2],
}

#[derive(Default)]
struct Timed {
    number: AtomicU64,
    start: AtomicU64,
    end: AtomicU64,
}

static SIGNALS: AddressMap<Times, 1024> = AddressMap::new();

pub enum Work {
    Kernel,
    Copy,
}

/// One use of a program's signal by work that is traced.
#[derive(Clone, Copy)]
pub struct Claim {
    timed: &'static Timed,
    number: u64,
}

pub fn enable() {
    divert! {
        hsa_amd_profiling_get_dispatch_time => dispatch_time,
        hsa_amd_profiling_get_async_copy_time => copy_time,
    }
}

impl Claim {
    pub fn new(signal: Handle, work: Work) -> Option<Self> {
        let times = (signal != 0).then(|| SIGNALS.get_or_insert(signal))?;
        let number = times.uses.fetch_add(1, Relaxed) + 1;
        Some(Self { timed: &times.latest[work as usize], number })
    }

    pub fn fulfil(self, span: Span) {
        // The program may have used the signal again on a queue that was looked at first.
        if self.timed.number.load(Relaxed) < self.number {
            self.timed.start.store(span.start, Relaxed);
            self.timed.end.store(span.end, Relaxed);
            self.timed.number.store(self.number, Release);
        }
    }
}

/// Notes a use of the signal whose times the device itself will write there.
pub fn release(signal: Handle) {
    if let Some(times) = SIGNALS.get(signal) {
        times.uses.fetch_add(1, Relaxed);
    }
}

/// The times of the signal's last use, if that was traced and has finished.
fn remembered(signal: Handle) -> Option<Span> {
    let times = SIGNALS.get(signal)?;
    super::hand_over_kernels();
    let uses = times.uses.load(Relaxed);
    let timed =
        times.latest.iter().find(|timed| uses != 0 && timed.number.load(Acquire) == uses)?;
    Some(Span { start: timed.start.load(Relaxed), end: timed.end.load(Relaxed) })
}

unsafe extern "C" fn dispatch_time(agent: Handle, signal: Handle, span: *mut Span) -> Status {
    // SAFETY: the arguments are the program's own.
    unsafe {
        let Some(ours) = remembered(signal).filter(|_| !span.is_null()) else {
            return hsa::hsa_amd_profiling_get_dispatch_time(agent, signal, span);
        };
        span.write(ours);
    }
    SUCCESS
}

unsafe extern "C" fn copy_time(signal: Handle, span: *mut Span) -> Status {
    // SAFETY: the arguments are the program's own, and on success `span` is filled.
    unsafe {
        let status = hsa::hsa_amd_profiling_get_async_copy_time(signal, span);
        // A newer runtime has ways to copy that the host does not see.
        let is_latest = |ours: &Span| status != SUCCESS || (*span).end <= ours.end;
        let Some(ours) = remembered(signal).filter(|ours| !span.is_null() && is_latest(ours))
        else {
            return status;
        };
        span.write(ours);
    }
    SUCCESS
}
