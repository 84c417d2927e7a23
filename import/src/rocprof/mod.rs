//! rocprofv3's JSON, CSV and SQLite. `docs/reference/importing-rocprofv3.md` is the manual.
//!
//! The three readers fill a [`Run`] for each process, which works out the dependencies.

mod csv;
mod json;
mod links;
mod rocpd;
mod run;

use std::fmt::Display;
use std::path::Path;

use foldhash::HashMap;

use crate::{Error, Format, Found, Job};
pub(crate) use csv::is_csv;
use run::{Checksum, Run};

/// Reads all of a job's files in rocprofv3's formats, which are sorted by path.
pub(crate) fn read(files: &[Found], job: &mut Job) -> Result<(), Error> {
    let paths = |format| files.iter().filter(move |it| it.format == format).map(|it| &*it.path);
    // The richest format is first, since one run may be there in all three.
    let mut runs = Runs { job, format: Format::RocprofJson, seen: HashMap::default() };
    paths(runs.format).try_for_each(|path| json::read(path, &mut runs))?;
    runs.format = Format::RocprofDatabase;
    paths(runs.format).try_for_each(|path| rocpd::read(path, &mut runs))?;
    runs.format = Format::RocprofCsv;
    csv::read(paths(runs.format), &mut runs)
}

/// Where a reader leaves its processes.
struct Runs<'a> {
    job: &'a mut Job,
    /// That of the files being read.
    format: Format,
    seen: HashMap<Checksum, Format>,
}

impl Runs<'_> {
    /// A file that cannot be read does not end the job.
    fn skip(&mut self, path: &Path, why: impl Display) -> Result<(), Error> {
        self.job.skipped(path, why);
        Ok(())
    }

    fn add(&mut self, source: &Path, run: Run) -> Result<(), Error> {
        if run.is_empty() {
            return Ok(());
        }
        if *self.seen.entry(run.checksum()).or_insert(self.format) != self.format {
            self.job
                .note("skipped_file", "a process that is there in several formats is read once");
            return Ok(());
        }
        let (trace, guesses) = run.finish();
        for guess in guesses {
            self.job.note("inferred_dependencies", guess);
        }
        self.job.add(source, trace)
    }
}

/// Events that were left out of one file or table, and why the first of them was.
#[derive(Default)]
struct Rejects {
    count: u64,
    first: String,
}

impl Rejects {
    fn add(&mut self, place_and_fault: impl FnOnce() -> String) {
        if self.count == 0 {
            self.first = place_and_fault();
        }
        self.count += 1;
    }

    /// Gives whether there were any.
    fn report(self, path: &Path, job: &mut Job) -> bool {
        let (path, first) = (path.display(), self.first);
        match self.count {
            0 => {}
            1 => {
                job.note("malformed", format_args!("{path} has a row that is left out, at {first}"))
            }
            count => job.note(
                "malformed",
                format_args!("{path} has {count} rows that are left out. The first is at {first}"),
            ),
        }
        self.count > 0
    }
}

/// The usual reason for a file with no event.
const NO_EVENTS: &str = "it has no call, range, kernel or copy. rocprofv3 records those with \
    options such as --runtime-trace";
