//! Running statistics of durations, alone and by name. Sums saturate.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use roctap_recording::tree::Spread;

/// The distribution of some durations. All fields are zero until there is one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// How many there are.
    pub calls: u64,
    /// Their sum.
    pub total_ns: u64,
    /// The shortest that was timed.
    pub min_ns: u64,
    /// The longest that was timed.
    pub max_ns: u64,
    /// How many of `calls` were only counted.
    pub skipped_calls: u64,
    /// How much of `total_ns` is an estimate for those.
    pub estimated_ns: u64,
    /// Whether the function tracer throttled any of it.
    pub throttled: bool,
    sum_of_squares: u128,
}

impl Statistics {
    /// Counts one duration.
    #[inline(always)]
    pub fn add(&mut self, ns: u64) {
        self.min_ns = if self.timed_calls() == 0 { ns } else { self.min_ns.min(ns) };
        self.max_ns = self.max_ns.max(ns);
        grow(&mut self.calls, 1);
        grow(&mut self.total_ns, ns);
        self.sum_of_squares = self.sum_of_squares.saturating_add(u128::from(ns).pow(2));
    }

    /// Counts all the durations of `other`.
    pub fn merge(&mut self, other: &Self) {
        let timed = [&*self, other].into_iter().filter(|part| part.timed_calls() > 0);
        self.min_ns = timed.map(|part| part.min_ns).min().unwrap_or(0);
        self.max_ns = self.max_ns.max(other.max_ns);
        grow(&mut self.calls, other.calls);
        grow(&mut self.total_ns, other.total_ns);
        grow(&mut self.skipped_calls, other.skipped_calls);
        grow(&mut self.estimated_ns, other.estimated_ns);
        self.throttled |= other.throttled;
        self.sum_of_squares = self.sum_of_squares.saturating_add(other.sum_of_squares);
    }

    pub(crate) fn of_spread(spread: &Spread) -> Self {
        // A process may die between adding a value and counting it.
        if spread.count == 0 {
            return Self::default();
        }
        Self {
            calls: spread.count,
            total_ns: spread.total,
            min_ns: spread.min(),
            max_ns: spread.max,
            sum_of_squares: spread.sum_of_squares(),
            ..Self::default()
        }
    }

    pub(crate) fn of_skipped(calls: u64, total_ns: u64, throttled: bool) -> Self {
        let (skipped_calls, estimated_ns) = (calls, total_ns);
        Self { calls, total_ns, skipped_calls, estimated_ns, throttled, ..Self::default() }
    }

    /// How many were timed.
    #[inline]
    pub fn timed_calls(&self) -> u64 {
        self.calls.saturating_sub(self.skipped_calls)
    }

    /// The mean.
    pub fn mean_ns(&self) -> f64 {
        self.total_ns as f64 / self.calls.max(1) as f64
    }

    /// The sample standard deviation of those that were timed, or zero for a single one.
    pub fn deviation_ns(&self) -> f64 {
        let calls = u128::from(self.timed_calls());
        if calls < 2 {
            return 0.0;
        }
        // In integers, because the two terms are nearly equal for long, steady kernels.
        let square = u128::from(self.total_ns.saturating_sub(self.estimated_ns)).pow(2);
        let whole = self.sum_of_squares.saturating_sub(square / calls) as f64;
        let spread = whole - (square % calls) as f64 / calls as f64;
        (spread.max(0.0) / (calls - 1) as f64).sqrt()
    }

    /// This total as a percentage of another.
    pub fn percent_of(&self, whole: &Self) -> f64 {
        100.0 * self.total_ns as f64 / whole.total_ns.max(1) as f64
    }
}

#[inline]
pub(crate) fn grow(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

/// Statistics by name, or by another key.
#[derive(Clone, Debug, Default)]
pub struct Table<K = String>(BTreeMap<K, Statistics>);

impl<K: Ord> Table<K> {
    /// Counts one duration. The key is copied only if it is new.
    pub fn add<Q: Ord + ToOwned<Owned = K> + ?Sized>(&mut self, key: &Q, ns: u64)
    where
        K: Borrow<Q>,
    {
        match self.0.get_mut(key) {
            Some(row) => row.add(ns),
            None => self.0.entry(key.to_owned()).or_default().add(ns),
        }
    }

    /// Counts all the durations of `statistics`. An empty one adds no row.
    pub fn merge(&mut self, key: K, statistics: &Statistics) {
        if statistics.calls > 0 {
            self.0.entry(key).or_default().merge(statistics);
        }
    }

    /// Counts all the durations of `other`.
    pub fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|(key, row)| self.merge(key, &row));
    }

    /// The rows in the order of their keys.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &Statistics)> {
        self.0.iter()
    }

    /// The rows with the longest total first, and equal totals in the order of their keys.
    pub fn rows(&self) -> Vec<(&K, &Statistics)> {
        let mut rows: Vec<_> = self.0.iter().collect();
        rows.sort_by_key(|(_, row)| Reverse(row.total_ns));
        rows
    }

    /// All rows together.
    pub fn total(&self) -> Statistics {
        let mut total = Statistics::default();
        self.0.values().for_each(|row| total.merge(row));
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(durations: &[u64]) -> Statistics {
        let mut statistics = Statistics::default();
        durations.iter().for_each(|&ns| statistics.add(ns));
        statistics
    }

    #[test]
    fn a_small_spread_survives_a_large_mean() {
        let hour = 3_600_000_000_000;
        assert_eq!(of(&[hour, hour + 2, hour + 4]).deviation_ns(), 2.0);
        assert_eq!(of(&[hour, hour + 1]).deviation_ns(), 0.5f64.sqrt());
    }

    #[test]
    fn merging_equals_adding() {
        let mut merged = of(&[]);
        [of(&[5, 9]), of(&[]), of(&[7])].iter().for_each(|part| merged.merge(part));
        assert_eq!(merged, of(&[5, 9, 7]));
        assert_eq!((merged.calls, merged.total_ns, merged.min_ns, merged.max_ns), (3, 21, 5, 9));
    }

    #[test]
    fn sums_saturate() {
        assert_eq!(of(&[u64::MAX, u64::MAX, 1]).total_ns, u64::MAX);
    }
}
