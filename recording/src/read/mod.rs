//! Reads a recording, which may be incomplete, damaged or still growing.
//!
//! Memory is bounded by one chunk plus a few words for each chunk of the file, and copies of what
//! a running process may overwrite. Whatever is intact is delivered, and what is not is named.

mod copies;
mod damage;
mod events;
mod file;
mod header;
mod index;
mod live;
mod liveness;
mod packed;
pub mod progress;
mod recycled;
mod salvage;
mod samples;
mod survey;

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

pub use damage::{Damage, Flaw};
pub use events::{Event, Skipped};
pub use file::{ProcessFile, Snapshot};
pub use header::{Coverage, Flight, Header};
pub use index::StreamIndex;
pub use samples::SampleReader;

use crate::format::{PAGE_BYTES, RECYCLING_VERSION};
use crate::{FILE_EXTENSION, Refusal};

/// Why a file could not be read.
#[derive(Debug)]
pub enum Error {
    /// The system refused.
    Io(io::Error),
    /// The file does not start with a whole header.
    NotARecording,
    /// It has a process file's name and so many bytes, but neither a header nor a chunk.
    Ruined(u64),
    /// It has a process file's name, and is not a regular file.
    NotAFile,
    /// A later release wrote it, in this format version.
    TooNew(u32),
    /// It is the mark of a process that could not record.
    Unwritten(Refusal),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::NotARecording => {
                write!(f, "it has no roctap header; give the directory that `roctap record` wrote")
            }
            Self::Ruined(bytes) => write!(
                f,
                "it has no roctap header and no chunk in its {bytes} bytes; if this is a copy, copy \
                 it again"
            ),
            Self::NotAFile => write!(f, "it is not a regular file; rename it or remove it"),
            Self::Unwritten(refusal) => write!(f, "its process's events are lost, as {refusal}"),
            Self::TooNew(version) => write!(
                f,
                "it has format version {version} and this roctap reads up to {RECYCLING_VERSION}; \
                 use a newer roctap"
            ),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// The process files of a recording, sorted by name. `path` is its directory or one such file.
pub fn process_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !fs::metadata(path)?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        let file = entry?.path();
        if has_our_extension(&file) {
            files.push(file);
        }
    }
    files.sort();
    Ok(files)
}

fn has_our_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == FILE_EXTENSION)
}

/// How many levels of subdirectories [`process_files_below`] searches.
pub const MAX_DEPTH: usize = 3;

/// Like [`process_files`], but a directory with none stands for its subdirectories, as when each
/// rank has its own. So does one whose files cannot hold a header. Links are not followed. A
/// subdirectory that cannot be listed is given as if it were a file, and opening it says why.
pub fn process_files_below(path: &Path) -> io::Result<Vec<PathBuf>> {
    fn search(path: &Path, levels: usize) -> io::Result<Vec<PathBuf>> {
        let mut files = process_files(path)?;
        let may_be_one = |file: &PathBuf| {
            file == path
                || fs::metadata(file).is_ok_and(|it| it.is_file() && it.len() >= PAGE_BYTES as u64)
        };
        if levels > 0 && !files.iter().any(may_be_one) {
            for entry in fs::read_dir(path)? {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    let below = entry.path();
                    files.retain(|file| *file != below);
                    files.extend(search(&below, levels - 1).unwrap_or_else(|_| vec![below]));
                }
            }
            files.sort();
        }
        Ok(files)
    }
    search(path, MAX_DEPTH)
}
