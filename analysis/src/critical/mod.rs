//! What bounds a run, and what a speed-up would buy.
//!
//! [`ask`] rebuilds one process's dependency graph from its [links](roctap_recording::links), finds
//! the path through it and replays it. `docs/critical-model.md` has the rules.

mod answer;
mod question;

pub use answer::{Answer, Caveat, Instance, Place, Ranked, Scaled, Step, Work};
pub use question::{MAX_FACTOR, Question, Unanswerable, WhatIf};

use crate::{Image, Recording};

/// Answers for the process that the question picks.
pub fn ask(_: &Recording, _: &Question) -> Result<Answer, Unanswerable> {
    Err(Unanswerable::Empty)
}

/// Answers for one image of the recording, whatever process the question names.
pub fn ask_image(_: &Recording, _: &Image, _: &Question) -> Result<Answer, Unanswerable> {
    Err(Unanswerable::Empty)
}
