//! Writes a recording in other tools' formats, one module for each.
//!
//! An export is written beside its destination and moved there once whole, so a failure leaves an
//! earlier one as it was. Process files that cannot be opened are skipped; a
//! [`Summary`](roctap_analysis::Summary) names them.

#![forbid(unsafe_code)]

mod arguments;
pub mod call_chain;
pub mod chrome;
pub mod csv;
pub mod firefox;
mod flows;
pub mod folded;
pub mod hatchet;
pub mod html;
mod lanes;
mod output;
pub mod parquet;
pub mod perfetto;
pub mod pprof;
mod protobuf;
pub mod rocpd;
mod rocprof;
mod shown;
mod stack_slices;

use std::{env, fmt, io};

use roctap_analysis::critical::Unanswerable;
use roctap_analysis::job::Clocks;
use roctap_analysis::samples::State;
use roctap_analysis::{Image, Recording, Unreadable};

/// For the formats that know a process only by its id. Linux gives out none this high.
const FIRST_SUBSTITUTE_PID: u32 = 1 << 22;

/// Why an export failed.
#[derive(Debug)]
pub enum Error {
    /// A file of the recording became unreadable part of the way through.
    Read(Unreadable),
    /// The output could not be written.
    Write(io::Error),
    /// A temporary file could not be written or read.
    Scratch(io::Error),
    /// No process has the range whose critical path was asked for.
    Range(Unanswerable),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Read(unreadable) => unreadable.fmt(f),
            Self::Write(error) => error.fmt(f),
            Self::Scratch(error) => write!(
                f,
                "cannot use a temporary file in {}: {error}; set TMPDIR to a directory with room",
                env::temp_dir().display()
            ),
            Self::Range(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

impl From<Unreadable> for Error {
    fn from(unreadable: Unreadable) -> Self {
        Self::Read(unreadable)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Write(error)
    }
}

/// Leaves out the shells and helpers of a job, which have nothing to show. If no image has more
/// than a background series, as when a program only waited, it gives those that have one.
fn images_with_events(recording: &Recording) -> impl Iterator<Item = Image> {
    numbered_images_with_events(recording).map(|(_, image)| image)
}

/// The same, each with its position among all the images.
fn numbered_images_with_events(recording: &Recording) -> impl Iterator<Item = (usize, Image)> {
    let all = || recording.images().enumerate().filter_map(|(at, image)| Some((at, image.ok()?)));
    let mut busy = all().filter(|it| it.1.has_events()).peekable();
    let has_series = |image: &Image| image.sampler.as_ref().is_some_and(|it| !it.series.is_empty());
    let idle = busy.peek().is_none().then(|| all().filter(move |it| has_series(&it.1)));
    busy.chain(idle.into_iter().flatten())
}

/// Whether the names of processes should say where they ran.
fn has_several_hosts(clocks: &Clocks) -> bool {
    clocks.several().array_windows().any(|[a, b]| a.host != b.host)
}

fn state_name(state: State) -> &'static str {
    match state {
        State::Running => "running",
        State::SystemCall | State::Kernel => "kernel",
        State::Blocked => "blocked",
    }
}
