//! The first page of a process file.

use std::array;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::{Error, has_our_extension};
use crate::ending::{Ending, Sighting};
use crate::format::{PAGE_BYTES, RECYCLING_VERSION, header};
use crate::window::Windows;
use crate::{Process, Refusal};

/// A higher version is damage, and not a later release's.
const MAX_VERSION: u32 = 0xffff;

/// What one page says of a file, however large that is.
#[derive(Clone, Debug)]
pub struct Header {
    /// The image that wrote it.
    pub process: Process,
    /// See [`ProcessFile::end_ns`](super::ProcessFile::end_ns).
    pub end_ns: Option<u64>,
    /// When it recorded.
    pub windows: Windows,
    /// How it says that it ended.
    pub ending: Option<Ending>,
    /// How `roctap record` saw it end.
    pub sighting: Option<Sighting>,
    /// Whether it says how any of its children ended.
    pub has_children: bool,
    /// Why the system last refused one of its writers.
    pub refusal: Option<Refusal>,
    pub(super) flight: Option<Flight>,
    pub(super) lost_events: u64,
    pub(super) plugins: Vec<[u8; 4]>,
    pub(super) claimed_bytes: u64,
    /// Its windows, its ending and what lies between are garbage, and were taken as zeros.
    pub(super) has_bad_tail: bool,
    pub(super) started_chunks: u64,
    pub(super) dropped_chunks: u64,
    /// Whether it only stands in for one that was lost.
    pub(super) is_salvaged: bool,
}

/// Which part of a process's run its file holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// When it recorded.
    pub windows: Windows,
    /// If it was a flight recorder.
    pub flight: Option<Flight>,
    /// Whether it is known to be still writing.
    pub is_running: bool,
}

/// What a flight recorder has dropped to stay within its limit. None of that counts as lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flight {
    /// How much it was to keep.
    pub limit_bytes: u64,
    /// How much it had written that is gone.
    pub dropped_bytes: u64,
    /// Nothing was dropped that any thread wrote from this time on. Quiet threads may reach back further.
    pub whole_since_ns: u64,
}

impl Coverage {
    /// The time before which records may have been dropped, or zero.
    pub fn whole_since_ns(&self) -> u64 {
        self.flight.map_or(0, |flight| flight.whole_since_ns)
    }
}

impl Header {
    /// Reads that page.
    pub fn of(path: &Path) -> Result<Self, Error> {
        Self::read(&open(path)?)
    }

    pub(super) fn read(file: &File) -> Result<Self, Error> {
        let mut page = [0; PAGE_BYTES];
        file.read_exact_at(&mut page, 0)?;
        let has_bad_tail = !is_tail_possible(&page);
        if has_bad_tail {
            page[header::WINDOWS_WRITER_AT..].fill(0);
        }
        let number = |at| word_at(&page, at);
        let version = number(header::VERSION_AT) as u32;
        if !page.starts_with(&header::MAGIC) || version > MAX_VERSION {
            return Err(Error::NotARecording);
        }
        if version > RECYCLING_VERSION {
            return Err(Error::TooNew(version));
        }
        let tags = (header::PLUGINS_AT..header::PROCESS_AT).step_by(8).map(|at| number(at) as u32);
        let flight = (version == RECYCLING_VERSION).then(|| Flight {
            limit_bytes: number(header::LIMIT_AT),
            dropped_bytes: number(header::DROPPED_BYTES_AT),
            whole_since_ns: number(header::DROPPED_UNTIL_AT),
        });
        let is_over =
            number(header::WRITERS_AT) == 0 && number(header::OWN_ENDING_AT) != header::EXITING;
        Ok(Self {
            process: Process::from_header(&page).ok_or(Error::NotARecording)?,
            end_ns: is_over.then(|| number(header::END_AT)),
            windows: Windows::from_words(array::from_fn(|at| number(header::WINDOWS_AT + 8 * at))),
            ending: Ending::from_word(number(header::OWN_ENDING_AT)),
            sighting: Sighting::from_words([0, 8].map(|at| number(header::SEEN_ENDING_AT + at))),
            has_children: number(header::HAS_CHILDREN_AT) != 0,
            refusal: Some(Refusal(number(header::REFUSAL_AT) as i32)).filter(|it| it.0 != 0),
            flight,
            lost_events: number(header::LOST_AT),
            plugins: tags.filter(|&tag| tag != 0).map(u32::to_le_bytes).collect(),
            claimed_bytes: number(header::CLAIMED_AT),
            is_salvaged: false,
            has_bad_tail,
            started_chunks: number(header::CHUNKS_AT),
            dropped_chunks: flight.map_or(0, |_| number(header::DROPPED_CHUNKS_AT)),
        })
    }
}

fn word_at(page: &[u8; PAGE_BYTES], at: usize) -> u64 {
    u64::from_le_bytes(array::from_fn(|i| page[at + i]))
}

/// These words hold a tag, a flag and an `errno`.
fn is_tail_possible(page: &[u8; PAGE_BYTES]) -> bool {
    let small = [header::WINDOWS_WRITER_AT, header::HAS_CHILDREN_AT, header::REFUSAL_AT];
    small.into_iter().all(|at| word_at(page, at) >> 32 == 0)
}

pub(super) fn open(path: &Path) -> Result<File, Error> {
    // Asked before opening, which would block on a pipe.
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        fs::read_dir(path)?;
    }
    if let Some(refusal) = Refusal::marked_by(path).filter(|_| metadata.len() == 0) {
        return Err(Error::Unwritten(refusal));
    }
    if !metadata.is_file() || metadata.len() < PAGE_BYTES as u64 {
        return Err(match (has_our_extension(path), metadata.is_file()) {
            (false, _) => Error::NotARecording,
            (true, false) => Error::NotAFile,
            (true, true) => Error::Ruined(metadata.len()),
        });
    }
    Ok(File::open(path)?)
}
