//! Follows the work of each GPU.

use std::collections::BTreeMap;

use super::pace::Pace;
use super::{Fault, GpuUse, Working};
use crate::Catalog;
use crate::job::Cover;

/// Far more than a process has. It bounds the memory that a damaged file can claim.
const MAX_GPUS: usize = 64;

/// The work of one queue comes in order, and is quick to sort if it is kept apart. HIP has four
/// queues, and the last lane is for copies and for any more.
const LANES: usize = 5;

struct Gpu {
    index: u32,
    cover: Cover<LANES>,
    /// That of each lane.
    queue_ids: Vec<u64>,
    pace: Pace,
    span_ns: (u64, u64),
}

impl Gpu {
    #[inline(always)]
    fn lane(&mut self, queue_id: Option<u64>) -> usize {
        let Some(queue_id) = queue_id else { return LANES - 1 };
        self.queue_ids.iter().position(|&it| it == queue_id).unwrap_or_else(|| {
            let next = self.queue_ids.len();
            self.queue_ids.extend((next < LANES - 1).then_some(queue_id));
            next
        })
    }
}

pub(super) struct Gpus {
    origin_ns: u64,
    all: Vec<Gpu>,
    /// By agent id.
    positions: BTreeMap<u64, usize>,
    /// The agent of the last work, and its position.
    latest: Option<(u64, usize)>,
}

impl Gpus {
    pub fn new(origin_ns: u64) -> Self {
        Self { origin_ns, all: Vec::new(), positions: BTreeMap::new(), latest: None }
    }

    /// A copy has no queue.
    #[inline(always)]
    pub fn add(
        &mut self,
        catalog: &Catalog,
        agent_id: u64,
        (begin_ns, end_ns): (u64, u64),
        queue_id: Option<u64>,
    ) {
        let at = match self.latest {
            Some((latest, at)) if latest == agent_id => at,
            _ => self.find(catalog, agent_id),
        };
        if let Some(gpu) = self.all.get_mut(at) {
            gpu.span_ns = (gpu.span_ns.0.min(begin_ns), gpu.span_ns.1.max(end_ns));
            let lane = gpu.lane(queue_id);
            gpu.cover.add(lane, begin_ns, end_ns);
            gpu.pace.add(begin_ns, end_ns, queue_id.is_some().into());
        }
    }

    #[inline(never)]
    fn find(&mut self, catalog: &Catalog, agent_id: u64) -> usize {
        if let Some(index) = catalog.gpu(agent_id)
            && self.all.len() < MAX_GPUS
            && !self.positions.contains_key(&agent_id)
        {
            self.positions.insert(agent_id, self.all.len());
            let (cover, pace) = (Cover::new(), Pace::new(self.origin_ns));
            self.all.push(Gpu {
                index,
                cover,
                queue_ids: Vec::new(),
                pace,
                span_ns: (u64::MAX, 0),
            });
        }
        let at = self.positions.get(&agent_id).copied().unwrap_or(usize::MAX);
        self.latest = Some((agent_id, at));
        at
    }

    /// When the first work began.
    pub fn origin_ns(&self) -> Option<u64> {
        (!self.all.is_empty()).then_some(self.origin_ns)
    }

    /// When the last work ended, or 0.
    pub fn end_ns(&self) -> u64 {
        self.all.iter().map(|it| it.span_ns.1).max().unwrap_or(0)
    }

    /// That of the GPU which idles most for want of launches.
    pub fn fault(&self, working: Working) -> Option<Fault> {
        let faults = self.all.iter().filter_map(|it| it.pace.fault(it.index, it.span_ns, working));
        faults.max_by_key(|it| it.cost_ns)
    }

    pub fn finish(mut self) -> Vec<GpuUse> {
        self.all.sort_by_key(|it| it.index);
        let uses = self.all.into_iter().map(|Gpu { index, mut cover, span_ns, .. }| {
            let span_ns = span_ns.1 - span_ns.0;
            let busy_ns = cover.lengths()(&Vec::from_iter(0..LANES)).min(span_ns);
            GpuUse { gpu: index, busy_ns, span_ns, is_estimated: cover.is_estimated() }
        });
        uses.collect()
    }
}
