//! Which samples and frames are wanted, and why a wish cannot be met.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use roctap_config::spelling::nearest;

use super::Thread;

/// How many names an error offers.
const MAX_OFFERED: usize = 5;

/// The default is all samples of the program's threads, without roctap's frames.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Only those inside these ranges or regions.
    pub range: Option<RangeName>,
    /// Whether a range that is open on one thread also selects the others of its process.
    pub all_threads: bool,
    /// Only those of the threads with this id or name.
    pub thread: Option<String>,
    /// Whether roctap's frames and threads are shown.
    pub own_frames: bool,
}

impl Selection {
    pub(super) fn keeps(&self, thread: &Thread) -> bool {
        match &self.thread {
            Some(wanted) => *wanted == thread.name || wanted.parse() == Ok(thread.id),
            None => self.own_frames || !thread.is_own,
        }
    }
}

/// `NAME` or `NAME#N`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RangeName {
    /// What the names start with.
    pub prefix: String,
    /// Which of those ranges in each process, from 0 in the order of their starts.
    pub instance: Option<usize>,
}

impl FromStr for RangeName {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
        Ok(match text.rsplit_once('#').filter(|(_, digits)| is_number(digits)) {
            Some((prefix, digits)) => {
                Self { prefix: prefix.into(), instance: Some(digits.parse().unwrap_or(usize::MAX)) }
            }
            None => Self { prefix: text.into(), instance: None },
        })
    }
}

impl fmt::Display for RangeName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.prefix)?;
        self.instance.iter().try_for_each(|number| write!(f, "#{number}"))
    }
}

/// What was asked for is not in the recording.
#[derive(Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Unselectable {
    /// No range's name starts with that.
    Range { wanted: String, known: BTreeSet<String> },
    /// No process has more than `most` such ranges.
    Instance { wanted: String, most: usize },
    /// No sampled thread has that id or name.
    Thread { wanted: String, known: BTreeSet<String> },
    /// No sample has that.
    Weight { wanted: String, known: Vec<String> },
}

impl fmt::Display for Unselectable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Range { wanted, known } if known.is_empty() => write!(
                f,
                "no range's name starts with `{wanted}`, as the recording has no ROCTx range or \
                 region; mark one with roctxRangePushA, keep roctx in `domains`, and load \
                 api-trace beside the sampler, as the profile `sampling` does"
            ),
            Self::Range { wanted, known } => {
                let nearest = offer(wanted, known);
                write!(f, "no range's name starts with `{wanted}`; the nearest are {nearest}")
            }
            Self::Instance { wanted, most } => write!(
                f,
                "no process has so many ranges whose names start with `{wanted}`; #N counts from \
                 0, and the last is `{wanted}#{}`",
                most.saturating_sub(1)
            ),
            Self::Thread { wanted, known } => write!(
                f,
                "no sampled thread has the id or name `{wanted}`; the nearest are {}, and `roctap \
                 report --per-thread` lists them",
                offer(wanted, known)
            ),
            Self::Weight { wanted, known } => write!(
                f,
                "no sample has the weight `{wanted}`; choose from {}, or record a measurement with \
                 sampler.measure",
                known.join(", ")
            ),
        }
    }
}

impl std::error::Error for Unselectable {}

fn offer(wanted: &str, known: &BTreeSet<String>) -> String {
    let mut left: BTreeSet<_> = known.iter().map(String::as_str).collect();
    let next = || left.take(nearest(wanted, left.iter().copied())?);
    let quoted = std::iter::from_fn(next).take(MAX_OFFERED).map(|name| format!("`{name}`"));
    quoted.collect::<Vec<_>>().join(", ")
}
