//! How well the sampling went: its rate, and how many stacks were cut.

use super::{Cut, Sample, Source, State};
use crate::statistics::grow;

/// Counts of the samples that were selected. Sums saturate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Those of user code that perf events took.
    pub by_perf: Rate,
    /// Those of user code that timers took.
    pub by_timer: Rate,
    /// Those in the kernel.
    pub kernel: u64,
    /// Those of blocked threads.
    pub blocked: u64,
    /// The wall time that those stand for.
    pub blocked_ns: u64,
    /// Those whose stack is deeper than `sampler.max_depth`.
    pub cut_by_depth: u64,
    /// Those in whose stack a caller could not be found.
    pub cut_by_unwinding: u64,
    /// Those left out only because another thread than theirs pushed the range.
    pub beside_range: u64,
}

/// Samples, and the user time in which they were taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Rate {
    pub samples: u64,
    pub user_ns: u64,
}

impl Rate {
    /// Per second, if there was any time.
    pub fn hertz(self) -> Option<f64> {
        hertz(self.samples, self.user_ns)
    }

    fn add(&mut self, other: Self) {
        grow(&mut self.samples, other.samples);
        grow(&mut self.user_ns, other.user_ns);
    }
}

impl Counts {
    /// The samples of user code, from either source.
    pub fn running(&self) -> Rate {
        let mut both = self.by_perf;
        both.add(self.by_timer);
        both
    }

    /// The samples per second for which threads were found blocked, if any was.
    pub fn blocked_hertz(&self) -> Option<f64> {
        hertz(self.blocked, self.blocked_ns)
    }

    /// How many there are in all.
    pub fn samples(&self) -> u64 {
        self.running().samples.saturating_add(self.kernel).saturating_add(self.blocked)
    }

    pub(super) fn add(&mut self, sample: &Sample) {
        let samples = sample.weights.samples;
        let rate = Rate { samples, user_ns: sample.weights.cpu_ns };
        match (sample.state, sample.source) {
            (State::Running, Source::Perf) => self.by_perf.add(rate),
            (State::Running, Source::Timer) => self.by_timer.add(rate),
            (State::SystemCall | State::Kernel, _) => grow(&mut self.kernel, samples),
            (State::Blocked, _) => {
                grow(&mut self.blocked, samples);
                grow(&mut self.blocked_ns, sample.weights.wall_ns);
            }
        }
        match sample.cut {
            Cut::Whole => {}
            Cut::Depth => grow(&mut self.cut_by_depth, samples),
            Cut::Unwinding => grow(&mut self.cut_by_unwinding, samples),
        }
    }

    pub(super) fn merge(mut self, other: &Self) -> Self {
        self.by_perf.add(other.by_perf);
        self.by_timer.add(other.by_timer);
        grow(&mut self.kernel, other.kernel);
        grow(&mut self.blocked, other.blocked);
        grow(&mut self.blocked_ns, other.blocked_ns);
        grow(&mut self.cut_by_depth, other.cut_by_depth);
        grow(&mut self.cut_by_unwinding, other.cut_by_unwinding);
        grow(&mut self.beside_range, other.beside_range);
        self
    }
}

fn hertz(samples: u64, time_ns: u64) -> Option<f64> {
    (time_ns > 0).then(|| samples as f64 * 1e9 / time_ns as f64)
}
