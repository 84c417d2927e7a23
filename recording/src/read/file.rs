//! The file of one process image, as it was at one moment.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::header::{self, Coverage, Header};
use super::index::{self, StreamIndex};
use super::{Error, Event, events, live, recycled};
use crate::Process;

/// A flight recorder that cannot be seen from here, and whose file is older than this, is taken to have
/// ended. A mapping changes that time only now and then.
const LONGEST_SILENCE: Duration = Duration::from_secs(600);

/// How often a flight recorder is read again if it has overwritten much of itself meanwhile.
const RETRIES: usize = 8;

/// An open process file. Every read of it gives the same events, even if it is still being written.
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
    /// Which part of the run it holds.
    pub coverage: Coverage,
    file: File,
}

/// Opens a file again and again as it was the first time, and holds no descriptor in between.
#[derive(Clone, Debug, Default)]
pub struct Snapshot(Arc<OnceLock<Contents>>);

#[derive(Clone, Debug)]
struct Contents {
    header: Header,
    streams: Vec<StreamIndex>,
    damaged_chunks: u64,
    is_running: bool,
    may_change: bool,
}

impl Snapshot {
    /// Like [`ProcessFile::open`]. Every call must give the same path.
    pub fn open(&self, path: &Path) -> Result<ProcessFile, Error> {
        let file = header::open(path)?;
        let contents = match self.0.get() {
            Some(known) => known.clone(),
            None => match Contents::of(&file)? {
                found if found.may_change => self.0.get_or_init(|| found).clone(),
                found => found,
            },
        };
        let Contents { header, streams, damaged_chunks, is_running, .. } = contents;
        let Header { process, end_ns, lost_events, plugins, windows, flight, .. } = header;
        let coverage = Coverage { windows, flight, is_running };
        Ok(ProcessFile {
            process,
            end_ns,
            lost_events,
            plugins,
            streams,
            damaged_chunks,
            coverage,
            file,
        })
    }
}

impl ProcessFile {
    /// Reads the header and finds the chunks.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Snapshot::default().open(path)
    }

    /// The image that wrote a file. It reads one page, however large the file is.
    pub fn process_of(path: &Path) -> Result<Process, Error> {
        Header::of(path).map(|header| header.process)
    }

    /// Visits a stream's events in order. Returns how many of its chunks ended in damage.
    pub fn read(&self, stream: &StreamIndex, mut visit: impl FnMut(Event)) -> io::Result<u64> {
        let (mut buffer, mut damaged) = (Vec::new(), 0);
        if let Some(prelude) = &stream.prelude {
            prelude.visit(&mut visit);
        }
        for extent in &stream.chunks {
            extent.load(&self.file, &mut buffer)?;
            // Only a flight recorder that was wrongly taken to have ended fails this.
            let is_intact = self.coverage.flight.is_none() || extent.is_intact(&self.file)?;
            damaged += u64::from(!is_intact || events::decode(&buffer, &mut visit).is_err());
        }
        Ok(damaged)
    }
}

impl Contents {
    fn of(file: &File) -> Result<Self, Error> {
        for _ in 0..RETRIES {
            if let (contents, false) = Self::attempt(file)? {
                return Ok(contents);
            }
        }
        Ok(Self::attempt(file)?.0)
    }

    /// Also says whether another attempt would find much more.
    fn attempt(file: &File) -> Result<(Self, bool), Error> {
        // Read before the search, so that a complete file is seen whole.
        let mut header = Header::read(file)?;
        let (mut streams, cut_short) = index::scan(file, header.flight.is_some())?;
        let found: u64 = streams.iter().map(|stream| stream.chunks.len() as u64).sum();
        let is_open = header.end_ns.is_none();
        let later = if is_open { Header::read(file)? } else { header.clone() };
        let runs = if is_open { header.process.still_runs() } else { Some(false) };
        let is_running = runs == Some(true)
            || later.started_chunks != header.started_chunks
            || later.end_ns != header.end_ns;
        let mut may_change = is_running || runs.is_none();
        let mut is_overtaken = false;

        if let Some(flight) = &mut header.flight {
            let age = file.metadata()?.modified()?.elapsed().unwrap_or_default();
            may_change &= is_running || age < LONGEST_SILENCE;
            let whole_since_ns = recycled::assemble(&mut streams, file, may_change)?;
            flight.whole_since_ns = flight.whole_since_ns.max(whole_since_ns);
            let dropped = || Header::read(file).map(|now| now.dropped_chunks);
            is_overtaken =
                may_change && dropped()?.saturating_sub(header.dropped_chunks) > found / 2;
        } else if may_change {
            // What defines is mostly older than what uses it, and so is taken later.
            streams.iter_mut().rev().try_for_each(|it| live::freeze(it, file, is_running))?;
        }
        streams.retain(|stream| !stream.chunks.is_empty());
        let missing =
            header.started_chunks.saturating_sub(later.dropped_chunks).saturating_sub(found);
        let damaged_chunks = cut_short.saturating_add(missing);
        Ok((Self { header, streams, damaged_chunks, is_running, may_change }, is_overtaken))
    }
}
