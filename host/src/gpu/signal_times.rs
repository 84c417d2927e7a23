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
    timed_use: AtomicU64,
    start: AtomicU64,
    end: AtomicU64,
}

static SIGNALS: AddressMap<Times, 1024> = AddressMap::new();

/// One use of a program's signal by work that is traced.
#[derive(Clone, Copy)]
pub struct Claim {
    times: &'static Times,
    number: u64,
}

pub fn enable() {
    divert! {
        hsa_amd_profiling_get_dispatch_time => dispatch_time,
        hsa_amd_profiling_get_async_copy_time => copy_time,
    }
}

impl Claim {
    pub fn new(signal: Handle) -> Option<Self> {
        let times = (signal != 0).then(|| SIGNALS.get_or_insert(signal))?;
        Some(Self { times, number: times.uses.fetch_add(1, Relaxed) + 1 })
    }

    pub fn fulfil(self, span: Span) {
        self.times.start.store(span.start, Relaxed);
        self.times.end.store(span.end, Relaxed);
        self.times.timed_use.store(self.number, Release);
    }
}

/// Notes a use of the signal whose times the device itself will write there.
pub fn release(signal: Handle) {
    if let Some(times) = SIGNALS.get(signal) {
        times.uses.fetch_add(1, Relaxed);
    }
}

/// # Safety
/// `span` is null or valid for writing.
unsafe fn answer(signal: Handle, span: *mut Span) -> Option<Status> {
    let times = SIGNALS.get(signal)?;
    super::hand_over_kernels();
    if span.is_null() || times.timed_use.load(Acquire) != times.uses.load(Relaxed) {
        return None;
    }
    // SAFETY: the caller vouches for it.
    unsafe { span.write(Span { start: times.start.load(Relaxed), end: times.end.load(Relaxed) }) };
    Some(SUCCESS)
}

unsafe extern "C" fn dispatch_time(agent: Handle, signal: Handle, span: *mut Span) -> Status {
    // SAFETY: the arguments are the program's own.
    unsafe {
        answer(signal, span)
            .unwrap_or_else(|| hsa::hsa_amd_profiling_get_dispatch_time(agent, signal, span))
    }
}

unsafe extern "C" fn copy_time(signal: Handle, span: *mut Span) -> Status {
    // SAFETY: the arguments are the program's own.
    unsafe {
        answer(signal, span)
            .unwrap_or_else(|| hsa::hsa_amd_profiling_get_async_copy_time(signal, span))
    }
}
