//! `CLOCK_BOOTTIME` for about the price of `rdtsc`.
//!
//! The time-stamp counter is scaled along a line that starts at a real reading of the clock and
//! is valid for under a millisecond. The first caller after that draws the next line. No reading
//! is below an earlier one. Where the kernel itself does not trust the counter, and until its rate
//! is known, every reading comes from the kernel.
//!
//! Each library has its own lines, so that a reading costs it no call.

use std::arch::x86_64::{_mm_lfence, _rdtsc};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};

use crate::ClearedByFork;

/// Over this many ticks even NTP's largest slew moves the clock by under 300 ns.
const LINE_TICKS: u64 = 1 << 20;
const SLOPE_SHIFT: u32 = 32;

/// The rate is measured over at least the first span, and afresh after the second.
const BASELINE_NS: std::ops::Range<u64> = 2_000_000..1_000_000_000;

/// A pair of readings further apart than this was interrupted, and is no anchor.
const PAIR_TICKS: u64 = 1000;

/// Values of [`Clock::start_ticks`] that the counter is never near.
const NO_LINE: u64 = 1 << 63;
const DRAWING: u64 = NO_LINE + 1;

struct Clock {
    /// Also a sequence lock for the fields after `floor_ns`: it differs for every line.
    start_ticks: AtomicU64,
    /// No later reading may be below this.
    floor_ns: AtomicU64,
    start_ns: AtomicU64,
    slope: AtomicU64,
    baseline_ticks: AtomicU64,
    baseline_ns: AtomicU64,
}

/// Zeros are a line that ended long ago.
static CLOCK: ClearedByFork<Clock> = ClearedByFork(Clock {
    start_ticks: AtomicU64::new(0),
    floor_ns: AtomicU64::new(0),
    start_ns: AtomicU64::new(0),
    slope: AtomicU64::new(0),
    baseline_ticks: AtomicU64::new(0),
    baseline_ns: AtomicU64::new(0),
});

static COUNTER_IS_TRUSTED: AtomicBool = AtomicBool::new(false);

/// `CLOCK_BOOTTIME` and its like, in nanoseconds.
pub fn clock_ns(clock: libc::clockid_t) -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Starts to use the counter if the kernel's own clock does.
pub fn calibrate() {
    let source = std::fs::read("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    COUNTER_IS_TRUSTED.store(source.is_ok_and(|name| name == b"tsc\n"), Relaxed);
    now_ns();
}

/// Has [`try_now_ns`] give `None` at first in the child of any kind of `fork`. A quick path that reads
/// the clock so leaves a new child to its slow path, with no test of its own.
pub fn restart_in_children() {
    // SAFETY: it is all atomic integers.
    unsafe { CLOCK.watch() };
}

/// The time in nanoseconds. This is async-signal-safe.
#[inline(always)]
pub fn now_ns() -> u64 {
    CLOCK.0.on_line().unwrap_or_else(|| CLOCK.0.off_line())
}

/// Like [`now_ns`], but no earlier than anything that the thread has already read or done.
#[inline(always)]
pub fn ordered_now_ns() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { _mm_lfence() };
    now_ns()
}

/// Like [`now_ns`], but makes no call. It gives `None` about once a millisecond.
#[inline(always)]
pub fn try_now_ns() -> Option<u64> {
    CLOCK.0.on_line()
}

#[inline(always)]
fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { _rdtsc() }
}

/// A counter reading that cannot run ahead of the instructions before it.
fn ordered_ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { _mm_lfence() };
    ticks()
}

impl Clock {
    #[inline(always)]
    fn on_line(&self) -> Option<u64> {
        let start_ticks = self.start_ticks.load(Acquire);
        let elapsed_ticks = ticks().wrapping_sub(start_ticks);
        if elapsed_ticks >= LINE_TICKS {
            return None;
        }
        Some(self.along_line(start_ticks, elapsed_ticks)?.max(self.floor_ns.load(Relaxed)))
    }

    /// `None` if the line that started at `start_ticks` has been replaced meanwhile.
    #[inline(always)]
    fn along_line(&self, start_ticks: u64, elapsed_ticks: u64) -> Option<u64> {
        let elapsed_ns = elapsed_ticks.wrapping_mul(self.slope.load(Relaxed)) >> SLOPE_SHIFT;
        let time_ns = self.start_ns.load(Relaxed).wrapping_add(elapsed_ns);
        fence(Acquire);
        (self.start_ticks.load(Relaxed) == start_ticks).then_some(time_ns)
    }

    #[cold]
    #[inline(never)]
    fn off_line(&self) -> u64 {
        if !COUNTER_IS_TRUSTED.load(Relaxed) {
            return clock_ns(libc::CLOCK_BOOTTIME);
        }
        let start_ticks = self.start_ticks.load(Acquire);
        let before_ticks = ordered_ticks();
        let real_ns = clock_ns(libc::CLOCK_BOOTTIME);
        let pair_ticks = ordered_ticks().wrapping_sub(before_ticks);

        // Readings from the old line may be ahead of the kernel's, but not of this point on it.
        let elapsed_ticks = before_ticks.wrapping_sub(start_ticks).min(LINE_TICKS);
        let reached_ns =
            self.along_line(start_ticks, elapsed_ticks).filter(|_| start_ticks < NO_LINE);
        let candidate_ns = real_ns.max(reached_ns.unwrap_or(0));
        let time_ns = self.floor_ns.fetch_max(candidate_ns, Relaxed).max(candidate_ns);

        if start_ticks != DRAWING
            && elapsed_ticks == LINE_TICKS
            && pair_ticks < PAIR_TICKS
            && self.start_ticks.compare_exchange(start_ticks, DRAWING, AcqRel, Relaxed).is_ok()
        {
            fence(Release);
            let now_ticks = before_ticks + pair_ticks / 2;
            self.start_ns.store(real_ns, Relaxed);
            self.measure_slope(now_ticks, real_ns);
            let has_slope = self.slope.load(Relaxed) != 0;
            self.start_ticks.store(if has_slope { now_ticks } else { NO_LINE }, Release);
        }
        time_ns
    }

    /// Keeps the last slope, if any, until the baseline is long enough.
    fn measure_slope(&self, now_ticks: u64, real_ns: u64) {
        let span_ns = real_ns.saturating_sub(self.baseline_ns.load(Relaxed));
        if span_ns < BASELINE_NS.start {
            return;
        }
        let baseline_ticks = self.baseline_ticks.load(Relaxed);
        let span_ticks = now_ticks.wrapping_sub(baseline_ticks).max(1);
        let slope = ((u128::from(span_ns) << SLOPE_SHIFT) / u128::from(span_ticks)) as u64;
        let previous = self.slope.load(Relaxed);
        // A suspend moves the clock and not the counter, and spoils the baseline that spans it.
        let is_steady = if previous == 0 {
            span_ns < BASELINE_NS.end
        } else {
            slope.abs_diff(previous) < previous / 500
        };
        let is_sound = baseline_ticks != 0 && is_steady;
        self.slope.store(if is_sound { slope } else { 0 }, Relaxed);
        if !is_sound || span_ns > BASELINE_NS.end {
            self.baseline_ticks.store(now_ticks, Relaxed);
            self.baseline_ns.store(real_ns, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_kernels_clock_and_never_goes_back() {
        const TOLERANCE_NS: u64 = 1000;
        calibrate();
        let end_ns = clock_ns(libc::CLOCK_BOOTTIME) + 50 * BASELINE_NS.start;
        let check = || {
            let mut last_ns = 0;
            while last_ns < end_ns {
                let before_ns = clock_ns(libc::CLOCK_BOOTTIME);
                let readings = [(); 8].map(|()| now_ns());
                let after_ns = clock_ns(libc::CLOCK_BOOTTIME);
                assert!(last_ns <= readings[0] && readings.is_sorted(), "{last_ns} {readings:?}");
                assert!(readings[0] + TOLERANCE_NS >= before_ns, "{before_ns} {readings:?}");
                assert!(readings[7] <= after_ns + TOLERANCE_NS, "{readings:?} {after_ns}");
                last_ns = readings[7];
            }
        };
        std::thread::scope(|scope| [(); 3].map(|()| _ = scope.spawn(check)));
    }
}
