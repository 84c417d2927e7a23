//! The least, the mean and the most that the ranks have of something.

use rustc_hash::FxHashMap;

use crate::statistics::grow;
use crate::trees::Functions;
use crate::{Kind, Summary, Table};

/// One figure over all ranks. Of ranks that tie, it names the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Spread {
    pub min: u64,
    pub min_rank: u32,
    pub max: u64,
    pub max_rank: u32,
    total: u128,
    ranks: u64,
}

impl Spread {
    /// From each rank and its value.
    pub fn of(values: impl IntoIterator<Item = (u32, u64)>) -> Self {
        let mut spread = Self::default();
        values.into_iter().for_each(|(rank, value)| spread.add(rank, value));
        spread
    }

    /// The mean.
    pub fn mean(&self) -> f64 {
        self.total as f64 / self.ranks.max(1) as f64
    }

    /// That of the ranks other than the one with the most.
    pub fn mean_of_others(&self) -> f64 {
        (self.total - u128::from(self.max)) as f64 / self.ranks.saturating_sub(1).max(1) as f64
    }

    fn add(&mut self, rank: u32, value: u64) {
        if self.ranks == 0 || value < self.min {
            (self.min, self.min_rank) = (value, rank);
        }
        if self.ranks == 0 || value > self.max {
            (self.max, self.max_rank) = (value, rank);
        }
        (self.total, self.ranks) = (self.total + u128::from(value), self.ranks + 1);
    }

    /// Counts a zero for each of `ranks` that it has not seen yet.
    fn catch_up(&mut self, ranks: &[u32]) {
        if let Some(&first) = ranks.get(self.ranks as usize) {
            self.add(first, 0);
            self.ranks = ranks.len() as u64;
        }
    }
}

/// A row of the report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    /// Which table it is in.
    pub kind: Kind,
    /// That of an API function, or empty.
    pub domain: String,
    /// Demangled.
    pub name: String,
}

/// What the ranks have of one name. One that never called it counts with zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Spreads {
    pub calls: Spread,
    pub total_ns: Spread,
    /// How many ranks called it.
    pub ranks: u64,
    /// Whether any of the time is the function tracer's estimate.
    pub is_estimated: bool,
}

/// Takes images rank by rank, and holds the totals of only the current one.
#[derive(Default)]
pub(super) struct Spreader {
    all: FxHashMap<Name, Spreads>,
    done: Vec<u32>,
    rank: Option<u32>,
    /// Calls, time, and whether that is estimated.
    current: FxHashMap<Name, (u64, u64, bool)>,
}

impl Spreader {
    pub fn add(&mut self, rank: u32, image: &Summary) {
        if self.rank != Some(rank) {
            self.end_rank();
            self.rank = Some(rank);
        }
        let mut add =
            |kind, domain: &str, name: &str, [calls, total_ns, estimated_ns]: [u64; 3]| {
                let name = Name { kind, domain: domain.into(), name: name.into() };
                let sums = self.current.entry(name).or_default();
                grow(&mut sums.0, calls);
                grow(&mut sums.1, total_ns);
                sums.2 |= estimated_ns > 0;
            };
        let tables: [(_, &Table); 3] = [
            (Kind::Kernel, &image.kernels),
            (Kind::Copy, &image.copies),
            (Kind::Range, &image.ranges),
        ];
        for (kind, table) in tables {
            for (name, row) in table.iter() {
                add(kind, "", name, [row.calls, row.total_ns, row.estimated_ns]);
            }
        }
        for ((domain, name), row) in image.api.iter() {
            add(Kind::Api, domain, name, [row.calls, row.total_ns, row.estimated_ns]);
        }
        let mut functions = Functions::default();
        image.trees().for_each(|(_, tree)| functions.add(tree));
        for (callee, row) in functions.rows() {
            if matches!(callee.kind, Kind::Function | Kind::Region) {
                add(callee.kind, "", &callee.name, [row.calls, row.total_ns, row.estimated_ns]);
            }
        }
    }

    fn end_rank(&mut self) {
        let Some(rank) = self.rank else { return };
        for (name, (calls, total_ns, is_estimated)) in self.current.drain() {
            let spreads = self.all.entry(name).or_default();
            for (spread, value) in [(&mut spreads.calls, calls), (&mut spreads.total_ns, total_ns)]
            {
                spread.catch_up(&self.done);
                spread.add(rank, value);
            }
            spreads.ranks += 1;
            spreads.is_estimated |= is_estimated;
        }
        self.done.push(rank);
    }

    /// The longest of any rank comes first.
    pub fn finish(mut self) -> Vec<(Name, Spreads)> {
        self.end_rank();
        let mut rows = Vec::from_iter(self.all);
        for (_, spreads) in &mut rows {
            spreads.calls.catch_up(&self.done);
            spreads.total_ns.catch_up(&self.done);
        }
        rows.sort_by(|a, b| (b.1.total_ns.max, &a.0).cmp(&(a.1.total_ns.max, &b.0)));
        rows
    }
}
