//! Reads other profilers' traces as recordings. `docs/reference/importing.md` is the manual.
//!
//! [`open`] tells the format from the content and converts the trace into ordinary process files,
//! which last as long as the [`Recording`]. An importer streams its text into a `Trace` for each
//! process, so memory grows with the events and not with the text.
//!
//! Reading stops at the first damage. What came before is kept, and a note gives the position.

#![forbid(unsafe_code)]

mod call_chain;
mod error;
mod format;
mod job;
pub mod json;
mod kineto;
mod rocprof;
mod source;
mod stop;
mod trace;

use std::path::Path;

use roctap_analysis::{Recording, progress};

pub use error::{Error, FORMATS};
use format::{Format, Found};
use job::Job;
use source::Source;
pub use stop::{Position, Stop};
use trace::Trace;

/// Converts a trace, or all the traces in and below a directory as one job.
pub fn open(path: &Path) -> Result<Recording, Error> {
    let mut job = Job::new(path);
    let found = format::find(path, &mut job)?;
    progress::begin("importing", || progress::bytes_of(found.iter().map(|it| &it.path)));
    let paths_in = |format| found.iter().filter(move |it| it.format == format).map(|it| &*it.path);
    kineto::read(paths_in(Format::Kineto), &mut job)?;
    paths_in(Format::CallChain).try_for_each(|path| call_chain::read(path, &mut job))?;
    rocprof::read(&found, &mut job)?;
    job.finish()
}
