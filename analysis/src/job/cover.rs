//! How much time some kinds of spans cover, alone and together, in memory that has a fixed limit.
//!
//! Spans come in no order, so they must be kept. Past the limit, every other slice of time is left
//! out, as often as it takes, and the results are scaled up. The slices that stay are laid end to
//! end, so spans that overlap still do.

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
        let [begin_ns, end_ns] = [begin_ns, end_ns].map(|ns| kept_before(ns, self.halvings));
        // A call and its exchanges have the same times.
        if begin_ns >= end_ns || self.spans[kind].last() == Some(&(begin_ns, end_ns)) {
            return;
        }
        self.spans[kind].push((begin_ns, end_ns));
        self.count += 1;
        if self.count > 2 * ROOM {
            self.shrink();
        }
    }

    #[cold]
    fn shrink(&mut self) {
        loop {
            self.count = self.spans.iter_mut().map(|spans| join(spans).len()).sum();
            if self.count <= ROOM {
                return;
            }
            self.halvings += 1;
            for spans in &mut self.spans {
                spans.retain_mut(|(begin_ns, end_ns)| {
                    [*begin_ns, *end_ns] = [*begin_ns, *end_ns].map(|ns| kept_before(ns, 1));
                    begin_ns < end_ns
                });
            }
        }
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
fn kept_before(ns: u64, halvings: u32) -> u64 {
    if halvings == 0 {
        return ns;
    }
    let period_ns = SLICE_NS << halvings;
    ns / period_ns * SLICE_NS + (ns % period_ns).min(SLICE_NS)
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
    // This sort is quick on a few runs that are in order already.
    spans.sort();
    spans.dedup_by(|next, kept| {
        let touches = next.0 <= kept.1;
        if touches {
            kept.1 = kept.1.max(next.1);
        }
        touches
    });
    spans
}
