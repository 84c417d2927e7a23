//! Omnitrace's call-chain JSON.
//!
//! A CPU entry with a `gpu_cid` is an API call, and any other a range. The format does not say what
//! a call waited for, so no links are written, and the analysis infers them.

mod entry;
mod process;

use std::path::Path;

use entry::Entry;
use foldhash::HashMap;

use crate::json::{self, Json, Kind};
use crate::trace::{Name, Names};
use crate::{Error, Job};

/// The table of names may come after the entries, and an end before its begin.
#[derive(Default)]
struct Chain {
    names: Names,
    names_by_hash: HashMap<u64, Name>,
    entries: Vec<Entry>,
    unusable_entries: u64,
}

pub(crate) fn read(path: &Path, job: &mut Job) -> Result<(), Error> {
    let mut json = Json::open(path).map_err(|error| Error::Io(path.into(), error))?;
    let mut chain = Chain::default();
    let stop = chain.read(&mut json).and_then(|()| json.end()).err();
    stop.iter().for_each(|stop| job.stopped(path, stop));

    let Chain { mut names, names_by_hash, mut entries, unusable_entries } = chain;
    let leftovers = entry::pair(&mut entries);
    for (code, what, count) in [
        (
            "skipped_events",
            "entries left out for want of a usable phase or times",
            unusable_entries,
        ),
        ("skipped_events", "duplicate begins, which are left out", leftovers.duplicate_begins),
        ("unmatched_events", "begins with no end, which are left open", leftovers.unmatched_begins),
        ("unmatched_events", "ends with no begin, which are left out", leftovers.unmatched_ends),
    ] {
        job.count(code, path, what, count);
    }
    if entries.iter().any(Entry::is_gpu) {
        job.note(
            "inferred_dependencies",
            "a call chain states only which call launched what, so the order in each queue and \
             what each synchronising call waits for are inferred from names and times",
        );
    }
    for entry in entries.iter_mut().filter(|entry| entry.name.is_none()) {
        let hash = entry.identity.hash;
        let known = names_by_hash.get(&hash).copied();
        entry.name = Some(known.unwrap_or_else(|| names.intern(format!("hash {hash}"))));
    }
    entries.sort_by_key(|entry| (entry.identity.pid, entry.begin_ns));
    for entries in entries.chunk_by(|a, b| a.identity.pid == b.identity.pid) {
        let mut trace = process::convert(entries, &names);
        trace.is_complete &= stop.is_none();
        job.add(path, trace)?;
    }
    Ok(())
}

impl Chain {
    /// The list of entries is under `omnitrace` and then `call_chain`, once or twice.
    fn read(&mut self, json: &mut Json) -> json::Result<()> {
        if json.peek()? == Kind::Array {
            return json.each_element(|json| {
                let entry = Entry::read(json, &mut self.names)?;
                self.unusable_entries += u64::from(entry.is_none());
                self.entries.extend(entry);
                Ok(())
            });
        }
        json.each_key(|json, key| match key {
            b"omnitrace" | b"call_chain" => self.read(json),
            b"hash_map" => json.each_element(|json| self.read_name(json)),
            _ => json.skip(),
        })
    }

    fn read_name(&mut self, json: &mut Json) -> json::Result<()> {
        let (mut hash, mut name) = (None::<u64>, None);
        json.each_key(|json, key| match key {
            b"key" => json.integer().map(|it| hash = it),
            b"value" => json.bytes().map(|it| name = Some(self.names.intern(it))),
            _ => json.skip(),
        })?;
        self.names_by_hash.extend(hash.zip(name));
        Ok(())
    }
}
