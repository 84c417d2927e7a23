//! The processes converted so far, and what the user should know about them.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::{File, Permissions};
use std::io::{self, BufWriter};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use roctap_analysis::{Note, Recording};
use tempfile::{Builder, NamedTempFile, TempDir};

use crate::trace::Fingerprint;
use crate::{Error, Stop, Trace};

/// So many process files have no name, so that even a kill leaves nothing behind. Each of those
/// takes a descriptor, so the rest go in a directory.
const MAX_UNNAMED_FILES: usize = 128;
/// Further notes of one code are only counted.
const MAX_NOTES_OF_A_CODE: usize = 10;

#[derive(Default)]
pub(crate) struct Job {
    input: PathBuf,
    paths: Vec<PathBuf>,
    scratch: Scratch,
    seen: HashSet<Fingerprint>,
    notes: Vec<Note>,
    unlisted_notes: u64,
    mended_calls: u64,
}

/// Dropping it removes the files.
#[derive(Debug, Default)]
struct Scratch {
    unnamed: Vec<File>,
    directory: Option<TempDir>,
}

impl Scratch {
    fn create(&mut self) -> io::Result<(File, PathBuf)> {
        if self.unnamed.len() < MAX_UNNAMED_FILES {
            let file = tempfile::tempfile()?;
            let path = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
            if path.exists() {
                self.unnamed.push(file);
                return Ok((File::options().write(true).open(&path)?, path));
            }
        }
        let directory = match &self.directory {
            Some(directory) => directory,
            None => {
                let mut builder = Builder::new();
                builder.prefix("roctap-import-").permissions(Permissions::from_mode(0o700));
                self.directory.insert(builder.tempdir()?)
            }
        };
        Ok(NamedTempFile::new_in(directory)?.keep()?)
    }
}

impl Job {
    pub fn new(input: &Path) -> Self {
        Self { input: input.into(), ..Self::default() }
    }

    /// Writes a process that was read from `source`, unless it has no event or is there already.
    pub fn add(&mut self, source: &Path, mut trace: Trace) -> Result<(), Error> {
        if trace.is_empty() {
            return Ok(());
        }
        if trace.is_swollen() {
            let cure = "shorten them, or trace a shorter part of the run";
            self.skipped(source, format_args!("its events' names take over 4 KiB each; {cure}"));
            return Ok(());
        }
        if !self.seen.insert(trace.fingerprint()) {
            self.skipped(source, "another file has the same events");
            return Ok(());
        }
        // Two traces of one process are not one image and its successor.
        trace.process.start_ticks = self.paths.len() as u64;
        let (file, path) = self.scratch.create().map_err(Error::Scratch)?;
        self.mended_calls += trace.write(BufWriter::new(file)).map_err(Error::Scratch)?;
        self.paths.push(path);
        Ok(())
    }

    /// `message` is a sentence with no capital or full stop. A repeated one is given once.
    pub fn note(&mut self, code: &'static str, message: impl Display) {
        let note = Note { code, message: message.to_string() };
        if self.notes.contains(&note) {
            return;
        }
        match self.notes.iter().filter(|it| it.code == code).count() {
            ..MAX_NOTES_OF_A_CODE => self.notes.push(note),
            _ => self.unlisted_notes += 1,
        }
    }

    /// Notes how many of something a file has, unless it has none.
    pub fn count(&mut self, code: &'static str, path: &Path, what: &str, count: u64) {
        if count > 0 {
            let file = if path == self.input { Path::new("the trace") } else { path };
            self.note(code, format_args!("{} has {what}: {count}", file.display()));
        }
    }

    /// Notes that a file was read only up to `stop`. Its processes are then not complete.
    pub fn stopped(&mut self, path: &Path, stop: &Stop) {
        let (code, cure) = match stop.fault {
            None => ("cut_off", "For the rest, copy it again or let its writer finish"),
            Some(_) => ("malformed", "For the rest, mend it there"),
        };
        self.note(
            code,
            format_args!("{} {stop}. What comes before is read. {cure}", path.display()),
        );
    }

    /// Notes that nothing of a file is read.
    pub fn skipped(&mut self, path: &Path, why: impl Display) {
        self.note("skipped_file", format_args!("skipped {}: {why}", path.display()));
    }

    pub fn has_notes(&self) -> bool {
        !self.notes.is_empty()
    }

    pub fn finish(mut self) -> Result<Recording, Error> {
        if self.paths.is_empty() {
            let reasons = self.notes.into_iter().map(|note| note.message);
            return Err(Error::NothingReadable(self.input, reasons.collect()));
        }
        if let count @ 1.. = self.mended_calls {
            let what =
                "calls that overlap another of their thread are shortened, so that they nest";
            self.note("mended_overlaps", format_args!("{what}: {count} in all"));
        }
        if let count @ 1.. = self.unlisted_notes {
            self.note("more_notes", format_args!("more notes like these are left out: {count}"));
        }
        let recording = Recording::of(self.paths).map_err(Error::Converted)?;
        Ok(recording.imported(self.notes, self.scratch))
    }
}
