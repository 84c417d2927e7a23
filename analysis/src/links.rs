//! The streams of links, which are half of a critical trace.
//!
//! They hold nothing else but their threads' names, so another thread can read them. Where the critical
//! trace runs alone it also records calls and kernels, in other streams with the same tag.

use std::io;

use roctap_recording::Record;
use roctap_recording::links::CRITICAL_TAG;
use roctap_recording::read::{Event, ProcessFile, StreamIndex};

use crate::Catalog;
use crate::catalog::Scanned;
use crate::trees::Tables;

/// Whether a stream is one of them, which its first chunk tells.
pub(crate) fn holds_only_links(file: &ProcessFile, stream: &StreamIndex) -> io::Result<bool> {
    let (mut has_link, mut has_other) = (false, false);
    if stream.plugin == CRITICAL_TAG {
        file.read(&stream.head(), |event| match event {
            Event::Record(Record::Link(..)) => has_link = true,
            Event::Record(Record::ThreadName(_)) => {}
            _ => has_other = true,
        })?;
    }
    Ok(has_link && !has_other)
}

/// The first pass over those at these positions among all the streams. It gives what was found in each,
/// and whether any has an event to show.
pub(crate) fn scan(file: &ProcessFile, positions: &[usize]) -> io::Result<(Vec<Scanned>, bool)> {
    let (mut catalog, mut tables) = (Catalog::new(), Tables::default());
    let scanned = positions.iter().map(|&at| {
        let scanned = catalog.scan(file, &file.streams[at], &mut tables)?;
        // Only the first chunk's name counts.
        Ok(Scanned { has_only_links: true, defining_chunks: vec![0], ..scanned })
    });
    Ok((scanned.collect::<io::Result<_>>()?, catalog.has_events))
}
