//! Writes a process file at one go, from events that have already happened.
//!
//! Unlike [`write`](crate::write), it is not tied to the calling thread or the clock. Streams are
//! encoded in memory, and nothing is on disk until [`write_file`].

use std::io::{self, Write};

use crate::format::{Long, PAGE_BYTES, chunk, header, kind, put_number, tag};
use crate::{MAX_OPERATIONS, Process, Record};

const CHUNK_ROOM: usize = chunk::MAX_BYTES - 4 * chunk::HEADER_WORDS;
/// More than a sync and an entry take together.
const CALL_BYTES: usize = 64;

/// The events of one thread, in order.
#[derive(Debug)]
pub struct Stream {
    thread: u32,
    plugin: [u8; 4],
    full: Vec<Vec<u8>>,
    last: Vec<u8>,
    /// What a reader knows by now, unless the last chunk has no sync yet.
    position: Option<Position>,
}

#[derive(Clone, Copy, Debug)]
struct Position {
    time_ns: u64,
    next_correlation_id: u64,
    depth: u32,
}

impl Stream {
    /// An empty stream, whose chunks have the tag `plugin`.
    pub fn new(thread: u32, plugin: [u8; 4]) -> Self {
        Self { thread, plugin, full: Vec::new(), last: Vec::new(), position: None }
    }

    /// Appends a record.
    pub fn write(&mut self, record: &Record) {
        let record = record.encode();
        self.make_room(record.bytes());
        self.append(&record);
    }

    /// A call begins, at depth 1 if it is outermost. A [`Record::Operation`] must have named it.
    pub fn enter(&mut self, operation: u16, correlation_id: u64, depth: u32, time_ns: u64) {
        debug_assert!(usize::from(operation) < MAX_OPERATIONS);
        let delta_ns = self.seek(time_ns, Some(correlation_id), depth - 1);
        self.last.push(tag::ENTER);
        self.last.extend(operation.to_le_bytes());
        put_number(delta_ns, |byte| self.last.push(byte));
        let next_correlation_id = correlation_id.wrapping_add(1);
        self.position = Some(Position { time_ns, next_correlation_id, depth });
    }

    /// The call at `depth` returns. Deeper ones are abandoned.
    pub fn exit(&mut self, depth: u32, time_ns: u64) {
        let delta_ns = self.seek(time_ns, None, depth);
        self.last.push(tag::EXIT);
        put_number(delta_ns, |byte| self.last.push(byte));
        self.position = self.position.map(|it| Position { time_ns, depth: depth - 1, ..it });
    }

    /// Writes a sync if the reader needs one, and gives the time since its position.
    fn seek(&mut self, time_ns: u64, correlation_id: Option<u64>, depth: u32) -> u64 {
        self.make_room(CALL_BYTES);
        if let Some(known) = self.position
            && known.depth == depth
            && correlation_id.is_none_or(|id| id == known.next_correlation_id)
        {
            return time_ns.wrapping_sub(known.time_ns);
        }
        let next_correlation_id = correlation_id.unwrap_or(0);
        self.append(&Long::new(kind::SYNC, [time_ns, next_correlation_id, depth.into()], &[]));
        self.position = Some(Position { time_ns, next_correlation_id, depth });
        0
    }

    fn make_room(&mut self, bytes: usize) {
        if self.last.len() + bytes > CHUNK_ROOM {
            self.full.push(std::mem::replace(&mut self.last, Vec::with_capacity(CHUNK_ROOM)));
            self.position = None;
        }
    }

    fn append(&mut self, record: &Long) {
        self.last.push(tag::LONG);
        record.parts().into_iter().for_each(|part| self.last.extend_from_slice(part));
    }

    fn chunks(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.full.iter().chain([&self.last]).filter(|body| !body.is_empty())
    }
}

/// Writes the file of one image. With no `end_ns` it reads as incomplete.
pub fn write_file(
    mut out: impl Write,
    process: &Process,
    end_ns: Option<u64>,
    lost_events: u64,
    streams: &[Stream],
) -> io::Result<()> {
    let padded =
        |body: &Vec<u8>| (4 * chunk::HEADER_WORDS + body.len()).next_multiple_of(PAGE_BYTES);
    let sizes = || streams.iter().flat_map(Stream::chunks).map(padded);
    let mut page = process.to_header();
    let mut put = |at: usize, number: u64| page[at..][..8].copy_from_slice(&number.to_le_bytes());
    put(header::CLAIMED_AT, (PAGE_BYTES + sizes().sum::<usize>()) as u64);
    put(header::STREAMS_AT, streams.len() as u64);
    put(header::WRITERS_AT, end_ns.is_none().into());
    put(header::LOST_AT, lost_events);
    put(header::END_AT, end_ns.unwrap_or(0));
    put(header::CHUNKS_AT, sizes().count() as u64);
    let mut plugins: Vec<_> = streams.iter().map(|it| u32::from_le_bytes(it.plugin)).collect();
    plugins.sort_unstable();
    plugins.dedup();
    for (at, plugin) in (header::PLUGINS_AT..header::PROCESS_AT).step_by(8).zip(plugins) {
        put(at, plugin.into());
    }
    out.write_all(&page)?;

    for (stream, of) in (0..).zip(streams) {
        for (sequence, body) in (0..).zip(of.chunks()) {
            let (bytes, plugin) = (padded(body) as u32, u32::from_le_bytes(of.plugin));
            let head = chunk::Header { bytes, stream, sequence, thread: of.thread, plugin };
            let head = head.to_words().map(u32::to_le_bytes);
            let head = head.as_flattened();
            out.write_all(head)?;
            out.write_all(body)?;
            out.write_all(&[0; PAGE_BYTES][..padded(body) - head.len() - body.len()])?;
        }
    }
    out.flush()
}
