//! Where each stream's chunks lie.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::copies::Copied;
use super::recycled::Prelude;
use crate::format::{PAGE_BYTES, chunk};

const CHUNK_HEADER_BYTES: usize = 4 * chunk::HEADER_WORDS;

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
    /// If so, the file's own bytes no longer count.
    pub copy: Option<Arc<Copied>>,
}

impl StreamIndex {
    /// The same stream, cut after its first chunk.
    pub fn head(&self) -> Self {
        let chunks = self.chunks.iter().take(1).cloned().collect();
        Self { chunks, prelude: self.prelude.clone(), ..*self }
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
}

/// The streams in the order they were started, and how many chunks are cut short.
///
/// Pages between chunks were claimed but never used, so the search steps over them.
pub(super) fn scan(file: &File, may_wrap: bool) -> io::Result<(Vec<StreamIndex>, u64)> {
    let (mut streams, mut cut_short) = (BTreeMap::new(), 0);
    let (mut offset, listed_bytes) = (PAGE_BYTES as u64, file.metadata()?.len());
    while offset + CHUNK_HEADER_BYTES as u64 <= listed_bytes {
        let Some(header) = header_at(file, offset)? else {
            offset += PAGE_BYTES as u64;
            continue;
        };
        let end = offset + u64::from(header.bytes);
        // The file may have been growing by this very chunk.
        let file_bytes = if end > listed_bytes { file.metadata()?.len() } else { listed_bytes };
        let end_here = end.min(file_bytes.max(listed_bytes));
        cut_short += u64::from(end_here < end);
        let stream = streams.entry(header.stream).or_insert_with(|| StreamIndex {
            thread: header.thread,
            plugin: header.plugin.to_le_bytes(),
            chunks: Vec::new(),
            prelude: None,
        });
        offset += CHUNK_HEADER_BYTES as u64;
        let bytes = (end_here - offset) as usize;
        stream.chunks.push(Extent { header, offset, bytes, copy: None });
        offset = end_here;
    }
    for StreamIndex { chunks, .. } in streams.values_mut() {
        // In a flight recorder the numbers wrap, and those that are left lie close together.
        let base = if may_wrap { chunks[0].header.sequence ^ 1 << 31 } else { 0 };
        chunks.sort_by_key(|extent| extent.header.sequence.wrapping_sub(base));
    }
    Ok((streams.into_values().collect(), cut_short))
}

fn header_at(file: &File, offset: u64) -> io::Result<Option<chunk::Header>> {
    let mut bytes = [[0; 4]; chunk::HEADER_WORDS];
    file.read_exact_at(bytes.as_flattened_mut(), offset)?;
    Ok(chunk::Header::from_words(bytes.map(u32::from_le_bytes)))
}
