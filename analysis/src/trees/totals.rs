//! What is counted of some calls of one callee. Sums saturate.

use std::sync::Arc;

use crate::Statistics;
use crate::statistics::grow;

/// The calls of a node, or those of a callee in the whole recording.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// How many began here, timed or not.
    pub calls: u64,
    /// How many of them were timed.
    pub timed_calls: u64,
    /// How many were under way when the process ended. Of functions and regions, only timed ones are known.
    pub open_calls: u64,
    /// How many of those were not timed.
    pub open_skipped: u64,
    /// When the latest began or was last suspended or, if it was not timed, a time before that.
    pub open_since_ns: u64,
    /// How often a call that began elsewhere went on here.
    pub continued: u64,
    /// The time spent here, with that of callees.
    pub total_ns: u64,
    /// The same without that of callees.
    pub self_ns: u64,
    /// How much of `total_ns` is an estimate.
    pub estimated_ns: u64,
    /// Whether `self_ns` rests on an estimate, its own or a callee's.
    pub self_is_estimated: bool,
    /// Whether the callee was ever throttled on the thread.
    pub throttled: bool,
    /// Whether its throttling was ever ended, since it had become slow.
    pub turned_slow: bool,
    /// The mean below which it would be throttled. Zero for what never is.
    pub throttle_ns: u64,
    /// How many calls it needs to be worth naming as near that threshold.
    pub near_calls: u64,
    /// The durations of the timed calls that ended.
    pub ended: Statistics,
    /// What else timed calls measured.
    pub measurements: Vec<Measured>,
}

/// By how much something rose during timed calls. Of open ones, it has only the exiting thread's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Measured {
    /// As in `tracer.measure`, or `bytes` for a copy.
    pub name: Arc<str>,
    /// The rise, with that during callees.
    pub total: u64,
    /// The same without that during the timed calls of callees.
    pub own: u64,
    /// The rise in each call. It is in [`Self::unit`], whatever the fields are called.
    pub values: Statistics,
}

impl Measured {
    /// The name under which a copy has its size.
    pub const COPIED_BYTES: &str = roctap_recording::tree::COPIED_BYTES;

    /// `ns`, `bytes` or `count`.
    pub fn unit(&self) -> &'static str {
        match roctap_config::measure::parse(&self.name) {
            Ok(measurement) => measurement.unit(),
            Err(_) if *self.name == *Self::COPIED_BYTES => "bytes",
            Err(_) => "count",
        }
    }
}

impl Totals {
    /// How many calls were only counted.
    pub fn skipped_calls(&self) -> u64 {
        self.calls.saturating_sub(self.timed_calls)
    }

    /// Whether it is often called and not throttled, and its mean is under ten times the threshold.
    pub fn is_near_threshold(&self) -> bool {
        let is_near = self.ended.mean_ns() < 10.0 * self.throttle_ns as f64;
        !self.throttled && self.ended.calls > 0 && self.calls >= self.near_calls && is_near
    }

    /// The measurement of this name.
    pub fn measured(&self, name: &str) -> Option<&Measured> {
        self.measurements.iter().find(|measured| *measured.name == *name)
    }

    /// The calls that ended or were skipped, as the tables of API calls and ranges count them.
    pub(crate) fn finished(&self) -> Statistics {
        let skipped = self.skipped_calls().saturating_sub(self.open_skipped);
        let mut all = Statistics::of_skipped(skipped, self.estimated_ns, self.throttled);
        all.merge(&self.ended);
        all
    }

    /// Adds `other`. If that is `nested` in these calls, their totals already have its own.
    pub(super) fn merge(&mut self, other: &Self, nested: bool) {
        grow(&mut self.calls, other.calls);
        grow(&mut self.timed_calls, other.timed_calls);
        grow(&mut self.open_calls, other.open_calls);
        grow(&mut self.open_skipped, other.open_skipped);
        grow(&mut self.continued, other.continued);
        grow(&mut self.self_ns, other.self_ns);
        if !nested {
            grow(&mut self.total_ns, other.total_ns);
            grow(&mut self.estimated_ns, other.estimated_ns);
        }
        self.open_since_ns = self.open_since_ns.max(other.open_since_ns);
        self.self_is_estimated |= other.self_is_estimated;
        self.throttled |= other.throttled;
        self.turned_slow |= other.turned_slow;
        self.throttle_ns = self.throttle_ns.max(other.throttle_ns);
        self.near_calls = self.near_calls.max(other.near_calls);
        self.ended.merge(&other.ended);
        for measured in &other.measurements {
            self.measure(&Measured {
                total: if nested { 0 } else { measured.total },
                ..measured.clone()
            });
        }
    }

    pub(super) fn measure(&mut self, other: &Measured) {
        match self.measured_mut(&other.name) {
            Some(measured) => {
                grow(&mut measured.total, other.total);
                grow(&mut measured.own, other.own);
                measured.values.merge(&other.values);
            }
            None => self.measurements.push(other.clone()),
        }
    }

    /// Takes on what a callee that is left out spent itself.
    pub(super) fn absorb(&mut self, callee: &Self) {
        grow(&mut self.self_ns, callee.self_ns);
        for other in &callee.measurements {
            if let Some(measured) = self.measured_mut(&other.name) {
                measured.own = measured.own.saturating_add(other.own).min(measured.total);
            }
        }
    }

    pub(super) fn measured_mut(&mut self, name: &str) -> Option<&mut Measured> {
        self.measurements.iter_mut().find(|measured| *measured.name == *name)
    }
}
