//! One sample, or a run of equal ones, and the part of it that lies in a span of time.

use std::ops::Range;

use super::{Cut, Source, StackId, State, Thread, Weights};

/// A stack at which a thread was found, `weights.samples` times in a row. That may be zero, for
/// time or a measurement that no sample was due for.
#[derive(Clone, Debug)]
pub struct Sample<'a> {
    /// Whose it is.
    pub thread: &'a Thread,
    /// When the last of the run was taken.
    pub time_ns: u64,
    /// The time between those of the run.
    pub spacing_ns: u64,
    /// What the thread was doing.
    pub state: State,
    /// Why the stack is truncated, if it is.
    pub cut: Cut,
    /// What interrupted the thread.
    pub source: Source,
    /// Never empty.
    pub stack: StackId,
    /// What it stands for.
    pub weights: Weights,
}

impl Sample<'_> {
    /// When the first of the run was taken.
    pub fn first_ns(&self) -> u64 {
        self.time_ns - self.spacing_ns * (self.steps() - 1)
    }

    /// Those of the run that were taken in `span`. The parts in adjoining spans add up exactly.
    pub fn part(&self, span: Range<u64>) -> Option<Self> {
        let (first_ns, steps) = (self.first_ns(), self.steps());
        let before = |time_ns: u64| match time_ns.saturating_sub(first_ns) {
            0 => 0,
            _ if self.spacing_ns == 0 => steps,
            elapsed_ns => elapsed_ns.div_ceil(self.spacing_ns).min(steps),
        };
        let (from, to) = (before(span.start), before(span.end));
        let until = |step: u64, value: u64| {
            (u128::from(value) * u128::from(step) / u128::from(steps)) as u64
        };
        (from < to).then(|| Self {
            time_ns: first_ns + self.spacing_ns * (to - 1),
            weights: self.weights.map(|value| until(to, value) - until(from, value)),
            ..*self
        })
    }

    fn steps(&self) -> u64 {
        self.weights.samples.max(1)
    }
}
