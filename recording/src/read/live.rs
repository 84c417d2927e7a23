//! Fixes what is to be read of a file that is still being written.

use std::fs::File;
use std::io;
use std::sync::Arc;

use super::copies::Copied;
use super::index::{Extent, StreamIndex};
use super::{Event, Skipped, events};
use crate::Record;
use crate::tree::TRACER_TAG;

/// Loads a chunk that may be open, up to the end of its last whole record.
///
/// Nothing says in which order a read copies its bytes, so it may see a record's first byte and not
/// the rest. A second read has all of each record whose first byte the first one saw.
pub(super) fn load_committed(extent: &Extent, file: &File) -> io::Result<Vec<u8>> {
    let (mut first, mut second) = (Vec::new(), Vec::new());
    extent.load(file, &mut first)?;
    extent.load(file, &mut second)?;
    let mut end = 0;
    let was_there = |left: usize| {
        end = first.len() - left;
        first.get(end).is_some_and(|&tag| tag != 0)
    };
    // Damage is left in, to be counted when it is read.
    if events::decode_while(&second, Skipped::default(), was_there, &mut |_| ()).is_ok()
        && !(second.get(end) == Some(&0) && events::hides_records(&first[end..]))
    {
        second.truncate(end);
    }
    Ok(second)
}

/// Has an extent stand for these bytes from now on.
pub(super) fn replace(extent: &mut Extent, bytes: &[u8]) {
    (extent.bytes, extent.copy) = (bytes.len(), Some(Arc::new(Copied::new(bytes))));
}

/// Ends a stream that only grows where it now stands. With `is_running`, it also copies a table's
/// counters, which change in place.
pub(super) fn freeze(stream: &mut StreamIndex, file: &File, is_running: bool) -> io::Result<()> {
    if is_running {
        // The search may have passed a chunk just before it was started, and found the next.
        let whole = stream.chunks.chunk_by(Extent::is_followed_by).next().unwrap_or_default();
        let is_from_start = whole.first().is_some_and(|first| first.header.sequence == 0);
        stream.chunks.truncate(if is_from_start { whole.len() } else { 0 });
    }
    let Some(last) = stream.chunks.last_mut() else { return Ok(()) };
    last.bytes = load_committed(last, file)?.len();
    if is_running && stream.plugin == TRACER_TAG && is_table(&stream.chunks[0], file)? {
        let mut bytes = Vec::new();
        for extent in &mut stream.chunks {
            extent.load(file, &mut bytes)?;
            replace(extent, &bytes);
        }
    }
    Ok(())
}

fn is_table(first: &Extent, file: &File) -> io::Result<bool> {
    let (mut bytes, mut is_table) = (Vec::new(), false);
    first.load(file, &mut bytes)?;
    let _ = events::decode(&bytes, &mut |event| {
        is_table |= matches!(event, Event::Record(Record::Tree { is_timeline: false, .. }));
    });
    Ok(is_table)
}
