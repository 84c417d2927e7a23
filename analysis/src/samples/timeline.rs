//! Divides the time from the first selected sample to the last into equal buckets.
//!
//! Each boot has a clock of its own. Those of other boots than the first process's are aligned
//! with it by the time of day.

use std::collections::HashMap;

use super::{FrameId, Sample, Samples, Site, Stacks, Weight, Weights};
use crate::{Process, Unreadable};

/// Where the buckets lie.
#[derive(Debug)]
pub struct Timeline {
    /// When the first begins, on the first process's clock.
    pub start_ns: u64,
    /// How long each is.
    pub bucket_ns: u64,
    /// How many there are.
    pub buckets: usize,
    /// By host and boot id, how far each clock is behind that one.
    lags_ns: HashMap<(String, String), i128>,
}

/// The samples in one span of time.
#[derive(Debug, Default)]
pub struct Bucket {
    /// Their sum.
    pub total: Weights,
    leaves: HashMap<FrameId, Weights>,
}

/// A [`Timeline`] on one process's clock.
pub(super) struct Local {
    start_ns: i128,
    bucket_ns: i128,
    buckets: usize,
}

impl Timeline {
    pub(super) fn of(samples: &mut Samples, buckets: usize) -> Result<Option<Self>, Unreadable> {
        let (mut lags_ns, mut first_boot_ns) = (HashMap::new(), None);
        let (mut first_ns, mut last_ns) = (i128::MAX, i128::MIN);
        for image in samples.images() {
            let process = &image.process;
            let boot_ns = i128::from(process.start_unix_ns) - i128::from(process.start_ns);
            let lag_ns = boot_ns - *first_boot_ns.get_or_insert(boot_ns);
            let lag_ns = *lags_ns.entry(clock(process)).or_insert(lag_ns);
            samples.visit(&image, |sample, _| {
                first_ns = first_ns.min(i128::from(sample.first_ns()) + lag_ns);
                last_ns = last_ns.max(i128::from(sample.time_ns) + lag_ns);
            })?;
        }
        Ok((first_ns <= last_ns).then(|| {
            let start_ns = clamp(first_ns);
            let length_ns = (clamp(last_ns) - start_ns).saturating_add(1);
            let bucket_ns = length_ns.div_ceil(buckets.max(1) as u64);
            Self { start_ns, bucket_ns, buckets: length_ns.div_ceil(bucket_ns) as usize, lags_ns }
        }))
    }

    pub(super) fn for_process(&self, process: &Process) -> Local {
        let lag_ns = self.lags_ns.get(&clock(process)).unwrap_or(&0);
        let start_ns = i128::from(self.start_ns) - lag_ns;
        Local { start_ns, bucket_ns: self.bucket_ns.into(), buckets: self.buckets }
    }
}

impl Local {
    /// The parts of a sample, each with its bucket. What lies outside them all, as in a recording
    /// that has grown, goes to the nearest.
    pub fn split<'a>(&self, sample: &Sample<'a>) -> impl Iterator<Item = (usize, Sample<'a>)> {
        let place = |time_ns: u64| {
            let place = (i128::from(time_ns) - self.start_ns) / self.bucket_ns;
            place.clamp(0, self.buckets as i128 - 1) as usize
        };
        let (first, last) = (place(sample.first_ns()), place(sample.time_ns));
        let edge = |place: usize| clamp(self.start_ns + self.bucket_ns * place as i128);
        (first..=last).filter_map(move |place| {
            let from = if place == first { 0 } else { edge(place) };
            let to = if place == last { u64::MAX } else { edge(place + 1) };
            Some((place, sample.part(from..to)?))
        })
    }
}

impl Bucket {
    pub(super) fn add(&mut self, sample: &Sample, stacks: &Stacks) {
        self.total.add(&sample.weights);
        self.leaves.entry(stacks.leaf(sample.stack)).or_default().add(&sample.weights);
    }

    /// `frames` has the id here of each of the other's.
    pub(super) fn merge(&mut self, other: &Self, frames: &[FrameId]) {
        self.total.add(&other.total);
        for (frame, weights) in &other.leaves {
            self.leaves.entry(frames[frame.index()]).or_default().add(weights);
        }
    }

    /// The functions at the tops of the stacks, heaviest first.
    pub fn leaves(&self, stacks: &Stacks, by_line: bool, weight: &Weight) -> Vec<(Site, Weights)> {
        let mut sums = HashMap::<_, Weights>::new();
        for (&frame, weights) in &self.leaves {
            sums.entry(stacks.site(frame, by_line)).or_default().add(weights);
        }
        let mut sums = Vec::from_iter(sums);
        sums.sort_by_cached_key(|(site, weights)| (weights.rank(weight), stacks.order(site)));
        sums
    }
}

fn clock(process: &Process) -> (String, String) {
    (process.host.clone(), process.boot_id.clone())
}

fn clamp(time_ns: i128) -> u64 {
    time_ns.clamp(0, u64::MAX.into()) as u64
}
