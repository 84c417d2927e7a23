//! Adds up the launches of a kernel, by shape and by duration.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use roctap_recording::Dispatch;
use rustc_hash::FxHashMap;

use super::durations::Durations;
use super::shape::{Shape, Sizes, sizes_of};
use crate::statistics::grow;
use crate::{Catalog, Statistics};

/// A kernel's first so many shapes are told apart. A grid that follows the data may have no end of them.
pub const MAX_SHAPES: usize = 256;

/// The finished launches of all kernels of one name.
#[derive(Clone, Debug, Default)]
pub struct Detail {
    all: Statistics,
    durations: Durations,
    shapes: BTreeMap<Shape, Share>,
}

/// Some of a kernel's launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    /// How many.
    pub calls: u64,
    /// Their time on the GPU.
    pub total_ns: u64,
}

impl Share {
    #[inline(always)]
    pub(super) fn add(&mut self, more: Self) {
        grow(&mut self.calls, more.calls);
        grow(&mut self.total_ns, more.total_ns);
    }
}

impl Detail {
    /// The least duration that so many percent of the launches did not exceed. It is exact for up to
    /// 128 launches, and otherwise within 0.8%.
    pub fn percentile_ns(&self, percent: u8) -> u64 {
        let Statistics { calls, min_ns, max_ns, .. } = self.all;
        let rank = (u128::from(calls) * u128::from(percent.min(100))).div_ceil(100) as u64;
        match rank {
            ..=1 => min_ns,
            _ if rank == calls => max_ns,
            _ => self.durations.at_rank(rank).map_or(max_ns, |ns| ns.clamp(min_ns, max_ns)),
        }
    }

    /// With the most time first. There is at least one.
    pub fn shapes(&self) -> Vec<(&Shape, Share)> {
        let mut shapes = Vec::from_iter(self.shapes.iter().map(|(shape, &share)| (shape, share)));
        shapes.sort_by_key(|(_, share)| Reverse(share.total_ns));
        shapes
    }

    /// The launches that are in none of `listed`, which are some of the [`shapes`](Self::shapes).
    pub fn rest(&self, listed: impl IntoIterator<Item = Share>) -> Share {
        let Statistics { calls, total_ns, .. } = self.all;
        listed.into_iter().fold(Share { calls, total_ns }, |rest, part| Share {
            calls: rest.calls.saturating_sub(part.calls),
            total_ns: rest.total_ns.saturating_sub(part.total_ns),
        })
    }

    /// Which shapes are kept depends on the order, so parts come in that of the recording.
    pub(crate) fn merge(&mut self, other: Self) {
        if self.all.calls == 0 {
            return *self = other;
        }
        self.all.merge(&other.all);
        self.durations.merge(other.durations);
        other.shapes.into_iter().for_each(|(shape, share)| self.add_shape(shape, share));
    }

    fn add_shape(&mut self, shape: Shape, share: Share) {
        if self.shapes.len() < MAX_SHAPES || self.shapes.contains_key(&shape) {
            self.shapes.entry(shape).or_default().add(share);
        }
    }
}

/// Counts the launches of one kernel of one image.
#[derive(Default)]
pub(crate) struct Tally {
    pub all: Statistics,
    durations: Durations,
    /// The next launch most likely has the same, so a run of them is counted when it ends.
    sizes: Sizes,
    before_run: Share,
    /// A kernel is loaded for one GPU. Only an import may give its id to several.
    agent_id: Option<u64>,
    by_sizes: FxHashMap<Sizes, Share>,
}

impl Tally {
    #[inline(always)]
    pub fn add(&mut self, dispatch: &Dispatch) {
        let (sizes, launch) = (sizes_of(dispatch), &dispatch.launch);
        // A comparison of the whole would have to wait for the parts to be stored.
        if sizes.iter().zip(&self.sizes).any(|(new, old)| new != old) {
            self.begin_run(sizes);
            self.agent_id = Some(launch.agent_id);
        }
        self.all.add(dispatch.end_ns - launch.time_ns);
        self.durations.add(dispatch.end_ns - launch.time_ns);
    }

    #[inline(never)]
    fn begin_run(&mut self, sizes: Sizes) {
        let (Statistics { calls, total_ns, .. }, before) = (self.all, self.before_run);
        let run = Share { calls: calls - before.calls, total_ns: total_ns - before.total_ns };
        let has_room = self.by_sizes.len() < MAX_SHAPES || self.by_sizes.contains_key(&self.sizes);
        if run.calls > 0 && has_room {
            self.by_sizes.entry(self.sizes).or_default().add(run);
        }
        (self.sizes, self.before_run) = (sizes, Share { calls, total_ns });
    }

    pub fn finish(mut self, kernel_id: u64, catalog: &Catalog) -> Detail {
        self.begin_run(Sizes::default());
        let kernel = &catalog.kernel(kernel_id).kernel;
        let gpu = self.agent_id.and_then(|id| catalog.agent_name(id));
        let mut detail = Detail { all: self.all, durations: self.durations, ..Detail::default() };
        for (sizes, share) in self.by_sizes {
            detail.add_shape(Shape::of(sizes, kernel, gpu), share);
        }
        detail
    }
}
