//! How much time some kinds of spans cover, alone and together, in memory that has a fixed limit.
//!
//! Spans come in no order, so they must be kept. Past the limit, every other slice of time is left
//! out, as often as it takes, and the results are scaled up. The slices that stay are laid end to
//! end, so spans that overlap still do.

use std::hint::select_unpredictable;

/// How many separate spans are always kept whole.
const ROOM: usize = 1 << 17;

/// A prime, so that a program's rhythm is unlikely to keep step with the slices.
const SLICE_NS: u64 = 1009;

pub(crate) struct Cover<const KINDS: usize> {
    spans: [Vec<(u64, u64)>; KINDS],
    count: usize,
    halvings: u32,
}

impl<const KINDS: usize> Cover<KINDS> {
    pub fn new() -> Self {
        Self { spans: std::array::from_fn(|_| Vec::new()), count: 0, halvings: 0 }
    }

    #[inline(always)]
    pub fn add(&mut self, kind: usize, begin_ns: u64, end_ns: u64) {
        let begin_ns = kept_before(begin_ns, self.halvings);
        let end_ns = kept_before(end_ns, self.halvings);
        let spans = &mut self.spans[kind];
        match spans.last_mut() {
            Some(last) if (last.0..=last.1).contains(&begin_ns) => last.1 = last.1.max(end_ns),
            _ if begin_ns >= end_ns => {}
            _ => {
                spans.push((begin_ns, end_ns));
                self.count += 1;
                if self.count > 2 * ROOM {
                    self.shrink();
                }
            }
        }
    }

    #[cold]
    fn shrink(&mut self) {
        self.count = self.spans.iter_mut().map(|spans| join(spans).len()).sum();
        while self.count > ROOM {
            self.halve();
        }
    }

    /// The spans are in order.
    fn halve(&mut self) {
        self.halvings += 1;
        let halve = |spans| join_sorted(spans, |ns| kept_before(ns, 1)).len();
        self.count = self.spans.iter_mut().map(halve).sum();
    }

    /// Gives for how long there was a span of any of some kinds.
    pub fn lengths(&mut self) -> impl Fn(&[usize]) -> u64 {
        let own_ns = self.spans.each_mut().map(|spans| sum(join(spans)));
        let Self { spans, halvings, .. } = &*self;
        move |kinds| {
            // One kind has nearly all the spans, which need not be copied and sorted again.
            let Some(&most) = kinds.iter().max_by_key(|&&kind| spans[kind].len()) else { return 0 };
            let others = kinds.iter().filter(|&&kind| kind != most);
            let mut others = Vec::from_iter(others.flat_map(|&kind| &spans[kind]).copied());
            (own_ns[most] + outside(join(&mut others), &spans[most])).saturating_mul(1 << halvings)
        }
    }

    pub fn is_estimated(&self) -> bool {
        self.halvings > 0
    }
}

/// How much of the time before `ns` is in the slices that stay.
#[inline(always)]
fn kept_before(ns: u64, halvings: u32) -> u64 {
    if halvings == 0 {
        return ns;
    }
    let slice = ns / SLICE_NS;
    let is_kept = slice.trailing_zeros() >= halvings;
    (slice >> halvings) * SLICE_NS + select_unpredictable(is_kept, ns % SLICE_NS, SLICE_NS)
}

/// That of their union.
pub(super) fn length(mut spans: Vec<(u64, u64)>) -> u64 {
    sum(join(&mut spans))
}

fn sum(spans: &[(u64, u64)]) -> u64 {
    spans.iter().map(|(begin_ns, end_ns)| end_ns - begin_ns).sum()
}

/// How much of `spans` is in none of `covered`. Both are joined.
fn outside(spans: &[(u64, u64)], mut covered: &[(u64, u64)]) -> u64 {
    let uncovered = spans.iter().map(|&(begin_ns, end_ns)| {
        covered = &covered[covered.iter().take_while(|it| it.1 <= begin_ns).count()..];
        let within = covered.iter().take_while(|it| it.0 < end_ns);
        end_ns - begin_ns - within.map(|it| it.1.min(end_ns) - it.0.max(begin_ns)).sum::<u64>()
    });
    uncovered.sum()
}

fn join(spans: &mut Vec<(u64, u64)>) -> &[(u64, u64)] {
    if spans.is_sorted_by(|one, next| one.1 < next.0) {
        return spans;
    }
    // This sort is quick on a few runs that are in order already.
    spans.sort();
    join_sorted(spans, |ns| ns)
}

/// Moves every time, in a way that keeps their order, then joins what touches and drops what is empty.
/// Which those are is chance, so no branch depends on it.
fn join_sorted(spans: &mut Vec<(u64, u64)>, moved: impl Fn(u64) -> u64) -> &[(u64, u64)] {
    let (mut open, mut closed) = ((0, 0), 0);
    for at in 0..spans.len() {
        let (begin_ns, end_ns) = (moved(spans[at].0), moved(spans[at].1));
        let is_apart = begin_ns > open.1;
        spans[closed] = open;
        closed += usize::from(is_apart & (open.0 < open.1));
        open = (select_unpredictable(is_apart, begin_ns, open.0), open.1.max(end_ns));
    }
    spans.truncate(closed);
    spans.extend((open.0 < open.1).then_some(open));
    spans
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_length_is_the_count_of_covered_nanoseconds_in_the_slices_that_stay(
            spans in prop::collection::vec((0..2_usize, 0..20_000_u64, 0..1500_u64), 0..30),
            (before, after) in (0..3_u32, 0..3_u32),
        ) {
            let mut cover = Cover::<2> { halvings: before, ..Cover::new() };
            spans.iter().for_each(|&(kind, begin_ns, ns)| cover.add(kind, begin_ns, begin_ns + ns));
            cover.spans.iter_mut().for_each(|spans| _ = join(spans));
            (0..after).for_each(|_| cover.halve());
            let (step, length_of) = (1 << (before + after), cover.lengths());
            for kinds in [&[0][..], &[1], &[0, 1]] {
                let mut is_covered = vec![false; 21_500];
                for &(_, begin_ns, ns) in spans.iter().filter(|it| kinds.contains(&it.0)) {
                    is_covered[begin_ns as usize..][..ns as usize].fill(true);
                }
                let kept = is_covered.chunks(SLICE_NS as usize).step_by(step).flatten();
                prop_assert_eq!(length_of(kinds), (kept.filter(|&&it| it).count() * step) as u64);
            }
        }
    }
}
