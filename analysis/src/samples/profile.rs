//! The sums of the selected samples by stack, for all threads together or for each.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Bucket, Sample, Samples, StackId, Thread, Timeline, Weights};
use crate::{Process, Unreadable};

/// What a report shows.
#[derive(Debug, Default)]
pub struct Profile {
    /// One in all, or one for each thread, by process and then in the order they were found.
    pub groups: Vec<Group>,
    /// How many threads have any of the samples.
    pub threads: usize,
    /// How time is divided, if that was asked for and there is any sample.
    pub timeline: Option<Timeline>,
}

/// Some threads' samples.
#[derive(Debug, Default)]
pub struct Group {
    /// `None` for all threads together.
    pub owner: Option<Owner>,
    /// The sum of `stacks`.
    pub total: Weights,
    /// The sums of the samples that have just this stack.
    pub stacks: HashMap<StackId, Weights>,
    /// By their place in the timeline. Empty ones are absent.
    pub buckets: BTreeMap<usize, Bucket>,
}

/// A thread, and its process.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Owner {
    pub process: Process,
    pub thread: Thread,
}

impl Group {
    /// Counts a sample, though in no bucket.
    pub fn add(&mut self, sample: &Sample) {
        self.total.add(&sample.weights);
        self.stacks.entry(sample.stack).or_default().add(&sample.weights);
    }
}

impl Profile {
    /// Reads every image, and for a timeline of so many `buckets` does so twice.
    pub fn of(
        samples: &mut Samples,
        per_thread: bool,
        buckets: Option<usize>,
    ) -> Result<Self, Unreadable> {
        let timeline = buckets.map(|count| Timeline::of(samples, count)).transpose()?.flatten();
        let mut profile = Self { timeline, ..Self::default() };
        let mut merged = Group::default();
        for image in samples.images() {
            let (mut by_thread, mut threads) = (BTreeMap::new(), HashSet::new());
            let timeline = profile.timeline.as_ref().map(|it| it.for_process(&image.process));
            samples.visit(&image, |sample, stacks| {
                threads.insert(sample.thread.serial);
                let group = match per_thread {
                    true => by_thread.entry(sample.thread.serial).or_insert_with(|| {
                        let (process, thread) = (image.process.clone(), sample.thread.clone());
                        Group { owner: Some(Owner { process, thread }), ..Group::default() }
                    }),
                    false => &mut merged,
                };
                group.add(sample);
                for (place, part) in timeline.iter().flat_map(|timeline| timeline.split(sample)) {
                    group.buckets.entry(place).or_default().add(&part, stacks);
                }
            })?;
            profile.threads += threads.len();
            profile.groups.extend(by_thread.into_values());
        }
        if !per_thread {
            profile.groups.push(merged);
        }
        Ok(profile)
    }
}
