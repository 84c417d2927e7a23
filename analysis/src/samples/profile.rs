//! The sums of the selected samples by stack, for all threads together or for each.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Bucket, FrameId, Sample, Samples, StackId, Thread, Timeline, Weights};
use crate::{Process, Recording, Unreadable};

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

    /// The lists have the id here of each of the other's frames and stacks.
    fn merge(&mut self, other: &Self, frames: &[FrameId], stacks: &[StackId]) {
        self.total.add(&other.total);
        for (stack, weights) in &other.stacks {
            self.stacks.entry(stacks[stack.index()]).or_default().add(weights);
        }
        for (&place, bucket) in &other.buckets {
            self.buckets.entry(place).or_default().merge(bucket, frames);
        }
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
        let read = if samples.recording.is_parallel() { Self::in_parallel } else { Self::in_turn };
        let profile = read(samples, per_thread, timeline.as_ref())?;
        Ok(Self { timeline, ..profile })
    }

    /// Each image has stacks of its own, which `samples` adopts in order, and so numbers as
    /// [`in_turn`](Self::in_turn) would.
    fn in_parallel(
        samples: &mut Samples,
        per_thread: bool,
        timeline: Option<&Timeline>,
    ) -> Result<Self, Unreadable> {
        let Samples { recording, selection, stacks, counts } = samples;
        let read = |recording: &Recording| {
            let (selection, (stacks, counts)) = (selection.clone(), Default::default());
            let mut own = Samples { recording, selection, stacks, counts };
            Ok((Self::in_turn(&mut own, per_thread, timeline)?, own.stacks, own.counts))
        };
        let (mut profile, mut failure) = (Self::default(), None);
        profile.groups.extend((!per_thread).then(Group::default));
        recording.map_each(read, |result| match result {
            Err(error) => _ = failure.get_or_insert(error),
            Ok((part, own_stacks, own_counts)) => {
                let (frames, stacks) = stacks.adopt(own_stacks);
                counts.extend(own_counts);
                profile.threads += part.threads;
                for mut group in part.groups {
                    let owner = group.owner.take();
                    profile.groups.extend(per_thread.then(|| Group { owner, ..Group::default() }));
                    let home = profile.groups.len() - 1;
                    profile.groups[home].merge(&group, &frames, &stacks);
                }
            }
        });
        failure.map_or(Ok(profile), Err)
    }

    fn in_turn(
        samples: &mut Samples,
        per_thread: bool,
        timeline: Option<&Timeline>,
    ) -> Result<Self, Unreadable> {
        let mut profile = Self::default();
        let mut merged = Group::default();
        for image in samples.images() {
            let (mut by_thread, mut threads) = (BTreeMap::new(), HashSet::new());
            let timeline = timeline.map(|it| it.for_process(&image.process));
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
