//! Puts the device's times on the clock of the calls.
//!
//! The runtime converts a GPU's ticks along a line through pairs of readings from the driver. The
//! result is in nanoseconds of the machine's boot clock, and is off by as long as a reading took.
//! A time that the device never wrote is converted like any other, and so can be anything.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use roctap_support::{clock_ns, say_once};

use super::hsa::{self, Span};

/// A smaller correction is the ordinary error of the conversion.
const NOTEWORTHY_NS: u64 = 1_000_000;

/// How far a time namespace has set this process's boot clock ahead of the driver's.
static NAMESPACE_OFFSET_NS: AtomicI64 = AtomicI64::new(0);

pub fn on_runtime_start() {
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    NAMESPACE_OFFSET_NS.store(boot_offset_ns(&offsets).unwrap_or(0), Relaxed);
}

fn boot_offset_ns(offsets: &str) -> Option<i64> {
    // The first kernels with such namespaces give the clock's number.
    let line = |line| str::strip_prefix(line, "boottime ").or(line.strip_prefix("7 "));
    let mut numbers = offsets.lines().find_map(line)?.split_whitespace().map(str::parse::<i64>);
    numbers.next()?.ok()?.checked_mul(1_000_000_000)?.checked_add(numbers.next()?.ok()?)
}

/// The clock itself, since the error of a scaled counter would move times that are right.
pub fn now_ns() -> u64 {
    clock_ns(libc::CLOCK_BOOTTIME)
}

/// A time of the driver's, on this process's clock.
pub fn from_driver(ns: u64) -> u64 {
    ns.wrapping_add_signed(NAMESPACE_OFFSET_NS.load(Relaxed))
}

/// When a GPU did work that was submitted at `submitted_ns`, and has now finished.
///
/// The frequency that the runtime names for its clock does not apply to these.
pub fn of_gpu(span: Span, submitted_ns: u64) -> [u64; 2] {
    settle([span.start, span.end].map(from_driver), submitted_ns)
}

/// Likewise for a copy that a CPU made. Its ticks are as coarse as the kernel's timers.
pub fn of_cpu(span: Span, submitted_ns: u64) -> [u64; 2] {
    const TIMESTAMP_FREQUENCY: u32 = 3;
    let mut hertz = 0u64;
    // SAFETY: this attribute is a 64-bit number.
    unsafe { hsa::hsa_system_get_info(TIMESTAMP_FREQUENCY, (&raw mut hertz).cast()) };
    let period_ns = 1_000_000_000u64.checked_div(hertz).unwrap_or(1);
    let span = [span.start, span.end].map(|ticks| ticks.saturating_mul(period_ns));
    fit(span, [submitted_ns, now_ns()])
}

fn settle(given: [u64; 2], submitted_ns: u64) -> [u64; 2] {
    let fitted = fit(given, [submitted_ns, now_ns()]);
    let moved_ns = given[0].abs_diff(fitted[0]).max(given[1].abs_diff(fitted[1]));
    if moved_ns >= NOTEWORTHY_NS {
        say_once!(
            "the GPU's times are off by at least {} ms, so kernels and copies are moved to lie \
                 between their submission and their report",
            moved_ns / 1_000_000
        );
    }
    fitted
}

/// Moves a span the least that puts it inside a window. Its length is kept if that is possible.
fn fit([start, end]: [u64; 2], [earliest, latest]: [u64; 2]) -> [u64; 2] {
    let latest = latest.max(earliest);
    match end.checked_sub(start).filter(|&length| length <= latest - earliest) {
        Some(length) => {
            let start = start.clamp(earliest, latest - length);
            [start, start + length]
        }
        None => {
            let end = end.clamp(earliest, latest);
            [start.clamp(earliest, end), end]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_keeps_its_place_or_else_its_length_or_else_the_end_that_can_be_right() {
        let cases = [
            ([120, 150], [120, 150]),
            ([90, 120], [100, 130]),
            ([180, 210], [170, 200]),
            ([0, 0], [100, 100]),
            ([u64::MAX, u64::MAX], [200, 200]),
            ([0, 150], [100, 150]),
            ([160, 150], [150, 150]),
            ([90, 210], [100, 200]),
        ];
        for (given, fitted) in cases {
            assert_eq!(fit(given, [100, 200]), fitted, "{given:?}");
        }
        assert_eq!(fit([1, 2], [200, 199]), [200, 200]);
    }

    #[test]
    fn the_offset_of_the_boot_clock_may_be_negative_or_absent() {
        let offsets = "monotonic           5         0\nboottime           -2 500000000\n";
        assert_eq!(boot_offset_ns(offsets), Some(-1_500_000_000));
        assert_eq!(boot_offset_ns("1 5 0\n7 3 1\n"), Some(3_000_000_001));
        assert_eq!(boot_offset_ns(""), None);
    }
}
