//! What can be asked of a recording, and why it may have no answer.

use std::fmt;
use std::str::FromStr;

use crate::samples::{RangeName, Unselectable};
use crate::{Damaged, Unreadable};

/// Past this, a scaled time could no longer be held.
pub const MAX_FACTOR: f64 = 1e6;

/// The default asks for the whole run, as it was.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// Only this range or region.
    pub range: Option<RangeName>,
    /// This process alone. Otherwise it is the one that kept its GPUs busiest or, with no GPU work,
    /// the one that has the most events, among those that have the range, with the rest of its job.
    pub pid: Option<u32>,
    /// This rank alone.
    pub rank: Option<u32>,
    /// Where several apply to one event, their factors multiply.
    pub what_if: Vec<WhatIf>,
}

impl Question {
    pub(super) fn prefix(&self) -> Option<&str> {
        self.range.as_ref().map(|range| &*range.prefix)
    }
}

/// `NAME=FACTOR`.
#[derive(Clone, Debug, PartialEq)]
pub struct WhatIf {
    /// What the names contain.
    pub name: String,
    /// What their durations are multiplied by.
    pub factor: f64,
}

impl FromStr for WhatIf {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let example = "write NAME=FACTOR, such as gemm=0.5 to halve every gemm";
        // A C++ name may itself hold `=`, as `operator=` does.
        let Some((name, factor)) = text.rsplit_once('=') else {
            return Err(format!("there is no factor; {example}"));
        };
        let (name, factor) = (name.trim(), factor.trim());
        if name.is_empty() {
            return Err(format!("there is no name; {example}"));
        }
        match factor.parse() {
            Ok(factor @ 0.0..=MAX_FACTOR) => Ok(Self { name: name.into(), factor }),
            _ => Err(format!("`{factor}` is not a number from 0 to {MAX_FACTOR}; {example}")),
        }
    }
}

/// Why a [`Question`] has no answer. Its text names the cure.
#[derive(Debug)]
pub enum Unanswerable {
    /// A file could not be read.
    Unreadable(Unreadable),
    /// No event is left in the recording, and this file of it is damaged.
    Damaged(Damaged),
    /// There is no such range, or no such instance of it.
    Range(Unselectable),
    /// No process has that id.
    #[allow(missing_docs)]
    Process { wanted: u32, known: Vec<u32> },
    /// No process has that rank.
    #[allow(missing_docs)]
    Rank { wanted: u32, known: Vec<u32> },
    /// A what-if's name is in no event's name.
    #[allow(missing_docs)]
    WhatIf { wanted: String, nearest: Option<String> },
    /// Nothing was recorded that has a time.
    Empty,
    /// There are more events than the graph can number.
    TooLarge,
}

impl From<Unreadable> for Unanswerable {
    fn from(error: Unreadable) -> Self {
        Self::Unreadable(error)
    }
}

impl fmt::Display for Unanswerable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unreadable(error) => error.fmt(f),
            Self::Damaged(file) => {
                write!(f, "no event could be read, and {file}; if this is a copy, copy it again")
            }
            Self::Range(Unselectable::Range { wanted, known }) if known.is_empty() => write!(
                f,
                "no range's name starts with `{wanted}`, as the recording has no ROCTx range or \
                 region; mark one with roctxRangePushA, and record with `--profile critical-path`"
            ),
            Self::Range(error) => error.fmt(f),
            Self::Rank { known, .. } if known.is_empty() => {
                f.write_str("no process that has events has a rank; leave out --rank, or use --pid")
            }
            Self::Process { wanted, known } | Self::Rank { wanted, known } => {
                let what = if matches!(self, Self::Rank { .. }) { "rank" } else { "process" };
                let first: Vec<_> = known.iter().take(10).map(u32::to_string).collect();
                let more = if known.len() > first.len() { " and more" } else { "" };
                write!(
                    f,
                    "no {what} {wanted} has any event; choose from {}{more}",
                    first.join(", ")
                )
            }
            Self::WhatIf { wanted, nearest } => {
                write!(f, "no kernel, copy, call, function or range has `{wanted}` in its name")?;
                match nearest {
                    Some(nearest) => write!(f, "; the nearest is `{nearest}`"),
                    None => write!(f, "; run without --what-if to list the names"),
                }
            }
            Self::Empty => f.write_str(
                "the recording has no event, so there is no path; `--profile full` records any \
                 program, with samples, and `roctap doctor` says why GPU work is missing",
            ),
            Self::TooLarge => f.write_str(
                "there are more than a billion events; record a shorter part of the run, or choose \
                 one rank with --rank",
            ),
        }
    }
}

impl std::error::Error for Unanswerable {}
