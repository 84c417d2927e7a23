//! What readings of the Unix time say: which images share a clock, and roughly where each clock is.

use std::ops::RangeInclusive;

use roctap_recording::Process;

use super::curve::{Curve, DRIFT, offset};

/// Images of one boot share a clock if their offsets from the Unix time are this close. It allows
/// for a thread that lost its core between the two readings of a pair.
const SAME_CLOCK_NS: i64 = 100_000_000;

/// A change of the offset is a step if it exceeds drift by this much.
const STEP_NS: u64 = 10_000;

/// Pairs closer than this say more about their own noise than about drift.
const SPACING_NS: u64 = 1_000_000_000;

/// How many pairs of an image, and of a clock, are used.
const MAX_PAIRS: usize = 128;

/// The images that tell one time.
#[derive(Clone, Debug)]
pub(super) struct Identity {
    pub host: String,
    pub boot_id: String,
    /// What the Unix time was ahead by. A time namespace shifts it, and so does setting the date.
    pub ahead_ns: RangeInclusive<i64>,
}

impl Identity {
    pub fn of(process: &Process, pairs: &[(u64, i64)]) -> Self {
        let first = Self::ahead_at_start(process);
        let all = || pairs.iter().map(|pair| pair.1);
        let ahead_ns = all().fold(first, i64::min)..=all().fold(first, i64::max);
        Self { host: process.host.clone(), boot_id: process.boot_id.clone(), ahead_ns }
    }

    /// Some imported traces have no Unix time.
    fn ahead_at_start(process: &Process) -> i64 {
        if process.start_unix_ns == 0 { 0 } else { offset(process.start_unix_ns, process.start_ns) }
    }

    fn order(&self) -> (&str, &str, i64) {
        (&self.host, &self.boot_id, *self.ahead_ns.start())
    }

    /// Joins those of one clock. The result is sorted.
    pub fn distinct(all: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut all = Vec::from_iter(all);
        all.sort_unstable_by(|a, b| a.order().cmp(&b.order()));
        all.dedup_by(|next, kept| {
            let (least, most) = kept.ahead_ns.clone().into_inner();
            let is_same = (&next.host, &next.boot_id) == (&kept.host, &kept.boot_id)
                && *next.ahead_ns.start() <= most.saturating_add(SAME_CLOCK_NS);
            if is_same {
                kept.ahead_ns = least..=most.max(*next.ahead_ns.end());
            }
            is_same
        });
        all
    }

    /// The position of a process's clock among the [`distinct`](Self::distinct) ones.
    pub fn find(distinct: &[Self], process: &Process) -> Option<usize> {
        let (host, boot_id) = (&*process.host, &*process.boot_id);
        let wanted = (host, boot_id, Self::ahead_at_start(process));
        let at = distinct.partition_point(|it| it.order() <= wanted).checked_sub(1)?;
        (distinct[at].host == host && distinct[at].boot_id == boot_id).then_some(at)
    }
}

/// An image's times, each with what the Unix time was then ahead by.
pub fn of_image(process: &Process, later: &[(u64, u64)]) -> Vec<(u64, i64)> {
    let all = later.iter().copied().chain([(process.start_ns, process.start_unix_ns)]);
    thinned(all.filter(|pair| pair.1 != 0).map(|(own, unix)| (own, offset(unix, own))).collect())
}

fn thinned(mut pairs: Vec<(u64, i64)>) -> Vec<(u64, i64)> {
    pairs.sort_unstable();
    let Some(&last) = pairs.last() else { return pairs };
    let every = pairs.len().div_ceil(MAX_PAIRS);
    pairs[..pairs.len() - 1].iter().copied().step_by(every).chain([last]).collect()
}

/// From a clock to the Unix time. It follows drift, but no step, since the clock made none: the
/// level of most pairs holds throughout.
pub(super) fn to_unix(pairs: Vec<(u64, i64)>) -> Option<Curve> {
    let mut pairs = thinned(pairs);
    let (mut before, mut stepped, mut levels) = (*pairs.first()?, 0i64, Vec::new());
    for pair in &mut pairs {
        if pair.1.abs_diff(before.1) > STEP_NS + (pair.0 - before.0) / DRIFT {
            stepped = stepped.saturating_add(pair.1.saturating_sub(before.1));
        }
        before = *pair;
        pair.1 = pair.1.saturating_sub(stepped);
        levels.push(stepped);
    }
    let runs = levels.chunk_by(|a, b| a == b);
    let level = runs.max_by_key(|run| run.len())?[0];
    pairs.dedup_by(|next, kept| next.0 - kept.0 < SPACING_NS);
    Some(Curve::through(pairs.into_iter().map(|(ns, by)| (ns, by.saturating_add(level))).collect()))
}
