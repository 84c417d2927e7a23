//! Decides which calls are timed.
//!
//! A function is throttled, on one thread, by the mean of a window of timed calls. From then on each
//! of its call paths skips a *run* of calls and times one, the *probe*, which stands for the run. Runs
//! vary in length, so that a program's own rhythm cannot hide from them. Between the *strides* of a
//! run the clock is read, and a stride that took long ends the run. A slow probe has its path timed
//! until it is fast again, and the probes' mean can end the throttling.

use std::cell::Cell;

/// A whole run is at least this long, and less than three times as long.
const SHORTEST_RUN: u32 = 64;

/// The calls between two looks at the clock.
pub const STRIDE: u32 = 16;

/// The timed calls after a slow one for which a path skips none, and those within which another slow
/// one is taken as a habit, and not as a thread that lost its processor.
const WARY_CALLS: u8 = 16;
const HABIT_CALLS: u8 = 64;

/// The number of timed calls after which a throttled function is judged again.
const PROBES_PER_WINDOW: u32 = 32;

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
    was_ever_throttled: Cell<bool>,
}

/// The state of one call path.
#[derive(Default)]
pub struct Pace {
    /// The calls that are left of the stride.
    to_skip: Cell<u64>,
    /// The calls of the run in the strides so far, and in those to come.
    planned: Cell<u32>,
    to_plan: Cell<u32>,
    stride_began_ns: Cell<u64>,
    run_began_ns: Cell<u64>,
    /// All the time that passed during the last run.
    run_ns: Cell<u64>,
    /// Counts down from `HABIT_CALLS` after a slow call.
    since_slow: Cell<u8>,
}

/// The time of a path's skipped calls, by its probes.
#[derive(Default)]
pub struct Estimate {
    probed_ns: Cell<u64>,
    passed_ns: Cell<u64>,
}

/// What a timed call was chosen as.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// The number of skipped calls that it is a sample of.
    pub run: u32,
    /// Whether it is timed only to keep an eye on a throttled function.
    pub is_probe: bool,
}

/// A timed call that is over.
#[derive(Clone, Copy)]
pub struct Ended {
    /// See [`Timing::run`].
    pub run: u32,
    pub ns: u64,
    pub end_ns: u64,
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

    /// Whether a call that is not skipped may only have come to the end of a stride.
    #[inline(always)]
    pub fn is_in_run(&self) -> bool {
        self.to_plan.get() > 0
    }

    /// Skips this call after all, as the first of a stride, unless the last may have been slow.
    #[inline(always)]
    pub fn stride_on(&self, now_ns: u64, limits: Limits) -> bool {
        let stride_ns = now_ns.wrapping_sub(self.stride_began_ns.get());
        let goes_on = self.is_in_run() && stride_ns / u64::from(STRIDE) < limits.mean_ns;
        goes_on && self.start_stride(now_ns).skip()
    }

    /// Has the next call timed, and gives the length of the run that it ends.
    pub fn wake(&self) -> u32 {
        self.to_plan.set(0);
        self.planned.take().saturating_sub(self.to_skip.take() as u32)
    }

    fn is_lone_slow(&self, ns: u64, limits: Limits) -> bool {
        ns >= limits.mean_ns && self.since_slow.get() == 0
    }

    fn start_run(&self, now_ns: u64, dice: &mut Dice) {
        self.planned.set(0);
        self.to_plan.set(dice.run());
        self.run_began_ns.set(now_ns);
        self.start_stride(now_ns);
    }

    #[inline(always)]
    fn start_stride(&self, now_ns: u64) -> &Self {
        let calls = self.to_plan.get().min(STRIDE);
        self.to_plan.update(|left| left.wrapping_sub(calls));
        self.planned.update(|planned| planned.wrapping_add(calls));
        self.to_skip.set(calls.into());
        self.stride_began_ns.set(now_ns);
        self
    }
}

impl Estimate {
    /// Adds a `run` of calls whose probe took `ns`, and gives the new total.
    ///
    /// All runs together cannot have taken more than had passed, which in a tight loop is much surer
    /// than a probe. Nor can one whose probe was slow for once, as it may have lost its processor.
    pub fn add(&self, pace: &Pace, run: u32, ns: u64, limits: Limits) -> u64 {
        let passed_ns = pace.run_ns.get();
        let most_ns = if pace.is_lone_slow(ns, limits) { passed_ns } else { u64::MAX };
        self.probed_ns.update(|sum| sum.saturating_add(ns.saturating_mul(run.into()).min(most_ns)));
        self.passed_ns.update(|sum| sum.saturating_add(passed_ns));
        self.probed_ns.get().min(self.passed_ns.get())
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

    pub fn was_ever_throttled(&self) -> bool {
        self.was_ever_throttled.get()
    }

    /// For a call that is not skipped.
    pub fn begin(&self, pace: &Pace, dice: &mut Dice, now_ns: impl Fn() -> u64) -> Timing {
        let is_wary = pace.since_slow.get() > HABIT_CALLS - WARY_CALLS;
        let timing = Timing { run: pace.wake(), is_probe: self.is_throttled() && !is_wary };
        if timing.run > 0 {
            pace.run_ns.set(now_ns().saturating_sub(pace.run_began_ns.get()));
        }
        if timing.is_probe {
            // Now and not at the exit, or a recursion would be timed all the way down.
            pace.start_run(now_ns(), dice);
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

    /// Takes a timed call that has ended.
    pub fn end(
        &self,
        pace: &Pace,
        call: Ended,
        limits: Limits,
        dice: &mut Dice,
    ) -> Option<Verdict> {
        if self.is_throttled() {
            return self.watch(pace, call, limits);
        }
        self.count(call.ns);
        if self.left.get() > 0 {
            return None;
        }
        let mean_ns = self.sum_ns.get() / limits.count.max(1);
        if mean_ns >= limits.mean_ns {
            self.restart(limits);
            return None;
        }
        self.start_window(0);
        self.was_ever_throttled.set(true);
        pace.since_slow.set(0);
        pace.start_run(call.end_ns, dice);
        Some(Verdict::Throttled(mean_ns))
    }

    fn watch(&self, pace: &Pace, Ended { run, ns, .. }: Ended, limits: Limits) -> Option<Verdict> {
        let weight = if pace.is_lone_slow(ns, limits) { 1 } else { u64::from(run) + 1 };
        if ns >= limits.mean_ns {
            pace.wake();
            pace.since_slow.set(HABIT_CALLS);
        } else {
            pace.since_slow.update(|calls| calls.saturating_sub(1));
        }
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
