//! The file of one process image, as it was at one moment.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use super::header::{self, Coverage, Header};
use super::index::{self, Extent, Scan, Search, StreamIndex};
use super::survey::{self, Losses};
use super::{
    Damage, Error, Event, Flaw, Skipped, events, has_our_extension, live, progress, recycled,
    salvage,
};
use crate::ending::Ending;
use crate::{Process, Refusal};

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
    /// How it says that it ended.
    pub ending: Option<Ending>,
    /// How many events its writers could not write.
    pub lost_events: u64,
    /// Why not, if the system refused.
    pub refusal: Option<Refusal>,
    /// The tags of the plugins that opened it. A file from before they were noted has none.
    pub plugins: Vec<[u8; 4]>,
    /// One for each thread and plugin, in the order they were started.
    pub streams: Vec<StreamIndex>,
    /// How many chunks are known to be cut short or missing. Other damage outside them counts as one.
    pub damaged_chunks: u64,
    /// Which part of the run it holds.
    pub coverage: Coverage,
    damage: Mutex<BTreeSet<Damage>>,
    file: File,
}

/// Opens a file again and again as it was the first time, and holds no descriptor in between.
#[derive(Clone, Debug, Default)]
pub struct Snapshot(Arc<OnceLock<Contents>>);

#[derive(Clone, Debug)]
struct Contents {
    header: Header,
    streams: Vec<StreamIndex>,
    losses: Losses,
    is_running: bool,
    may_change: bool,
}

impl Snapshot {
    /// Like [`ProcessFile::open`]. Every call must give the same path.
    pub fn open(&self, path: &Path) -> Result<ProcessFile, Error> {
        let file = header::open(path)?;
        let contents = match self.0.get() {
            Some(known) => known.clone(),
            None => match Contents::of(path, &file)? {
                found if found.may_change => self.0.get_or_init(|| found).clone(),
                found => found,
            },
        };
        let Contents { header, streams, losses, is_running, .. } = contents;
        let Header { process, end_ns, lost_events, plugins, windows, flight, .. } = header;
        let coverage = Coverage { windows, flight, is_running };
        Ok(ProcessFile {
            process,
            end_ns,
            ending: header.ending,
            lost_events,
            refusal: header.refusal,
            plugins,
            streams,
            damaged_chunks: losses.chunks,
            coverage,
            damage: Mutex::new(losses.places.into_iter().collect()),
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

    /// Like [`Header::of`], but a file that has lost its header is searched, and gives what is still known.
    pub fn header_even_if_damaged(path: &Path) -> Result<Header, Error> {
        match Header::of(path) {
            Err(Error::NotARecording) => Ok(Contents::of(path, &header::open(path)?)?.header),
            found => found,
        }
    }

    /// Visits a stream's events in order. Returns how many more of its chunks ended in damage than
    /// [`damaged_chunks`](Self::damaged_chunks) counts.
    pub fn read(&self, stream: &StreamIndex, visit: impl FnMut(Event)) -> io::Result<u64> {
        self.read_without(stream, Skipped::default(), visit)
    }

    /// The same, less some records.
    pub fn read_without(
        &self,
        stream: &StreamIndex,
        skipped: Skipped,
        mut visit: impl FnMut(Event),
    ) -> io::Result<u64> {
        thread_local! {
            /// Many reads are of one chunk, and a new buffer for each would have to be zeroed.
            static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
        }
        let (mut buffer, mut damaged) = (SPARE.take(), 0);
        if let Some(prelude) = &stream.prelude {
            prelude.visit(&mut visit);
        }
        for extent in &stream.chunks {
            if let Some(at) = self.read_chunk(extent, skipped, &mut buffer, &mut visit)? {
                self.known_damage().insert(extent.rest(at, Flaw::Malformed));
                damaged += u64::from(!extent.is_cut_short);
            }
        }
        SPARE.set(buffer);
        Ok(damaged)
    }

    /// What was found wrong when it was opened, and in the streams that were read since, in order.
    pub fn damage(&self) -> Vec<Damage> {
        self.known_damage().iter().copied().collect()
    }

    fn known_damage(&self) -> MutexGuard<'_, BTreeSet<Damage>> {
        self.damage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the place of the first record that makes no sense.
    fn read_chunk(
        &self,
        extent: &Extent,
        skipped: Skipped,
        buffer: &mut Vec<u8>,
        visit: &mut impl FnMut(Event),
    ) -> io::Result<Option<usize>> {
        extent.load(&self.file, buffer)?;
        progress::advance(extent.bytes as u64);
        // Only a flight recorder that was wrongly taken to have ended fails this.
        if self.coverage.flight.is_some() && !extent.is_intact(&self.file)? {
            return Ok(Some(0));
        }
        let mut left = 0;
        let note_place = |now| {
            left = now;
            true
        };
        let outcome = events::decode_while(buffer, skipped, note_place, visit);
        let at = buffer.len() - left;
        if outcome.is_err() {
            // The end of a file is likely to be inside a record, which is no more damage than that.
            return Ok(Some(at).filter(|_| !extent.is_cut_short || !events::is_torn(&buffer[at..])));
        } else if !events::hides_records(&buffer[at..]) {
            return Ok(None);
        }
        // Threads may write until the very end of their process, and then the zero has gone by now.
        extent.load(&self.file, buffer)?;
        Ok((buffer[at] == 0).then_some(at))
    }
}

impl Contents {
    fn of(path: &Path, file: &File) -> Result<Self, Error> {
        let mut outcome = Self::attempt(file);
        for _ in 0..RETRIES {
            if let Ok((_, true)) = outcome {
                outcome = Self::attempt(file);
            }
        }
        match outcome {
            // Any other file may be a trace of many gigabytes, which is not worth searching.
            Err(Error::NotARecording) if has_our_extension(path) => Self::salvaged(path, file),
            outcome => outcome.map(|(contents, _)| contents),
        }
    }

    fn salvaged(path: &Path, file: &File) -> Result<Self, Error> {
        let mut scan = index::scan(file, true, Search::EveryPage)?;
        let mut header =
            salvage::header(path, file, &scan)?.ok_or(Error::Ruined(scan.file_bytes))?;
        let losses = survey::of_ended(&mut scan, &header, file)?;
        let Scan { mut streams, .. } = scan;
        if let Some(flight) = &mut header.flight {
            flight.whole_since_ns = recycled::assemble(&mut streams, file, false)?;
        }
        streams.retain(|stream| !stream.chunks.is_empty());
        Ok(Self { header, streams, losses, is_running: false, may_change: false })
    }

    /// Also says whether another attempt would find much more.
    fn attempt(file: &File) -> Result<(Self, bool), Error> {
        // Read before the search, so that a complete file is seen whole.
        let mut header = Header::read(file)?;
        let mut scan = index::scan(file, header.flight.is_some(), Search::Quick)?;
        let is_open = header.end_ns.is_none();
        let later = if is_open { Header::read(file)? } else { header.clone() };
        let runs = if is_open { header.process.still_runs() } else { Some(false) };
        let is_running = runs == Some(true)
            || later.started_chunks != header.started_chunks
            || later.end_ns != header.end_ns;
        let mut may_change = is_running || runs.is_none();
        let mut is_overtaken = false;
        let losses = match is_running {
            true => survey::of_running(&scan, &header, &later),
            false => survey::of_ended(&mut scan, &header, file)?,
        };
        let (found, mut streams) = (scan.chunks(), scan.streams);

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
        Ok((Self { header, streams, losses, is_running, may_change }, is_overtaken))
    }
}
