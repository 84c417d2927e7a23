//! Finds the stretches in which a GPU waits for launches.
//!
//! Kernels come in no order, so they are counted in slices of time, which double to stay few.

use super::{Evidence, Fault, Working};

const MAX_SLICES: usize = 4096;
/// A slice starts at 262 µs.
const LEAST_SHIFT: u32 = 18;
/// In a launch-bound slice kernels start at least this often, and run for under half of it.
pub(super) const PERIOD_NS: u64 = 100_000;
const LEAST_KERNELS: u64 = 100;

#[derive(Clone, Copy, Default)]
struct Slice {
    kernels: u64,
    /// The time of the work that begins or ends here.
    partial_ns: u64,
    /// How many more pieces of work fill this slice than fill the one before.
    more_filling: i64,
}

pub(super) struct Pace {
    origin_ns: u64,
    shift: u32,
    slices: Vec<Slice>,
}

impl Pace {
    /// Work before `origin_ns` counts as if it were then.
    pub fn new(origin_ns: u64) -> Self {
        Self { origin_ns, shift: LEAST_SHIFT, slices: Vec::new() }
    }

    #[inline(always)]
    pub fn add(&mut self, begin_ns: u64, end_ns: u64, kernels: u64) {
        let begin_ns = begin_ns.saturating_sub(self.origin_ns);
        let end_ns = end_ns.saturating_sub(self.origin_ns);
        match self.slices.get_mut((begin_ns >> self.shift) as usize) {
            Some(slice) if (begin_ns ^ end_ns) >> self.shift == 0 => {
                slice.kernels += kernels;
                slice.partial_ns = slice.partial_ns.wrapping_add(end_ns - begin_ns);
            }
            _ => self.add_across(begin_ns, end_ns, kernels),
        }
    }

    #[inline(never)]
    fn add_across(&mut self, begin_ns: u64, end_ns: u64, kernels: u64) {
        while end_ns >> self.shift >= MAX_SLICES as u64 {
            self.double();
        }
        let [first, last] = [begin_ns, end_ns].map(|ns| (ns >> self.shift) as usize);
        self.slices.resize(self.slices.len().max(last + 1), Slice::default());
        self.slices[first].kernels += kernels;
        let mut fill = |at: usize, ns| {
            self.slices[at].partial_ns = self.slices[at].partial_ns.wrapping_add(ns);
        };
        if first == last {
            return fill(first, end_ns - begin_ns);
        }
        fill(first, ((first as u64 + 1) << self.shift) - begin_ns);
        fill(last, end_ns - ((last as u64) << self.shift));
        self.slices[first + 1].more_filling += 1;
        self.slices[last].more_filling -= 1;
    }

    /// The kernels and the busy time of each slice.
    fn totals(&self) -> impl Iterator<Item = (u64, u64)> {
        self.slices.iter().scan(0, |filling, slice| {
            *filling += slice.more_filling;
            let filled_ns = (*filling as u64).saturating_mul(1 << self.shift);
            Some((slice.kernels, filled_ns.saturating_add(slice.partial_ns)))
        })
    }

    fn double(&mut self) {
        let totals = Vec::from_iter(self.totals());
        let joined = totals.chunks(2).map(|pair| Slice {
            kernels: pair.iter().map(|it| it.0).sum(),
            partial_ns: pair.iter().map(|it| it.1).fold(0, u64::saturating_add),
            more_filling: 0,
        });
        self.slices = joined.collect();
        self.shift += 1;
    }

    /// `span_ns` is that of the GPU's work, to which the first and the last slice are cut.
    pub fn fault(&self, gpu: u32, span_ns: (u64, u64), working: Working) -> Option<Fault> {
        let edge = |at: u64| {
            let offset_ns = at.saturating_mul(1 << self.shift);
            self.origin_ns.saturating_add(offset_ns).clamp(span_ns.0, span_ns.1)
        };
        let (mut stretches, mut kernels, mut busy_ns, mut cost_ns) = (0, 0, 0, 0);
        let (mut since_ns, mut longest_ns) = (None, (0, 0));
        for (at, (count, own_ns)) in (0..).zip(self.totals()) {
            let (begin_ns, end_ns) = (edge(at), edge(at + 1));
            let length_ns = end_ns - begin_ns;
            if count.saturating_mul(PERIOD_NS) < length_ns || own_ns >= length_ns.div_ceil(2) {
                since_ns = None;
                continue;
            }
            stretches += u64::from(since_ns.is_none());
            let since_ns = *since_ns.get_or_insert(begin_ns);
            if end_ns - since_ns > longest_ns.1 - longest_ns.0 {
                longest_ns = (since_ns, end_ns);
            }
            (kernels, busy_ns) = (kernels + count, busy_ns + own_ns);
            cost_ns += length_ns - own_ns;
        }
        let evidence =
            Evidence::LaunchBound { gpu, stretches, kernels, busy_ns, longest_ns, commonest: None };
        (kernels >= LEAST_KERNELS && working.is_costly(cost_ns))
            .then_some(Fault { cost_ns, evidence })
    }
}
