//! The process images of a recording, in a useful order.

mod listing;
mod mapping;
mod parents;

use std::cell::{RefCell, RefMut};
use std::fmt;
use std::path::{Path, PathBuf};

use listing::Listed;
use roctap_recording::{Process, read};

use crate::callee::Callees;
use crate::first_pass::Timelines;
use crate::symbols::{Symbols, Trouble};
use crate::{Image, KernelChoice, parallel, progress};

/// A directory that `roctap record` wrote, or one process file from it.
///
/// It holds no file open, so a job may have more processes than a reader may have descriptors.
#[derive(Debug)]
pub struct Recording {
    files: Vec<Listed>,
    callees: RefCell<Callees>,
    notes: Vec<Note>,
    threads: usize,
    pub(crate) choice: Option<String>,
    /// Keeps the files of an imported trace in being.
    scratch: Option<Box<dyn fmt::Debug>>,
}

/// Something that the user should know about how a trace was imported.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// For programs, such as `cut_off`. `docs/reference/importing.md` lists them.
    pub code: &'static str,
    /// For people.
    pub message: String,
}

impl Note {
    /// Whether it says that some of the trace is missing.
    pub fn is_partial(&self) -> bool {
        ["cut_off", "malformed", "skipped_file", "unmatched_events"].contains(&self.code)
    }
}

/// A file or directory that could not be read.
#[derive(Debug)]
pub struct Unreadable {
    /// Which one.
    pub path: PathBuf,
    /// Why not.
    pub error: read::Error,
}

impl Unreadable {
    pub(crate) fn at<E: Into<read::Error>>(path: &Path) -> impl FnOnce(E) -> Self {
        |error| Self { path: path.into(), error: error.into() }
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "cannot read {}: {}", self.path.display(), self.error)
    }
}

impl std::error::Error for Unreadable {}

impl Recording {
    /// Lists the images. It fails if there are process files and none can be read.
    pub fn open(path: &Path) -> Result<Self, Unreadable> {
        Self::of(read::process_files(path).map_err(Unreadable::at(path))?)
    }

    /// Like [`open`](Self::open), for process files that may be in several directories.
    pub fn of(paths: Vec<PathBuf>) -> Result<Self, Unreadable> {
        let threads = parallel::usual_threads();
        Ok(Self::of_listed(listing::list(&paths, threads)?, Callees::default(), threads))
    }

    fn of_listed(files: Vec<Listed>, callees: Callees, threads: usize) -> Self {
        Self {
            files,
            callees: callees.into(),
            notes: Vec::new(),
            threads,
            choice: None,
            scratch: None,
        }
    }

    /// Marks it as converted from another tool's trace, into files that last as long as `scratch`.
    pub fn imported(self, notes: Vec<Note>, scratch: impl fmt::Debug + 'static) -> Self {
        Self { notes, scratch: Some(Box::new(scratch)), ..self }
    }

    /// Notes the settings that left processes out of it, which its files do not show.
    pub fn chosen_by(self, choice: Option<String>) -> Self {
        Self { choice, ..self }
    }

    /// Has the timelines of its images show only these kernels, by these names.
    pub fn with_kernels(mut self, choice: &KernelChoice) -> Self {
        self.files.iter_mut().for_each(|file| file.kernels = Some(choice.clone()));
        self
    }

    /// Whether it was converted from another tool's trace.
    pub fn is_imported(&self) -> bool {
        self.scratch.is_some()
    }

    /// What its importer inferred, mended or could not read.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Whether there is no process file at all.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Begins a stage of [`progress`] that will read all of it about so many times.
    pub fn announce(&self, stage: &'static str, passes: u64) {
        let paths = self.files.iter().map(|file| &file.path);
        progress::begin(stage, || progress::bytes_of(paths).saturating_mul(passes));
    }

    /// Who wrote each image that has a readable header, in the order of [`images`](Self::images).
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.files.iter().filter_map(|file| file.process.as_ref())
    }

    /// Leaves out the images that `keeps` refuses. Files with no readable header stay.
    pub fn retain(&mut self, mut keeps: impl FnMut(&Process) -> bool) {
        self.files.retain(|file| file.process.as_ref().is_none_or(&mut keeps));
    }

    /// Opens each image in turn: by rank, then by host, then in the order they started.
    ///
    /// One that never called a runtime has no stream. It does not count as `filtered`, since its
    /// settings had nothing to leave out.
    pub fn images(&self) -> impl Iterator<Item = Result<Image, Unreadable>> {
        self.images_with(Timelines::All)
    }

    /// The same, but opens only those that `is_wanted` accepts.
    pub fn images_where(
        &self,
        is_wanted: impl Fn(&Process) -> bool,
    ) -> impl Iterator<Item = Result<Image, Unreadable>> {
        let has = move |&at: &usize| self.files[at].process.as_ref().is_some_and(&is_wanted);
        (0..self.files.len()).filter(has).map(|position| self.image(position))
    }

    /// The one at this position among them.
    pub(crate) fn image(&self, position: usize) -> Result<Image, Unreadable> {
        self.files[position].open(Timelines::All, &mut self.callees.borrow_mut())
    }

    pub(crate) fn images_with(
        &self,
        timelines: Timelines,
    ) -> impl Iterator<Item = Result<Image, Unreadable>> {
        self.files.iter().map(move |file| file.open(timelines, &mut self.callees.borrow_mut()))
    }

    pub(crate) fn symbols(&self) -> RefMut<'_, Symbols> {
        RefMut::map(self.callees.borrow_mut(), |callees| &mut callees.symbols)
    }

    /// The files of code in which the images opened so far have functions with no name.
    pub(crate) fn symbol_troubles(&self) -> Vec<(PathBuf, Trouble)> {
        let callees = self.callees.borrow();
        callees.symbols.troubles().map(|(path, trouble)| (path.into(), trouble.clone())).collect()
    }
}
