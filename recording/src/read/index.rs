//! Where each stream's chunks lie.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::copies::Copied;
use super::recycled::Prelude;
use super::{Damage, Flaw};
use crate::format::{PAGE_BYTES, chunk};

const CHUNK_HEADER_BYTES: usize = 4 * chunk::HEADER_WORDS;

const PAGE: u64 = PAGE_BYTES as u64;

/// Where to find what one plugin wrote on one thread.
#[derive(Clone, Debug)]
pub struct StreamIndex {
    /// The thread's id. A later thread may reuse it.
    pub thread: u32,
    /// The plugin's tag.
    pub plugin: [u8; 4],
    pub(super) chunks: Vec<Extent>,
    pub(super) prelude: Option<Arc<Prelude>>,
}

/// The records of one chunk.
#[derive(Clone, Debug)]
pub(super) struct Extent {
    pub header: chunk::Header,
    offset: u64,
    pub bytes: usize,
    /// Whether the file ends inside it.
    pub is_cut_short: bool,
    /// If so, the file's own bytes no longer count.
    pub copy: Option<Arc<Copied>>,
}

impl StreamIndex {
    /// The same stream, cut after its first chunk.
    pub fn head(&self) -> Self {
        self.chunk(0)
    }

    /// How many chunks it has.
    pub fn chunk_count(&self) -> usize {
        self.chunks.len()
    }

    /// The part of it that is in one of those. Reading each in turn is like reading the whole.
    pub fn chunk(&self, position: usize) -> Self {
        let chunks = Vec::from_iter(self.chunks.get(position).cloned());
        Self { chunks, prelude: self.prelude.clone().filter(|_| position == 0), ..*self }
    }

    /// The headers of the chunks that do not have the position after the one before.
    pub(super) fn misfits(&self) -> impl Iterator<Item = Damage> {
        let wanted = self.chunks.iter().map(|extent| extent.header.sequence.wrapping_add(1));
        let pairs = self.chunks.iter().zip([0].into_iter().chain(wanted));
        pairs.filter(|(extent, wanted)| extent.header.sequence != *wanted).map(|it| it.0.misfit())
    }
}

impl Extent {
    pub fn load(&self, file: &File, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.resize(self.bytes, 0);
        match &self.copy {
            Some(copy) => copy.read(buffer),
            None => file.read_exact_at(buffer, self.offset),
        }
    }

    /// Whether what was loaded until now is this chunk's. A writer clears the header before all else.
    pub fn is_intact(&self, file: &File) -> io::Result<bool> {
        let found = || header_at(file, self.offset - CHUNK_HEADER_BYTES as u64);
        Ok(self.copy.is_some() || found()? == Some(self.header))
    }

    pub fn is_followed_by(&self, next: &Self) -> bool {
        self.header.sequence.wrapping_add(1) == next.header.sequence
    }

    /// Its bytes from `at` on.
    pub fn rest(&self, at: usize, flaw: Flaw) -> Damage {
        Damage { begin: self.offset + at as u64, end: self.offset + self.bytes as u64, flaw }
    }

    fn misfit(&self) -> Damage {
        let begin = self.offset - CHUNK_HEADER_BYTES as u64;
        Damage { begin, end: self.offset, flaw: Flaw::Misfit }
    }
}

/// Where to look for chunks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Search {
    /// After each chunk's end.
    Quick,
    /// Also inside each, since a size that is too large would hide the next ones.
    EveryPage,
}

/// What a search has found.
#[derive(Default)]
pub(super) struct Scan {
    /// In the order they were started.
    pub streams: Vec<StreamIndex>,
    pub file_bytes: u64,
    /// Where the chunk that the file ends in should end.
    pub cut_short: Option<u64>,
    /// The runs of pages that are in no chunk.
    pub gaps: Vec<Damage>,
    /// The headers of the chunks that claim to reach into the next.
    pub overlong: Vec<Damage>,
}

impl Scan {
    pub fn chunks(&self) -> u64 {
        self.streams.iter().map(|stream| stream.chunks.len() as u64).sum()
    }

    /// Blanks after garbage belong to it, as most of a chunk may be blank.
    fn add_gap(&mut self, begin: u64, end: u64, flaw: Flaw) {
        match self.gaps.last_mut() {
            Some(last) if last.end == begin && (last.flaw == flaw || flaw == Flaw::Blank) => {
                last.end = end;
            }
            _ => self.gaps.push(Damage { begin, end, flaw }),
        }
    }
}

/// Pages between chunks were claimed but never used, so the search steps over them.
pub(super) fn scan(file: &File, may_wrap: bool, search: Search) -> io::Result<Scan> {
    let (mut streams, mut offset) = (BTreeMap::new(), PAGE);
    let listed_bytes = file.metadata()?.len();
    let mut scan = Scan { file_bytes: listed_bytes, ..Scan::default() };
    while offset + CHUNK_HEADER_BYTES as u64 <= listed_bytes {
        let Some(header) = header_at(file, offset)? else {
            let flaw =
                if is_blank(file, offset, listed_bytes)? { Flaw::Blank } else { Flaw::Garbage };
            let next = next_page(file, offset).min(listed_bytes);
            scan.add_gap(offset, next, flaw);
            offset = next;
            continue;
        };
        let claimed_end = offset + u64::from(header.bytes);
        let end = match search {
            Search::Quick => claimed_end,
            Search::EveryPage => first_chunk(file, offset + PAGE, claimed_end.min(listed_bytes))?
                .unwrap_or(claimed_end),
        };
        // The file may have been growing by this very chunk.
        let file_bytes = if end > listed_bytes { file.metadata()?.len() } else { listed_bytes };
        let end_here = end.min(file_bytes.max(listed_bytes));
        offset += CHUNK_HEADER_BYTES as u64;
        let (bytes, is_cut_short) = ((end_here - offset) as usize, end_here < end);
        let extent = Extent { header, offset, bytes, is_cut_short, copy: None };
        scan.cut_short = is_cut_short.then_some(end);
        scan.overlong.extend((end < claimed_end).then(|| extent.misfit()));
        let stream = streams.entry(header.stream).or_insert_with(|| StreamIndex {
            thread: header.thread,
            plugin: header.plugin.to_le_bytes(),
            chunks: Vec::new(),
            prelude: None,
        });
        stream.chunks.push(extent);
        offset = end_here;
    }
    for StreamIndex { chunks, .. } in streams.values_mut() {
        // In a flight recorder the numbers wrap, and those that are left lie close together.
        let base = if may_wrap { chunks[0].header.sequence ^ 1 << 31 } else { 0 };
        chunks.sort_by_key(|extent| extent.header.sequence.wrapping_sub(base));
    }
    Ok(Scan { streams: streams.into_values().collect(), ..scan })
}

/// A page counts as blank if it has only a header without its magic, which a kill may leave.
fn is_blank(file: &File, offset: u64, file_bytes: u64) -> io::Result<bool> {
    let mut page = [0; PAGE_BYTES];
    file.read_exact_at(&mut page[..PAGE.min(file_bytes - offset) as usize], offset)?;
    page[4..CHUNK_HEADER_BYTES].fill(0);
    Ok(page == [0; PAGE_BYTES])
}

fn first_chunk(file: &File, from: u64, until: u64) -> io::Result<Option<u64>> {
    for offset in (from..=until.saturating_sub(CHUNK_HEADER_BYTES as u64)).step_by(PAGE_BYTES) {
        if header_at(file, offset)?.is_some() {
            return Ok(Some(offset));
        }
    }
    Ok(None)
}

/// The next that may hold something. A sparse file can be terabytes long, so now and then the file
/// system is asked.
#[allow(unsafe_code)]
fn next_page(file: &File, offset: u64) -> u64 {
    let next = offset + PAGE;
    if !offset.is_multiple_of(chunk::MAX_BYTES as u64) {
        return next;
    }
    // SAFETY: the descriptor is open, and no read of it depends on its position.
    match u64::try_from(unsafe { libc::lseek(file.as_raw_fd(), next as _, libc::SEEK_DATA) }) {
        Ok(data) => next.max(data - data % PAGE),
        Err(_) if io::Error::last_os_error().raw_os_error() == Some(libc::ENXIO) => u64::MAX,
        Err(_) => next,
    }
}

fn header_at(file: &File, offset: u64) -> io::Result<Option<chunk::Header>> {
    let mut bytes = [[0; 4]; chunk::HEADER_WORDS];
    file.read_exact_at(bytes.as_flattened_mut(), offset)?;
    Ok(chunk::Header::from_words(bytes.map(u32::from_le_bytes)))
}
