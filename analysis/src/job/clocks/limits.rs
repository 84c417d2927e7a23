//! What an offset can be at any time, given limits at some times and the greatest [`DRIFT`].

use std::ops::RangeInclusive;

use super::curve::{Curve, DRIFT};

/// Covers the rounding of curves and of drifts.
const ROUNDING_NS: u64 = 4;

pub(super) struct Limits {
    least: Floor,
    /// With its sign turned.
    most: Floor,
}

impl Limits {
    /// Each point is a time, and what the offset was then at least, or at most.
    pub fn new(least: Vec<(u64, i64)>, mut most: Vec<(u64, i64)>) -> Self {
        most.iter_mut().for_each(|point| point.1 = point.1.saturating_neg());
        Self { least: Floor::new(least), most: Floor::new(most) }
    }

    pub fn least(&self, time_ns: u64) -> Option<i64> {
        self.least.at(time_ns)
    }

    pub fn most(&self, time_ns: u64) -> Option<i64> {
        self.most.at(time_ns).map(i64::saturating_neg)
    }

    pub fn times(&self) -> impl Iterator<Item = u64> {
        self.least.0.iter().chain(&self.most.0).map(|point| point.0)
    }

    /// Whether any offset meets them all.
    pub fn can_be_met(&self) -> bool {
        self.times().all(|ns| self.least(ns).zip(self.most(ns)).is_none_or(|(a, b)| a <= b))
    }

    /// The allowed value that is nearest to `wanted`.
    pub fn nearest(&self, time_ns: u64, wanted: i64) -> i64 {
        let raised = self.least(time_ns).map_or(wanted, |least| wanted.max(least));
        self.most(time_ns).map_or(raised, |most| raised.min(most))
    }

    /// How far `curve` can be from the truth during `span`, if there are limits on both sides.
    pub fn error_of(&self, curve: &Curve, span: &RangeInclusive<u64>) -> Option<u64> {
        // All three are straight between these times.
        let corners = self.times().chain(self.least.dips()).chain(self.most.dips());
        let inside = corners.chain(curve.times()).filter(|ns| span.contains(ns));
        inside.chain([*span.start(), *span.end()]).try_fold(0, |worst: u64, ns| {
            let [below, above] =
                [self.least(ns)?, self.most(ns)?].map(|it| it.abs_diff(curve.at(ns)));
            Some(worst.max(below.max(above).saturating_add(ROUNDING_NS)))
        })
    }
}

/// A lower limit, whose points are in order and already hold what follows from each other.
struct Floor(Vec<(u64, i64)>);

impl Floor {
    fn new(mut points: Vec<(u64, i64)>) -> Self {
        points.sort_unstable();
        let forward = (1..points.len()).map(|at| (at, at - 1));
        for (at, by) in forward.clone().chain(forward.rev().map(|(by, at)| (at, by))) {
            points[at].1 = points[at].1.max(reach(points[by], points[at].0));
        }
        Self(points)
    }

    fn at(&self, time_ns: u64) -> Option<i64> {
        let next = self.0.partition_point(|point| point.0 <= time_ns);
        let around = self.0[..next].last().into_iter().chain(self.0.get(next));
        around.map(|&point| reach(point, time_ns)).max()
    }

    /// When it is lowest between each two points.
    fn dips(&self) -> impl Iterator<Item = u64> {
        self.0.array_windows().map(|&[(from_ns, from), (to_ns, to)]| {
            let lean = from.saturating_sub(to).saturating_mul(DRIFT as i64 / 2);
            from_ns.midpoint(to_ns).saturating_add_signed(lean).clamp(from_ns, to_ns)
        })
    }
}

/// What one point of a floor says of another time.
fn reach((point_ns, least): (u64, i64), time_ns: u64) -> i64 {
    least.saturating_sub_unsigned(point_ns.abs_diff(time_ns).div_ceil(DRIFT))
}
