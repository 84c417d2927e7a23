//! What changed between two runs, and whether a build should fail for it.
//!
//! A [`Side`] keeps the totals of one run by name, and none of its events. A [`Diff`] pairs the rows
//! of two sides, and a [`Gate`] judges it. `docs/reference/diff.md` has the rules.

mod gate;
mod side;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeSet;

pub use gate::{Doubt, Gate, Verdict};
pub use side::{Flaw, Setting, Side};

use crate::statistics::grow;

/// A kind of row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// The one row with the run's wall time.
    Run,
    /// As in the report.
    Kernels,
    /// Copies and memsets.
    Copies,
    /// API calls.
    Api,
    /// ROCTx ranges and marks.
    Ranges,
    /// Traced functions and regions, by their total time.
    Functions,
    /// Sampled functions, by their self time.
    Samples,
}

impl Section {
    /// In the order in which they are shown.
    pub const ALL: [Self; 7] = [
        Self::Run,
        Self::Kernels,
        Self::Copies,
        Self::Api,
        Self::Ranges,
        Self::Functions,
        Self::Samples,
    ];

    /// What options and JSON call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Kernels => "kernels",
            Self::Copies => "copies",
            Self::Api => "api",
            Self::Ranges => "ranges",
            Self::Functions => "functions",
            Self::Samples => "samples",
        }
    }

    /// Such rows never nest, so their sum means something, and the GPU's clock times them.
    pub fn is_device_work(self) -> bool {
        matches!(self, Self::Kernels | Self::Copies)
    }
}

/// What pairs a row with one of the other run. Addresses change from build to build, so functions
/// of one name share a row.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct Key {
    pub section: Section,
    /// Demangled.
    pub name: String,
    /// That of an API function, or empty.
    pub domain: String,
}

impl Key {
    fn new(section: Section, name: &str) -> Self {
        Self { section, name: name.into(), domain: String::new() }
    }
}

/// One run's part of a row. Sums saturate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    /// Or the samples of a sampled function, or the process images of the run.
    pub calls: u64,
    /// The time that is compared.
    pub total_ns: u64,
    /// That of a traced function without its callees.
    pub self_ns: u64,
    /// Whether throttling makes the time an estimate.
    pub is_estimated: bool,
}

impl Amount {
    fn add(&mut self, other: &Self) {
        grow(&mut self.calls, other.calls);
        grow(&mut self.total_ns, other.total_ns);
        grow(&mut self.self_ns, other.self_ns);
        self.is_estimated |= other.is_estimated;
    }
}

/// One name in both runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// What it is of.
    pub key: Key,
    /// `None` if the row is new.
    pub before: Option<Amount>,
    /// `None` if it is gone.
    pub after: Option<Amount>,
}

impl Row {
    /// Both amounts, with zeros for one that is absent.
    pub fn amounts(&self) -> [Amount; 2] {
        [self.before, self.after].map(Option::unwrap_or_default)
    }

    /// Positive if it has become slower.
    pub fn change_ns(&self) -> i128 {
        let [before, after] = self.amounts();
        i128::from(after.total_ns) - i128::from(before.total_ns)
    }

    /// The change as a percentage of the earlier time. `None` if that was nothing and this is not.
    pub fn percent(&self) -> Option<f64> {
        match (self.before?.total_ns, self.change_ns()) {
            (_, 0) => Some(0.0),
            (0, _) => None,
            (before_ns, change_ns) => Some(100.0 * change_ns as f64 / before_ns as f64),
        }
    }

    fn is_common(&self) -> bool {
        self.before.is_some() && self.after.is_some()
    }

    /// The sum of some rows of a section, if there are any.
    fn sum<'a>(section: Section, rows: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let mut sums = [None::<Amount>; 2];
        for row in rows {
            for (sum, part) in sums.iter_mut().zip([row.before, row.after]) {
                part.iter().for_each(|part| sum.get_or_insert_default().add(part));
            }
        }
        let ([before, after], key) = (sums, Key::new(section, &format!("all {}", section.name())));
        before.or(after).map(|_| Self { key, before, after })
    }
}

/// Two runs side by side.
#[derive(Debug)]
pub struct Diff {
    /// The earlier run, and the later.
    pub sides: [Side; 2],
    /// Whether samples are weighed in wall time, as both runs sampled that, and not in CPU time.
    pub weighs_wall_time: bool,
    rows: Vec<Row>,
}

impl Diff {
    /// Functions, samples and the run's time are compared only if both runs have them.
    pub fn of(before: Side, after: Side) -> Self {
        let sides = [before, after];
        let weighs_wall_time = sides.iter().all(|side| side.has_wall_clock);
        let [before, after] = sides.each_ref().map(|side| side.amounts(weighs_wall_time));
        let is_compared = |section: Section| {
            !matches!(section, Section::Run | Section::Functions | Section::Samples)
                || sides.iter().all(|side| side.has(section))
        };
        let compared = Vec::from_iter(Section::ALL.into_iter().filter(|&it| is_compared(it)));
        let keys = BTreeSet::from_iter(before.keys().chain(after.keys()));
        let rows = keys.into_iter().filter(|key| compared.contains(&key.section)).map(|key| Row {
            key: key.clone(),
            before: before.get(key).copied(),
            after: after.get(key).copied(),
        });
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_key(|row| {
            let [before, after] = row.amounts();
            let size = (row.change_ns().abs(), before.calls.abs_diff(after.calls));
            (row.key.section, Reverse((size, before.total_ns.max(after.total_ns))))
        });
        Self { sides, weighs_wall_time, rows }
    }

    /// With the biggest change in time first, whichever way it goes.
    pub fn rows(&self, section: Section) -> impl Iterator<Item = &Row> + Clone {
        self.rows.iter().filter(move |row| row.key.section == section)
    }

    /// The run's wall time, and the sums of its kernels and of its copies, where it has them.
    pub fn overall(&self) -> impl Iterator<Item = Row> {
        let sums = [Section::Kernels, Section::Copies].map(|it| Row::sum(it, self.rows(it)));
        self.rows(Section::Run).cloned().chain(sums.into_iter().flatten())
    }

    /// Whether any name is in both runs.
    pub fn has_common_rows(&self) -> bool {
        self.rows.iter().any(|row| row.key.section != Section::Run && row.is_common())
    }
}
