//! Reads a process file once, for what must be known before its events make sense.

use std::io;

use roctap_recording::Record;
use roctap_recording::links::CRITICAL_TAG;
use roctap_recording::read::{Event, ProcessFile, StreamIndex};
use roctap_recording::samples::SAMPLER_TAG;
use roctap_recording::tree::TRACER_TAG;

use crate::beside::beside;
use crate::catalog::Scanned;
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

impl FirstPass {
    pub fn over(file: &ProcessFile, timelines: Timelines) -> io::Result<Self> {
        if !file.streams.iter().any(|stream| stream.plugin == CRITICAL_TAG) {
            return Self::without_links(file, timelines);
        }
        let (links, pass) = beside(|| links::scan(file), || Self::without_links(file, timelines));
        let (mut pass, (streams, has_events)) = (pass?, links?);
        streams.into_iter().for_each(|(position, scanned)| pass.streams[position] = scanned);
        pass.catalog.has_events |= has_events;
        Ok(pass)
    }

    fn without_links(file: &ProcessFile, timelines: Timelines) -> io::Result<Self> {
        let (mut catalog, mut tables, mut streams) =
            (Catalog::new(), Tables::default(), Vec::new());
        let mut samples = file.plugins.contains(&SAMPLER_TAG).then(Scan::default);
        for stream in &file.streams {
            let is_skipped = timelines == Timelines::Needed
                && timeline_of(file, stream)?.is_some_and(|tree| !tables.needs_timeline(tree));
            streams.push(match stream.plugin {
                _ if is_skipped => Scanned::default(),
                SAMPLER_TAG => samples.get_or_insert_default().add(file, stream)?,
                // It opens with its thread's name, and the last stream to give one wins.
                CRITICAL_TAG => catalog.scan(file, &stream.head(), &mut tables)?,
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
