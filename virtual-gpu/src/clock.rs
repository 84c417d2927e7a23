//! The system clock, `CLOCK_BOOTTIME` at 1 GHz, and the GPU clocks that derive from it.
//!
//! Every reading is rounded to a whole GPU tick. ROCr's linear conversion from ticks is then exact,
//! so the timestamps that it hands to a profiler equal those in the log to the nanosecond.

use std::{fmt, ptr};

use roctap_support::clock_ns;

use crate::gpu::Gpu;

/// The frequency of the system clock.
pub const SYSTEM_HZ: u64 = 1_000_000_000;

/// The frequency of a GPU's clock.
pub const GPU_HZ: u64 = 100_000_000;

const NS_PER_TICK: u64 = SYSTEM_HZ / GPU_HZ;

/// How far a time namespace has set this process's clock ahead of the machine's.
pub fn namespace_offset_ns() -> Option<i64> {
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").ok()?;
    // The first line is for the monotonic clock. Each starts with a name.
    let words = offsets.lines().nth(1)?.split_whitespace().skip(1);
    let mut numbers = words.map_while(|word| word.parse::<i64>().ok());
    Some(numbers.next()? * SYSTEM_HZ as i64 + numbers.next()?)
}

/// A moment on the system clock, always a whole number of GPU ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(u64);

impl Time {
    pub fn now() -> Self {
        let ns = clock_ns(libc::CLOCK_BOOTTIME);
        Self(ns - ns % NS_PER_TICK)
    }

    pub fn plus_us(self, us: u32) -> Self {
        Self(self.0 + u64::from(us) * 1000)
    }

    pub fn ns(self) -> u64 {
        self.0
    }

    /// Each GPU has its own epoch, so a timestamp that nobody converted is visibly wrong.
    pub fn ticks(self, gpu: Gpu) -> u64 {
        self.0 / NS_PER_TICK + (u64::from(gpu.node()) << 44)
    }

    /// Sleeps until this moment, or until a signal arrives.
    pub fn sleep_until(self) {
        let until = libc::timespec {
            tv_sec: (self.0 / SYSTEM_HZ) as i64,
            tv_nsec: (self.0 % SYSTEM_HZ) as i64,
        };
        // SAFETY: `until` is readable, and the remainder may be null.
        unsafe {
            libc::clock_nanosleep(
                libc::CLOCK_BOOTTIME,
                libc::TIMER_ABSTIME,
                &until,
                ptr::null_mut(),
            )
        };
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
