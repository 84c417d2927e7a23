//! Finds a GPU whose clock is set apart from the CPU's, and moves its work.
//!
//! Work cannot start before it is launched, nor end after a wait for it has returned. The least
//! shift that satisfies both is taken. If none does, only the work that starts too soon is moved.

use std::collections::BTreeMap;

use super::graph::{Graph, Kind, MAX_NS, Node};
use super::names::Places;
use super::settle::JITTER_NS;
use super::threads::{Launched, Thread};

#[derive(Debug, Default)]
pub(super) struct Skew {
    /// By GPU, what was added to its times.
    pub shifts_ns: BTreeMap<u32, i64>,
    /// How much work was moved by itself.
    pub moved: u64,
    /// Whether any time has changed, however little.
    pub has_moved: bool,
}

/// By how much a GPU's work at worst starts before its launch, and ends after a wait for it.
#[derive(Clone, Copy)]
struct Bounds {
    early_ns: Option<i64>,
    late_ns: Option<i64>,
}

impl Bounds {
    fn shift_ns(self) -> Option<i64> {
        let jitter_ns = JITTER_NS as i64;
        let (early_ns, late_ns) = (self.early_ns?, self.late_ns.unwrap_or(i64::MIN / 2));
        if early_ns > jitter_ns {
            (early_ns + late_ns <= jitter_ns).then_some(early_ns)
        } else {
            // A launch may be dated at its call's end, which is a little after the truth.
            let fits = early_ns + late_ns <= Node::OVERLAP_NS as i64;
            (late_ns > jitter_ns && fits).then_some(-late_ns)
        }
    }
}

/// The moments must have been timed, and must be timed again if anything was moved.
pub(super) fn correct(graph: &mut Graph, places: &Places, threads: &[Thread]) -> Skew {
    let launches = || threads.iter().flat_map(|thread| thread.launches.iter().copied());
    let early_ns = |graph: &Graph, Launched { by, work, .. }| {
        graph.node(by).end_ns as i64 - graph.node(work).begin_ns as i64
    };
    let mut by_place = vec![Bounds { early_ns: None, late_ns: None }; places.all.len()];
    for launch in launches() {
        let bound = &mut by_place[graph.node(launch.work).place as usize].early_ns;
        *bound = Some(early_ns(graph, launch)).max(*bound);
    }
    for wait in graph.ids().filter(|&id| graph.kind(id) == Kind::GpuWait) {
        for source in graph.before(wait).map(|source| graph.node(source)) {
            if let Some(Bounds { late_ns, .. }) = by_place.get_mut(source.place as usize) {
                *late_ns =
                    Some(source.end_ns as i64 - graph.node(wait).end_ns as i64).max(*late_ns);
            }
        }
    }
    let mut by_gpu = BTreeMap::new();
    for (place, bounds) in (0..).zip(by_place) {
        if let Some(gpu) = places.gpu(place) {
            let all = by_gpu.entry(gpu).or_insert(bounds);
            (all.early_ns, all.late_ns) =
                (all.early_ns.max(bounds.early_ns), all.late_ns.max(bounds.late_ns));
        }
    }

    let shifts = by_gpu.into_iter().filter_map(|(gpu, bounds)| Some((gpu, bounds.shift_ns()?)));
    let mut skew = Skew { shifts_ns: shifts.collect(), ..Skew::default() };
    if !skew.shifts_ns.is_empty() {
        skew.has_moved = true;
        for (node, _) in graph.nodes.iter_mut().zip(&graph.kinds).filter(|it| it.1.is_work()) {
            let shift_ns = places.gpu(node.place).and_then(|gpu| skew.shifts_ns.get(&gpu));
            shift(node, shift_ns.copied().unwrap_or(0));
        }
    }
    for launch in launches() {
        let early_ns = early_ns(graph, launch);
        if early_ns > 0 {
            shift(&mut graph.nodes[launch.work as usize], early_ns);
            skew.has_moved = true;
            skew.moved += u64::from(early_ns > JITTER_NS as i64);
        }
    }
    skew
}

fn shift(node: &mut Node, by_ns: i64) {
    for time_ns in [&mut node.begin_ns, &mut node.end_ns] {
        *time_ns = time_ns.saturating_add_signed(by_ns).min(MAX_NS);
    }
}
