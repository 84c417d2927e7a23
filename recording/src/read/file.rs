//! The file of one process image: its header, and where each stream's chunks lie.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::{Error, Event, events};
use crate::Process;
use crate::format::{PAGE_BYTES, VERSION, chunk, header};

const CHUNK_HEADER_BYTES: usize = 4 * chunk::HEADER_WORDS;

/// An open process file.
#[derive(Debug)]
pub struct ProcessFile {
    /// The image that wrote it.
    pub process: Process,
    /// When the image ended, if every writer finished. An image that was killed, still runs or
    /// called `exec` has none.
    pub end_ns: Option<u64>,
    /// How many events its writers could not write.
    pub lost_events: u64,
    /// The tags of the plugins that opened it. A file from before they were noted has none.
    pub plugins: Vec<[u8; 4]>,
    /// One for each thread and plugin, in the order they were started.
    pub streams: Vec<StreamIndex>,
    /// How many chunks are known to be cut short or missing.
    pub damaged_chunks: u64,
    file: File,
}

/// Where to find what one plugin wrote on one thread.
#[derive(Clone, Debug)]
pub struct StreamIndex {
    /// The thread's id. A later thread may reuse it.
    pub thread: u32,
    /// The plugin's tag.
    pub plugin: [u8; 4],
    chunks: Vec<Extent>,
}

#[derive(Clone, Copy, Debug)]
struct Extent {
    sequence: u32,
    offset: u64,
    bytes: usize,
}

impl StreamIndex {
    /// The same stream, cut after its first chunk.
    pub fn head(&self) -> Self {
        Self { chunks: self.chunks.iter().take(1).copied().collect(), ..*self }
    }
}

impl ProcessFile {
    /// Reads the header and finds the chunks.
    pub fn open(path: &Path) -> Result<Self, Error> {
        // Asked before opening, which would block on a pipe.
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() {
            fs::read_dir(path)?;
        }
        if !metadata.is_file() || metadata.len() < PAGE_BYTES as u64 {
            return Err(Error::NotARecording);
        }
        let file = File::open(path)?;
        let mut page = [0; PAGE_BYTES];
        file.read_exact_at(&mut page, 0)?;
        let number = |at: usize| u64::from_le_bytes(std::array::from_fn(|i| page[at + i]));
        if !page.starts_with(&header::MAGIC) {
            return Err(Error::NotARecording);
        }
        let version = number(header::VERSION_AT) as u32;
        if version > VERSION {
            return Err(Error::TooNew(version));
        }
        let tags = (header::PLUGINS_AT..header::PROCESS_AT).step_by(8).map(|at| number(at) as u32);
        let mut opened = Self {
            process: Process::from_header(&page).ok_or(Error::NotARecording)?,
            end_ns: (number(header::WRITERS_AT) == 0).then(|| number(header::END_AT)),
            lost_events: number(header::LOST_AT),
            plugins: tags.filter(|&tag| tag != 0).map(u32::to_le_bytes).collect(),
            streams: Vec::new(),
            damaged_chunks: 0,
            file,
        };
        // Measured after the header was read, so that a complete file is seen whole.
        let file_bytes = opened.file.metadata()?.len();
        opened.find_chunks(file_bytes)?;
        let found: u64 = opened.streams.iter().map(|stream| stream.chunks.len() as u64).sum();
        let missing = number(header::CHUNKS_AT).saturating_sub(found);
        opened.damaged_chunks = opened.damaged_chunks.saturating_add(missing);
        Ok(opened)
    }

    /// Visits a stream's events in order. Returns how many of its chunks ended in damage.
    pub fn read(&self, stream: &StreamIndex, mut visit: impl FnMut(Event)) -> io::Result<u64> {
        let mut buffer = Vec::new();
        let mut damaged = 0;
        for extent in &stream.chunks {
            buffer.resize(extent.bytes, 0);
            self.file.read_exact_at(&mut buffer, extent.offset)?;
            damaged += u64::from(events::decode(&buffer, &mut visit).is_err());
        }
        Ok(damaged)
    }

    /// Pages between chunks were claimed but never used, so the search steps over them.
    fn find_chunks(&mut self, file_bytes: u64) -> io::Result<()> {
        let mut streams = BTreeMap::new();
        let mut offset = PAGE_BYTES as u64;
        while offset + CHUNK_HEADER_BYTES as u64 <= file_bytes {
            let mut bytes = [[0; 4]; chunk::HEADER_WORDS];
            self.file.read_exact_at(bytes.as_flattened_mut(), offset)?;
            let Some(found) = chunk::Header::from_words(bytes.map(u32::from_le_bytes)) else {
                offset += PAGE_BYTES as u64;
                continue;
            };
            let present = u64::from(found.bytes).min(file_bytes - offset);
            self.damaged_chunks += u64::from(present < found.bytes.into());
            let stream = streams.entry(found.stream).or_insert_with(|| StreamIndex {
                thread: found.thread,
                plugin: found.plugin.to_le_bytes(),
                chunks: Vec::new(),
            });
            stream.chunks.push(Extent {
                sequence: found.sequence,
                offset: offset + CHUNK_HEADER_BYTES as u64,
                bytes: present as usize - CHUNK_HEADER_BYTES,
            });
            offset += present;
        }
        self.streams = streams.into_values().collect();
        for stream in &mut self.streams {
            stream.chunks.sort_by_key(|extent| extent.sequence);
        }
        Ok(())
    }
}
