//! Holds the chunks that were found against those that there should be.

use std::fs::File;
use std::io;

use super::header::Header;
use super::index::{self, Scan, Search};
use super::{Damage, Flaw};
use crate::format::{PAGE_BYTES, header};

/// What is missing from a file, or in its way. Damage inside a chunk shows only when that is read.
#[derive(Clone, Debug, Default)]
pub(super) struct Losses {
    /// How many chunks that concerns, as far as is known.
    pub chunks: u64,
    pub places: Vec<Damage>,
}

/// How many more chunks the writers had started than were found. `later` was read after the search.
fn missing(scan: &Scan, header: &Header, later: &Header) -> u64 {
    header.started_chunks.saturating_sub(later.dropped_chunks).saturating_sub(scan.chunks())
}

/// A running process's file is only counted, since a search may have overtaken its writers.
pub(super) fn of_running(scan: &Scan, header: &Header, later: &Header) -> Losses {
    let chunks = missing(scan, header, later).saturating_add(scan.cut_short.is_some().into());
    Losses { chunks, places: Vec::new() }
}

/// For a file whose writers are not known to run. At any sign of damage it searches again, with care.
pub(super) fn of_ended(scan: &mut Scan, header: &Header, file: &File) -> io::Result<Losses> {
    let is_flight = header.flight.is_some();
    let losses = assess(scan, header);
    if losses.chunks == 0 || header.is_salvaged {
        return Ok(losses);
    }
    *scan = index::scan(file, is_flight, Search::EveryPage)?;
    Ok(assess(scan, header))
}

fn assess(scan: &Scan, header: &Header) -> Losses {
    let mut places = Vec::new();
    let in_header = |begin: usize, bytes: usize| Damage {
        begin: begin as u64,
        end: (begin + bytes) as u64,
        flaw: Flaw::Header,
    };
    let mut missing = missing(scan, header, header);
    if header.is_salvaged {
        places.push(in_header(0, PAGE_BYTES));
    } else if missing > header.claimed_bytes / PAGE_BYTES as u64 {
        // So many chunks never had room.
        places.push(in_header(header::CLAIMED_AT, header::SHADOW_AT - header::CLAIMED_AT));
        missing = 0;
    }
    if header.has_bad_tail {
        places.push(in_header(header::WINDOWS_WRITER_AT, PAGE_BYTES - header::WINDOWS_WRITER_AT));
    }
    let is_cut = scan.cut_short.is_some() || missing > 0 && header.claimed_bytes > scan.file_bytes;
    if is_cut {
        let end = header.claimed_bytes.max(scan.cut_short.unwrap_or(0));
        places.push(Damage { begin: scan.file_bytes, end, flaw: Flaw::CutOff });
    }
    // A flight recorder that ends while it clears a chunk leaves the rest of that.
    let is_flight = header.flight.is_some();
    let gaps = |flaw| scan.gaps.iter().filter(move |gap| gap.flaw == flaw);
    let garbage = Vec::from_iter(gaps(Flaw::Garbage).filter(|_| missing > 0 || !is_flight));
    // Writers leave blanks too, so those are named only if nothing else explains the loss.
    if missing > garbage.len() as u64 && !is_cut {
        places.extend(gaps(Flaw::Blank));
    }
    places.extend(garbage);
    places.extend(&scan.overlong);
    if missing == 0 && !is_flight && places.is_empty() {
        places.extend(scan.streams.iter().flat_map(|stream| stream.misfits()));
    }
    let known = missing.saturating_add(scan.cut_short.is_some().into());
    Losses { chunks: known.max(places.len().min(1) as u64), places }
}
