//! Decides which calls are timed.
//!
//! A function is throttled, on one thread, by the mean of a window of timed calls. From then on each
//! of its call paths skips a run of calls and times one, the *probe*. The runs vary in length, so
//! that a program's own rhythm cannot hide from them. A slow probe has its path timed until it is
//! fast again, and the probes' mean can end the throttling.

use std::cell::Cell;

use roctap_recording::tree::Counters;

/// A run of skipped calls is at least this long, and less than three times as long.
pub const SHORTEST_RUN: u32 = 64;

/// A path that was slow is skipped again after this many fast calls in a row.
const CALM_CALLS: u8 = 16;

/// The number of timed calls after which a throttled function is judged again.
const PROBES_PER_WINDOW: u32 = 32;

/// A probe stands for over a hundred calls, so one that lost its processor would swamp the estimate.
const PROBE_CAP: u64 = 10;

/// The window that throttled a function counts as this many probes, so that there is an estimate.
const PROBES_FROM_WINDOW: u64 = 4;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Limits {
    /// Zero if nothing is throttled.
    pub count: u64,
    pub mean_ns: u64,
}

/// The state of one function on one thread.
#[derive(Default)]
pub struct Throttle {
    /// The timed calls that the window still lacks. Zero while the function is throttled.
    left: Cell<u64>,
    sum_ns: Cell<u64>,
    /// While it is throttled: the timed calls in the window, and how many calls they stand for.
    probes: Cell<u32>,
    weight: Cell<u64>,
}

/// The state of one call path.
#[derive(Default)]
pub struct Pace {
    to_skip: Cell<u64>,
    /// The length of the run that the next timed call ends.
    run: Cell<u32>,
    /// The fast calls that are still to be seen since a slow one.
    wary: Cell<u8>,
}

/// What a timed call was chosen as.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// The number of skipped calls that it is a sample of.
    pub run: u32,
    /// Whether it is timed only to keep an eye on a throttled function.
    pub is_probe: bool,
}

/// A change in a function's state, with the mean that caused it.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Throttled(u64),
    Resumed(u64),
}

/// Draws the lengths of runs. The same program gets the same ones.
pub struct Dice(u32);

impl Default for Dice {
    fn default() -> Self {
        Self(0x9e37_79b9)
    }
}

impl Dice {
    fn run(&mut self) -> u32 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 17;
        self.0 ^= self.0 << 5;
        SHORTEST_RUN + (self.0 >> 16) % (2 * SHORTEST_RUN)
    }
}

impl Pace {
    /// For a path that is never timed.
    pub fn skip_for_ever(&self) {
        self.to_skip.set(u64::MAX);
    }

    /// Gives `true` if this call is to be skipped.
    #[inline(always)]
    pub fn skip(&self) -> bool {
        self.to_skip.get().checked_sub(1).map(|left| self.to_skip.set(left)).is_some()
    }

    /// Has the next call timed.
    pub fn wake(&self) {
        self.to_skip.set(0);
        self.run.set(0);
    }

    fn start_run(&self, dice: &mut Dice) {
        self.run.set(dice.run());
        self.to_skip.set(self.run.get().into());
    }
}

impl Throttle {
    /// Ends any throttling, and starts a window.
    pub fn restart(&self, limits: Limits) {
        self.start_window(if limits.count == 0 { u64::MAX } else { limits.count });
    }

    #[inline(always)]
    pub fn is_throttled(&self) -> bool {
        self.left.get() == 0
    }

    /// For a call that [`Pace::skip`] has let through.
    pub fn begin(&self, pace: &Pace, dice: &mut Dice) -> Timing {
        let is_probe = self.is_throttled() && pace.wary.get() == 0;
        let timing = Timing { run: pace.run.take(), is_probe };
        if is_probe {
            // Now and not at the exit, or a recursion would be timed all the way down.
            pace.start_run(dice);
        }
        timing
    }

    /// Whether the next call to end needs only [`Self::count`].
    #[inline(always)]
    pub fn is_mid_window(&self) -> bool {
        self.left.get() > 1
    }

    #[inline(always)]
    pub fn count(&self, ns: u64) {
        self.left.update(|left| left.wrapping_sub(1));
        self.sum_ns.update(|sum| sum.wrapping_add(ns));
    }

    /// Takes a timed call that lasted `ns`, and adds to its path's counters what an estimate needs.
    pub fn end(
        &self,
        (pace, counters): (&Pace, &Counters<Cell<u64>>),
        (run, ns): (u32, u64),
        limits: Limits,
        dice: &mut Dice,
    ) -> Option<Verdict> {
        let add_probes = |count: u64, ns: u64| {
            let ns = ns.min(limits.mean_ns.saturating_mul(PROBE_CAP)).saturating_mul(count);
            counters.probed_ns.update(|sum| sum.saturating_add(ns));
            counters.probes.update(|probes| probes + count);
        };
        if run > 0 {
            add_probes(1, ns);
        }
        if self.is_throttled() {
            return self.watch(pace, run, ns, limits);
        }
        self.count(ns);
        if self.left.get() > 0 {
            return None;
        }
        let mean_ns = self.sum_ns.get() / limits.count.max(1);
        if mean_ns >= limits.mean_ns {
            self.restart(limits);
            return None;
        }
        self.start_window(0);
        pace.wary.set(0);
        pace.start_run(dice);
        add_probes(PROBES_FROM_WINDOW, mean_ns);
        counters.throttlings.update(|count| count + 1);
        Some(Verdict::Throttled(mean_ns))
    }

    fn watch(&self, pace: &Pace, run: u32, ns: u64, limits: Limits) -> Option<Verdict> {
        // A slow call stands only for itself: the calls after it are timed, and speak for theirs.
        let weight = if ns >= limits.mean_ns {
            pace.wake();
            pace.wary.set(CALM_CALLS);
            1
        } else {
            pace.wary.update(|wary| wary.saturating_sub(1));
            u64::from(run) + 1
        };
        self.sum_ns.update(|sum| sum.saturating_add(ns.saturating_mul(weight)));
        self.weight.update(|sum| sum + weight);
        self.probes.update(|probes| probes + 1);
        if self.probes.get() < PROBES_PER_WINDOW {
            return None;
        }
        let mean_ns = self.sum_ns.get() / self.weight.get().max(1);
        if mean_ns < limits.mean_ns {
            self.start_window(0);
            return None;
        }
        self.restart(limits);
        Some(Verdict::Resumed(mean_ns))
    }

    fn start_window(&self, calls: u64) {
        self.left.set(calls);
        self.sum_ns.set(0);
        self.probes.set(0);
        self.weight.set(0);
    }
}
