//! Percentiles of any number of durations, in bounded memory.
//!
//! A few are kept as they are. More are counted in buckets, 64 to each power of two, so the middle of
//! a bucket is within 1/128 of all that it holds. The order of adding and merging makes no difference.

use std::mem;

use crate::statistics::grow;

/// Up to this many are kept as they are.
const MAX_EXACT: usize = 128;

/// How many bits after the highest choose the bucket.
const BITS: u32 = 6;

#[derive(Clone, Debug, Default)]
pub(super) struct Durations {
    /// Empty once there are counts.
    exact: Vec<u64>,
    /// The bucket of the first count.
    first: usize,
    counts: Vec<u64>,
}

impl Durations {
    #[inline(always)]
    pub fn add(&mut self, ns: u64) {
        match self.counts.get_mut(bucket(ns).wrapping_sub(self.first)) {
            Some(count) => *count += 1,
            None => self.add_slowly(ns),
        }
    }

    #[cold]
    fn add_slowly(&mut self, ns: u64) {
        if self.counts.is_empty() && self.exact.len() < MAX_EXACT {
            return self.exact.push(ns);
        }
        self.cover(bucket(ns), bucket(ns));
        self.add(ns);
    }

    pub fn merge(&mut self, other: Self) {
        other.exact.into_iter().for_each(|ns| self.add(ns));
        if let Some(last) = other.counts.len().checked_sub(1) {
            self.cover(other.first, other.first + last);
            let counts = self.counts[other.first - self.first..].iter_mut();
            counts.zip(other.counts).for_each(|(count, more)| grow(count, more));
        }
    }

    /// Has the counts take in these buckets and the exact durations. They grow by whole powers of two.
    fn cover(&mut self, lowest: usize, highest: usize) {
        let (first, end) = (lowest >> BITS << BITS, (highest + 1).next_multiple_of(1 << BITS));
        if self.counts.is_empty() {
            self.first = first;
        }
        let lacking = self.first.saturating_sub(first);
        self.first -= lacking;
        self.counts.splice(..0, vec![0; lacking]);
        self.counts.resize(self.counts.len().max(end - self.first), 0);
        mem::take(&mut self.exact).into_iter().for_each(|ns| self.add(ns));
    }

    /// The one at this place in order of length, from 1, or the middle of its bucket.
    pub fn at_rank(&self, rank: u64) -> Option<u64> {
        let before = usize::try_from(rank.checked_sub(1)?).ok()?;
        if before < self.exact.len() {
            return Some(*self.exact.clone().select_nth_unstable(before).1);
        }
        let mut passed = 0;
        let at = self.counts.iter().position(|&count| {
            grow(&mut passed, count);
            passed >= rank
        });
        Some(middle(self.first + at?))
    }
}

#[inline(always)]
fn bucket(ns: u64) -> usize {
    let shift = (ns | 1 << BITS).ilog2() - BITS;
    ((shift as usize) << BITS) + (ns >> shift) as usize
}

fn middle(bucket: usize) -> u64 {
    let shift = (bucket >> BITS).saturating_sub(1);
    (((bucket - (shift << BITS)) as u64) << shift) + (1 << shift >> 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn of(all: &[u64]) -> Durations {
        let mut durations = Durations::default();
        all.iter().for_each(|&ns| durations.add(ns));
        durations
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_rank_is_close_however_the_durations_are_split(
            mut all in prop::collection::vec((any::<u64>(), 0..64).prop_map(|(n, by)| n >> by), 1..400),
            part in 1..400_usize,
        ) {
            let (whole, mut merged) = (of(&all), Durations::default());
            all.chunks(part).rev().for_each(|part| merged.merge(of(part)));
            all.sort_unstable();
            for (rank, &truth) in (1..).zip(&all).step_by(7) {
                let found = whole.at_rank(rank).unwrap();
                let allowed = if all.len() <= MAX_EXACT { 0 } else { truth / 128 };
                prop_assert!(found.abs_diff(truth) <= allowed, "{found} for {truth}");
                prop_assert_eq!(merged.at_rank(rank), Some(found));
            }
        }
    }

    #[test]
    fn memory_follows_the_spread_and_not_the_number() {
        let steady = of(&Vec::from_iter((0..100_000).map(|n| 4096 + n % 4096)));
        assert_eq!((steady.exact.capacity(), steady.counts.len()), (0, 64));
        let widest = of(&[[0, u64::MAX]; MAX_EXACT].concat());
        assert_eq!((widest.counts.len(), widest.at_rank(1)), (59 * 64, Some(0)));
    }
}
