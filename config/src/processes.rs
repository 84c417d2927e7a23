//! Which processes `ranks`, `processes.include` and `processes.exclude` leave.

use crate::Settings;
use crate::filter::Patterns;
use crate::problem::quote;
use crate::schema::{PROCESSES_EXCLUDE, PROCESSES_INCLUDE, RANKS};

/// The value of `ranks`. With no item it holds every rank.
#[derive(Debug, Default)]
pub struct Ranks(Vec<Run>);

#[derive(Debug)]
struct Run {
    first: u32,
    last: u32,
    stride: u32,
}

impl Ranks {
    /// The error names the item at fault.
    pub fn new(items: &[String]) -> Result<Self, String> {
        // An array's item may itself be a list, as in `["0,4-7"]`.
        let runs = items.iter().flat_map(|item| item.split(',')).map(|item| {
            Run::parse(item).ok_or_else(|| {
                format!(
                    "{} is not a rank or a rising range; write such as 0,4-7, or 0-1023:64 for \
                     every 64th",
                    quote(item)
                )
            })
        });
        runs.collect::<Result<_, _>>().map(Self)
    }

    /// Whether that rank is recorded.
    pub fn has(&self, rank: u32) -> bool {
        let holds = |run: &Run| {
            (run.first..=run.last).contains(&rank) && (rank - run.first).is_multiple_of(run.stride)
        };
        self.0.is_empty() || self.0.iter().any(holds)
    }

    /// The lowest that is recorded.
    pub fn first(&self) -> u32 {
        self.0.iter().map(|run| run.first).min().unwrap_or(0)
    }
}

impl Run {
    fn parse(item: &str) -> Option<Self> {
        let number = |text: &str| text.trim().parse::<u32>().ok();
        let (range, stride) = item.split_once(':').unwrap_or((item, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let run = Self { first: number(first)?, last: number(last)?, stride: number(stride)? };
        (run.first <= run.last && run.stride > 0).then_some(run)
    }
}

pub(crate) fn check_ranks(items: &[String]) -> Result<(), String> {
    Ranks::new(items).map(drop)
}

/// A process image, as the settings see it.
pub struct Candidate {
    /// Without one, it counts as rank 0.
    pub rank: Option<u32>,
    /// The file names of its executable and of its first argument.
    pub names: [String; 2],
    /// All its arguments, with spaces between.
    pub command_line: String,
    /// Whether it only starts ranks.
    pub is_launcher: bool,
}

impl Settings {
    /// The ranks to record.
    pub fn ranks(&self) -> Ranks {
        Ranks::new(&self.texts(&RANKS)).unwrap_or_default()
    }

    /// Those of the three settings that are given, such as "`ranks=0,4-7`". `None` if none is.
    pub fn choice_of_processes(&self) -> Option<String> {
        let given = [&RANKS, &PROCESSES_INCLUDE, &PROCESSES_EXCLUDE].map(|key| {
            let items = self.texts(key);
            (!items.is_empty()).then(|| format!("`{}={}`", key.name, items.join(",")))
        });
        given.into_iter().flatten().reduce(|all, next| format!("{all} and {next}"))
    }

    /// Why a process is not to be recorded, if it is not.
    pub fn reason_to_leave_out(&self, process: &Candidate) -> Option<&'static str> {
        let matches = |key, with_arguments: bool| {
            let patterns = Patterns::new(&self.texts(key)).ok()?;
            let texts = process.names.iter().chain(with_arguments.then_some(&process.command_line));
            texts.map(|text| patterns.matches(text)).max()?
        };
        // A launcher's arguments are the program's, which a pattern for the program would match.
        if process.is_launcher {
            let is_named = matches(&PROCESSES_INCLUDE, false) == Some(true);
            (!is_named).then_some("it is a launcher that `processes.include` does not name")
        } else if !self.ranks().has(process.rank.unwrap_or(0)) {
            Some("its rank is not among `ranks`")
        } else if matches(&PROCESSES_INCLUDE, true) == Some(false) {
            Some("it does not match `processes.include`")
        } else {
            let is_excluded = matches(&PROCESSES_EXCLUDE, true) == Some(true);
            is_excluded.then_some("it matches `processes.exclude`")
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_is_no_rising_range_is_refused() {
        for item in ["", "x", "-1", "3-", "7-4", "1-2-3", "0-9:0", "0-9:", "1.5", "4294967296"] {
            let error = Ranks::new(&[item.into()]).unwrap_err();
            assert!(error.contains("0,4-7"), "{item}: {error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn ranges_hold_what_they_count(runs in prop::collection::vec((0..40u32, 0..20u32, 1..5usize), 1..4)) {
            let text = |&(first, more, stride)| match (more, stride) {
                (0, _) => format!("{first}"),
                (_, 1) => format!("{first} - {}", first + more),
                _ => format!("{first}-{}:{stride}", first + more),
            };
            let ranks = Ranks::new(&runs.iter().map(text).collect::<Vec<_>>()).unwrap();
            let counted = runs.iter().flat_map(|&(first, more, stride)| (first..=first + more).step_by(stride));
            let expected: std::collections::BTreeSet<_> = counted.collect();
            prop_assert_eq!(Some(&ranks.first()), expected.first());
            prop_assert!((0..64).filter(|&rank| ranks.has(rank)).eq(expected));
        }
    }
}
