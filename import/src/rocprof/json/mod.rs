//! `--output-format json`: an array of processes, each with its tables and then its records.

mod records;
mod tables;

use std::path::Path;

use super::{NO_EVENTS, Rejects, Run, Runs};
use crate::Error;
use crate::json::{self, Json, Kind};
use records::Record;
use tables::Strings;

pub fn read(path: &Path, runs: &mut Runs) -> Result<(), Error> {
    let mut json = match Json::open(path) {
        Ok(json) => json,
        Err(error) => return runs.skip(path, error),
    };
    let mut readers = Vec::new();
    let result = read_file(&mut json, &mut readers);
    if let Err(stop) = &result {
        runs.job.stopped(path, stop);
    }
    let mut is_explained = result.is_err();
    for reader in readers {
        let (mut run, rejects) = reader.finish();
        run.trace.is_complete &= !rejects.report(path, runs.job);
        is_explained |= !run.is_empty() || !run.trace.is_complete;
        runs.add(path, run)?;
    }
    if !is_explained {
        runs.job.skipped(path, NO_EVENTS);
    }
    Ok(())
}

fn read_file(json: &mut Json, readers: &mut Vec<Reader>) -> json::Result<()> {
    json.object()?;
    while let Some(key) = json.key()? {
        if key != b"rocprofiler-sdk-tool" {
            json.skip()?;
        } else if json.peek()? == Kind::Object {
            // A script has taken the one process out of its array.
            readers.push_mut(Reader::new()).read(json)?;
        } else if json.array()? {
            while json.element()? {
                let reader = readers.push_mut(Reader::new());
                reader.read(json)?;
                readers.pop_if(|reader| reader.is_empty());
            }
        }
    }
    json.end()
}

/// A list of records.
#[derive(Clone, Copy, PartialEq, Eq)]
enum List {
    Regions,
    Kernels,
    Copies,
    /// The kernels whose counters were collected, which need not have been traced too.
    Counters,
}

/// Where a record is, for messages.
#[derive(Clone, Copy)]
struct Place {
    list: List,
    /// Its position in [`Reader::list_names`].
    name: usize,
    index: u64,
}

struct Reader {
    run: Run,
    strings: Strings,
    has_metadata: bool,
    has_strings: bool,
    /// Records that came before what they need, as they do once a tool has sorted the keys.
    held: Vec<(Place, Record)>,
    list_names: Vec<String>,
    rejects: Rejects,
}

impl Reader {
    fn new() -> Self {
        let (strings, has_metadata, has_strings, held, list_names, rejects) = Default::default();
        Self { run: Run::new(0), strings, has_metadata, has_strings, held, list_names, rejects }
    }

    fn is_empty(&self) -> bool {
        self.run.is_empty() && self.held.is_empty() && self.rejects.count == 0
    }

    fn read(&mut self, json: &mut Json) -> json::Result<()> {
        self.run.trace.is_complete = false;
        if json.object()? {
            while let Some(key) = json.key()? {
                match key {
                    b"metadata" => {
                        tables::read_metadata(json, &mut self.run.trace.process)?;
                        self.has_metadata = true;
                    }
                    b"strings" => {
                        self.strings.read(json)?;
                        self.has_strings = true;
                    }
                    b"agents" => tables::read_agents(json, &mut self.run)?,
                    b"kernel_symbols" => tables::read_symbols(json, &mut self.run)?,
                    b"buffer_records" | b"callback_records" => self.read_lists(json)?,
                    _ => json.skip()?,
                }
            }
        }
        self.run.trace.is_complete = true;
        Ok(())
    }

    fn read_lists(&mut self, json: &mut Json) -> json::Result<()> {
        if !json.object()? {
            return Ok(());
        }
        let mut room = Default::default();
        while let Some(key) = json.key()? {
            let list = match key {
                b"kernel_dispatch" => List::Kernels,
                b"memory_copy" => List::Copies,
                b"counter_collection" => List::Counters,
                _ if key.ends_with(b"_api") => List::Regions,
                _ => {
                    json.skip()?;
                    continue;
                }
            };
            let mut place = Place { list, name: self.list_names.len(), index: 0 };
            self.list_names.push(String::from_utf8_lossy(key).into());
            let is_array = json.array()?;
            while is_array && json.element()? {
                let record = Record::read(json, &mut room)?;
                match self.has_metadata && self.has_strings && list != List::Counters {
                    true => self.add(place, &record),
                    false => self.held.push((place, record)),
                }
                place.index += 1;
            }
        }
        Ok(())
    }

    fn finish(mut self) -> (Run, Rejects) {
        let mut held = std::mem::take(&mut self.held);
        held.sort_by_key(|(place, _)| place.list == List::Counters);
        held.iter().for_each(|(place, record)| self.add(*place, record));
        (self.run, self.rejects)
    }

    fn add(&mut self, place: Place, record: &Record) {
        if let Err(fault) = self.convert(place.list, record) {
            let name = self.list_names[place.name].escape_debug();
            self.rejects.add(|| format!("{name}[{}]: {fault}", place.index));
        }
    }

    fn convert(&mut self, list: List, record: &Record) -> Result<(), String> {
        let (run, name) = (&mut self.run, self.strings.name(record.kind, record.operation));
        match list {
            List::Kernels => run.kernel(record.stamp()?, record.dispatch, record.stream_id),
            // Early versions gave these no times.
            List::Counters => {
                let is_new = !run.has_dispatch(record.dispatch.launch.dispatch_id);
                if let Some(stamp) = record.stamp().ok().filter(|it| is_new && it.end_ns != 0) {
                    run.kernel(stamp, record.dispatch, record.stream_id);
                }
            }
            List::Copies => {
                let direction = name.map_or(&[][..], |(_, operation)| operation);
                run.copy(record.stamp()?, direction, record.copy, record.stream_id);
            }
            List::Regions => {
                let stamp = record.stamp()?;
                let (domain, function) = name.ok_or("`strings` has no name for its `operation`")?;
                let messages = domain.starts_with(b"MARKER_CORE").then_some(&self.strings.messages);
                let message = messages.and_then(|it| it.get(&stamp.correlation_id));
                run.region(domain, message.map_or(function, |it| it), stamp, record.arguments);
            }
        }
        Ok(())
    }
}
