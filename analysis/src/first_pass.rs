//! Reads a process file once, for what must be known before its events make sense.

use std::io;
use std::sync::{Arc, OnceLock};

use roctap_recording::Record;
use roctap_recording::read::{Event, ProcessFile, StreamIndex};
use roctap_recording::samples::SAMPLER_TAG;
use roctap_recording::tree::TRACER_TAG;

use crate::beside::beside;
use crate::catalog::Scanned;
use crate::finished::Finished;
use crate::samples::Scan;
use crate::trees::Tables;
use crate::{Catalog, links};

/// Which of the function tracer's timelines to read. They are nearly all of its recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timelines {
    All,
    /// Those that add something to what their trees tell a summary.
    Needed,
}

pub(crate) struct FirstPass {
    pub catalog: Catalog,
    pub tables: Tables,
    pub samples: Option<Scan>,
    /// In the file's order. One that is not to be visited has no events.
    pub streams: Vec<Scanned>,
}

/// What a pass over all of a sound file has found, but for the names, which take too much memory to
/// keep for a whole job. With it, the next pass reads only the chunks that have those.
#[derive(Clone, Debug, Default)]
pub(crate) struct Memo(Arc<OnceLock<Found>>);

#[derive(Debug)]
struct Found {
    streams: Vec<Scanned>,
    has_events: bool,
}

impl FirstPass {
    pub fn over(file: &ProcessFile, timelines: Timelines, memo: &Memo) -> io::Result<Self> {
        if timelines != Timelines::All || file.damaged_chunks > 0 {
            return Self::afresh(file, timelines);
        }
        if let Some(Found { streams, has_events }) = memo.0.get()
            && streams.len() == file.streams.len()
        {
            return Self::again(file, streams.clone(), *has_events);
        }
        let pass = Self::afresh(file, timelines)?;
        let is_sound = pass.streams.iter().all(|stream| stream.damaged_chunks == 0);
        if is_sound && pass.catalog.finished.has_all() && pass.samples.is_none() {
            _ = memo
                .0
                .set(Found { streams: pass.streams.clone(), has_events: pass.catalog.has_events });
        }
        Ok(pass)
    }

    fn again(file: &ProcessFile, streams: Vec<Scanned>, has_events: bool) -> io::Result<Self> {
        let (mut catalog, mut tables) = (Catalog::new(), Tables::default());
        for (stream, known) in file.streams.iter().zip(&streams) {
            catalog.scan_chunks(file, stream, &known.defining_chunks, &mut tables)?;
        }
        (catalog.finished, catalog.has_events) = (Finished::default(), has_events);
        Ok(Self { catalog, tables, samples: None, streams })
    }

    fn afresh(file: &ProcessFile, timelines: Timelines) -> io::Result<Self> {
        let mut linked = Vec::new();
        for (position, stream) in file.streams.iter().enumerate() {
            linked.extend(links::holds_only_links(file, stream)?.then_some(position));
        }
        let others = || Self::without_links(file, timelines, &linked);
        if linked.is_empty() {
            return others();
        }
        let (links, pass) = beside(|| links::scan(file, &linked), others);
        let (mut pass, (streams, has_events)) = (pass?, links?);
        linked.iter().zip(streams).for_each(|(&at, scanned)| pass.streams[at] = scanned);
        pass.catalog.has_events |= has_events;
        Ok(pass)
    }

    /// `linked` has the positions of those, in order.
    fn without_links(
        file: &ProcessFile,
        timelines: Timelines,
        linked: &[usize],
    ) -> io::Result<Self> {
        let (mut catalog, mut tables, mut streams) =
            (Catalog::new(), Tables::default(), Vec::new());
        let mut samples = file.plugins.contains(&SAMPLER_TAG).then(Scan::default);
        for (position, stream) in file.streams.iter().enumerate() {
            let is_skipped = timelines == Timelines::Needed
                && timeline_of(file, stream)?.is_some_and(|tree| !tables.needs_timeline(tree));
            streams.push(match stream.plugin {
                _ if is_skipped => Scanned::default(),
                SAMPLER_TAG => samples.get_or_insert_default().add(file, stream)?,
                // It opens with its thread's name, and the last stream to give one wins.
                _ if linked.binary_search(&position).is_ok() => {
                    catalog.scan(file, &stream.head(), &mut tables)?
                }
                _ => catalog.scan(file, stream, &mut tables)?,
            });
        }
        catalog.finished.settle(file, &streams)?;
        Ok(Self { catalog, tables, samples, streams })
    }
}

/// The tree whose timeline a stream is.
fn timeline_of(file: &ProcessFile, stream: &StreamIndex) -> io::Result<Option<u32>> {
    let mut tree = None;
    if stream.plugin == TRACER_TAG {
        file.read(&stream.head(), |event| {
            if let Event::Record(Record::Tree { id, is_timeline: true }) = event {
                tree = Some(id);
            }
        })?;
    }
    Ok(tree)
}
