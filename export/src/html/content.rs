//! What a page says in words and in tables. Any text may be a user's.

use serde::Serialize;

use super::Plot;
use super::names::{NameId, Names};

/// A table's other rows are only counted.
const MAX_ROWS: usize = 10_000;

/// All of a page that its caller has worked out.
#[derive(Default, Serialize)]
pub struct Content {
    /// What was recorded.
    pub title: String,
    /// Where and how.
    pub facts: Vec<String>,
    /// What the reader must know before any figure.
    pub warnings: Vec<String>,
    /// The leading figures.
    pub cards: Vec<Card>,
    /// What bounds the run.
    pub verdict: Option<String>,
    /// What is worth a change.
    pub findings: Vec<Finding>,
    /// What else bears on the figures.
    pub notes: Vec<String>,
    /// What the timeline lacks, or rests on.
    pub timeline_notes: Vec<String>,
    /// An empty one is left out.
    #[serde(skip)]
    pub tables: Vec<Table>,
    /// Those that the sampler's series do not give.
    #[serde(skip)]
    pub plots: Vec<Plot>,
}

/// One figure.
#[derive(Serialize)]
#[allow(missing_docs)]
pub struct Card {
    pub label: String,
    pub value: f64,
    pub unit: Unit,
    pub detail: String,
}

/// A fault, what shows it, and what to do about it.
#[derive(Serialize)]
#[allow(missing_docs)]
pub struct Finding {
    pub title: String,
    pub evidence: String,
    pub suggestion: String,
}

/// How the page shows a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Unit {
    /// Of a kernel, call or function. It is shortened, and leads to the timeline.
    Name,
    Text,
    /// A number that is not grouped in thousands.
    Id,
    Count,
    Ns,
    Bytes,
    Percent,
    Watts,
    Celsius,
}

impl Unit {
    /// That which the analysis calls so.
    pub fn named(unit: &str) -> Self {
        match unit {
            "ns" => Self::Ns,
            "bytes" => Self::Bytes,
            "percent" => Self::Percent,
            "watts" => Self::Watts,
            "celsius" => Self::Celsius,
            _ => Self::Count,
        }
    }
}

/// One value of a table.
#[derive(Clone, Serialize)]
#[serde(untagged)]
#[allow(missing_docs)]
pub enum Cell<Text = String> {
    Unknown,
    Whole(u64),
    Real(f64),
    Estimate { about: u64 },
    Text(Text),
}

impl Cell {
    /// A sum, of which some may be an estimate.
    pub fn total(value: u64, is_estimated: bool) -> Self {
        if is_estimated { Self::Estimate { about: value } } else { Self::Whole(value) }
    }

    fn interned(self, names: &mut Names) -> Cell<NameId> {
        match self {
            Self::Unknown => Cell::Unknown,
            Self::Whole(value) => Cell::Whole(value),
            Self::Real(value) => Cell::Real(value),
            Self::Estimate { about } => Cell::Estimate { about },
            Self::Text(text) => Cell::Text(names.id(&text)),
        }
    }
}

impl From<u64> for Cell {
    fn from(value: u64) -> Self {
        Self::Whole(value)
    }
}

impl From<u32> for Cell {
    fn from(value: u32) -> Self {
        Self::Whole(value.into())
    }
}

impl From<f64> for Cell {
    /// Further digits would only lengthen the page.
    fn from(value: f64) -> Self {
        Self::Real((value * 1e3).round() / 1e3)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Unknown, T::into)
    }
}

/// Rows that the reader can sort and filter.
#[derive(Serialize)]
pub struct Table<Text = String> {
    title: String,
    columns: Vec<(&'static str, Unit)>,
    rows: Vec<Vec<Cell<Text>>>,
    left_out: usize,
}

impl Table {
    /// Each row has a cell for each column. The rows that matter most come first.
    pub fn new(
        title: &str,
        columns: &[(&'static str, Unit)],
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        let mut all = rows.into_iter();
        let rows = all.by_ref().take(MAX_ROWS).collect();
        Self { title: title.into(), columns: columns.into(), rows, left_out: all.count() }
    }

    /// `None` if it has no row.
    pub(super) fn interned(self, names: &mut Names) -> Option<Table<NameId>> {
        let Self { title, columns, rows, left_out } = self;
        let intern = |row: Vec<Cell>| row.into_iter().map(|cell| cell.interned(names)).collect();
        let rows = Vec::from_iter(rows.into_iter().map(intern));
        (!rows.is_empty()).then_some(Table { title, columns, rows, left_out })
    }
}
