//! What the first pass learns of an image's samples, without naming any frame.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::{fmt, io};

use roctap_recording::read::{Event, ProcessFile, SampleReader, StreamIndex};
use roctap_recording::samples::{MAX_MEASUREMENTS, SamplerRecord};
use roctap_recording::{Process, Record};

use super::{Quantity, Reading, Sampling, Source, State};
use crate::Catalog;
use crate::catalog::Scanned;
use crate::statistics::grow;
use crate::symbols::Module;

/// What the names of roctap's threads, and of its virtual GPU's, start with.
const OWN_THREAD_PREFIXES: [&str; 2] = ["roctap-", "vkfd-"];

/// The sampler's part of one image.
#[derive(Clone, Debug, Default)]
pub struct Overview {
    /// All zero if they were lost.
    pub settings: Sampling,
    /// The names of the measurements, in the order in which samples hold them.
    pub measurements: Vec<Arc<str>>,
    /// By serial number.
    pub threads: BTreeMap<u32, Thread>,
    /// The background series.
    pub series: BTreeMap<Series, Spread>,
    /// How many samples perf events took of user code, each by interrupting its thread.
    pub by_perf: u64,
    /// The same for timers.
    pub by_timer: u64,
    is_taken: [bool; MAX_MEASUREMENTS],
}

/// A thread that was sampled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    /// Unique in the image.
    pub serial: u32,
    /// The kernel's id, which a later thread may reuse.
    pub id: u32,
    /// Its last name.
    pub name: String,
    /// Whether it is one of roctap's.
    pub is_own: bool,
    /// How many samples it has.
    pub samples: u64,
}

/// What a series is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Series {
    /// `None` for a series of the process.
    pub gpu: Option<u32>,
    /// Never [`Quantity::Unknown`].
    pub quantity: Quantity,
}

/// The readings of a series, in its [unit](Series::unit).
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Spread {
    pub readings: u64,
    pub min: f64,
    pub mean: f64,
    pub max: f64,
}

impl Overview {
    /// How many samples the program's threads have.
    pub fn samples(&self) -> u64 {
        let shown = self.threads.values().filter(|thread| !thread.is_own);
        shown.map(|thread| thread.samples).fold(0, u64::saturating_add)
    }

    /// The measurements that some sample has.
    pub fn taken(&self) -> impl Iterator<Item = &Arc<str>> {
        self.measurements.iter().zip(self.is_taken).filter(|(_, it)| *it).map(|(name, _)| name)
    }
}

impl Series {
    /// The series of a reading, and its value in that one's unit. `None` is from a later release.
    pub fn of(reading: &Reading) -> Option<(Self, f64)> {
        let quantity = reading.quantity;
        let gpu = match quantity {
            Quantity::Unknown => return None,
            Quantity::ResidentMemory | Quantity::VirtualMemory | Quantity::CpuUse => None,
            _ => Some(reading.gpu),
        };
        let series = Self { gpu, quantity };
        Some((series, reading.value as f64 / series.facts().2))
    }

    /// What reports and exports call it.
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    /// `bytes`, `percent`, `watts` or `celsius`.
    pub fn unit(self) -> &'static str {
        self.facts().1
    }

    /// The name, the unit, and how many of the recorded units make one.
    fn facts(self) -> (&'static str, &'static str, f64) {
        match self.quantity {
            Quantity::Unknown => ("unknown", "count", 1.0),
            Quantity::ResidentMemory => ("resident_memory", "bytes", 1.0),
            Quantity::VirtualMemory => ("virtual_memory", "bytes", 1.0),
            Quantity::CpuUse => ("cpu_use", "percent", 10.0),
            Quantity::GpuBusy => ("gpu_busy", "percent", 1.0),
            Quantity::GpuMemory => ("gpu_memory", "bytes", 1.0),
            Quantity::GpuPower => ("gpu_power", "watts", 1e6),
            Quantity::GpuTemperature => ("gpu_temperature", "celsius", 1e3),
        }
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())?;
        self.gpu.iter().try_for_each(|gpu| write!(f, " (GPU {gpu})"))
    }
}

impl Spread {
    fn add(&mut self, value: f64) {
        self.readings += 1;
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
        self.mean += (value - self.mean) / self.readings as f64;
    }
}

/// The first pass over the sampler's streams.
#[derive(Debug, Default)]
pub(crate) struct Scan {
    overview: Overview,
    modules: HashMap<u32, Arc<Module>>,
}

impl Scan {
    pub fn add(&mut self, file: &ProcessFile, stream: &StreamIndex) -> io::Result<Scanned> {
        let (mut events, mut reader) = (0, SampleReader::default());
        let damaged_chunks = file.read(stream, |event| {
            events += 1;
            match event {
                Event::Record(Record::Module(module)) => {
                    self.modules.entry(module.id).or_insert_with(|| Arc::new(module.into()));
                }
                Event::Record(Record::Sampler(record)) => self.record(record, &mut reader),
                _ => {}
            }
        })?;
        let damaged_chunks = damaged_chunks.max((reader.damaged > 0).into());
        Ok(Scanned { events, damaged_chunks, ..Scanned::default() })
    }

    /// The overview, and the modules by id.
    pub fn finish(
        mut self,
        process: &Process,
        catalog: &Catalog,
    ) -> (Overview, HashMap<u32, Arc<Module>>) {
        // A thread starts with its creator's name, and the first with the program's.
        let program = process.program_name();
        for thread in self.overview.threads.values_mut() {
            thread.is_own = OWN_THREAD_PREFIXES.iter().any(|it| thread.name.starts_with(it))
                && thread.id != process.pid
                && !program.starts_with(&thread.name);
            if let Some(name) = catalog.chosen_thread_name(thread.id) {
                thread.name = name.into();
            }
        }
        (self.overview, self.modules)
    }

    fn record(&mut self, record: SamplerRecord, reader: &mut SampleReader) {
        let overview = &mut self.overview;
        if let Some((thread, sample, _)) = reader.add(&record) {
            grow(&mut overview.threads.entry(thread.serial).or_default().samples, sample.count);
            match (sample.state, thread.source) {
                (State::Running, Source::Perf) => grow(&mut overview.by_perf, sample.count),
                (State::Running, Source::Timer) => grow(&mut overview.by_timer, sample.count),
                _ => {}
            }
            for (is_taken, value) in overview.is_taken.iter_mut().zip(sample.measurements) {
                *is_taken |= value.is_some();
            }
        }
        match record {
            SamplerRecord::Sampling(settings, names) => {
                let names = String::from_utf8_lossy(names);
                overview.settings = settings;
                overview.measurements =
                    names.split_terminator(',').take(MAX_MEASUREMENTS).map(Arc::from).collect();
            }
            SamplerRecord::Thread(found, name) => {
                let thread = overview.threads.entry(found.serial).or_default();
                (thread.serial, thread.id) = (found.serial, found.id);
                thread.name = String::from_utf8_lossy(name).trim_end_matches('\0').into();
            }
            SamplerRecord::Reading(reading) => {
                if let Some((series, value)) = Series::of(&reading) {
                    let first = Spread { readings: 0, min: value, mean: value, max: value };
                    overview.series.entry(series).or_insert(first).add(value);
                }
            }
            SamplerRecord::Sample(_) => {}
        }
    }
}
