//! Presents a critical path: as JSON for scripts, and as text for a person.

pub mod json;
mod path;
mod spread;
pub mod text;

use roctap_analysis::critical::{Answer, Instance};
use roctap_analysis::samples::RangeName;

use crate::report::grid::percent_of;

/// An answer, and what goes with it.
#[derive(Clone, Copy)]
pub struct Shown<'a> {
    pub answer: &'a Answer,
    /// The range that was asked for.
    pub range: Option<&'a RangeName>,
    /// Whether it is of another tool's trace.
    pub is_imported: bool,
    pub lists_events: bool,
}

impl<'a> Shown<'a> {
    /// The instance that is the window, unless that is the whole run.
    fn instance(&self) -> Option<&'a Instance> {
        self.answer.instances.get(self.answer.chosen)
    }

    /// What the instances' names start with.
    fn prefix(&self) -> &'a str {
        self.range.map_or("", |range| &range.prefix)
    }

    fn is_partial(&self) -> bool {
        self.answer.caveats.iter().any(|caveat| caveat.is_partial)
    }
}

fn share(part_ns: u64, whole_ns: u64) -> String {
    format!("{:.1}%", percent_of(part_ns, whole_ns))
}
