//! How the lengths of a range's instances vary.

use roctap_analysis::critical::Instance;
use serde::Serialize;

/// Its fields are part of the JSON.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Spread {
    pub min_ns: u64,
    pub median_ns: u64,
    pub mean_ns: u64,
    /// The shortest length that 95% of the instances do not exceed.
    pub p95_ns: u64,
    pub max_ns: u64,
    /// The N of the first instance that is `max_ns` long.
    pub slowest: usize,
}

impl Spread {
    pub fn measured(instances: &[Instance]) -> Option<Self> {
        Self::of(instances.iter().map(|it| (it.length_ns, it.number)).collect())
    }

    pub fn predicted(instances: &[Instance]) -> Option<Self> {
        Self::of(instances.iter().map(|it| (it.predicted_length_ns, it.number)).collect())
    }

    fn of(mut lengths: Vec<(u64, usize)>) -> Option<Self> {
        lengths.sort_unstable();
        let (count, &(max_ns, _)) = (lengths.len(), lengths.last()?);
        let sum_ns: u128 = lengths.iter().map(|&(ns, _)| u128::from(ns)).sum();
        Some(Self {
            min_ns: lengths[0].0,
            median_ns: lengths[(count - 1) / 2].0.midpoint(lengths[count / 2].0),
            mean_ns: (sum_ns / count as u128) as u64,
            p95_ns: lengths[(count * 95).div_ceil(100) - 1].0,
            max_ns,
            slowest: lengths[lengths.partition_point(|&(ns, _)| ns < max_ns)].1,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figures(lengths: impl IntoIterator<Item = u64>) -> Option<([u64; 5], usize)> {
        let it = Spread::of(lengths.into_iter().zip(0..).collect())?;
        Some(([it.min_ns, it.median_ns, it.mean_ns, it.p95_ns, it.max_ns], it.slowest))
    }

    #[test]
    fn the_figures_are_those_of_the_textbook() {
        assert_eq!(figures([]), None);
        assert_eq!(figures([7]), Some(([7; 5], 0)));
        assert_eq!(figures([10, 90, 20, 90]), Some(([10, 55, 52, 90, 90], 1)));
        assert_eq!(figures((1..=20).rev()), Some(([1, 10, 10, 19, 20], 0)));
        assert_eq!(figures(1..=21), Some(([1, 11, 11, 20, 21], 20)));
        assert_eq!(figures([u64::MAX; 2]), Some(([u64::MAX; 5], 0)));
    }
}
