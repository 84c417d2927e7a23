//! Finds out from its parent's file how a process ended.

use std::collections::HashMap;
use std::path::Path;

use roctap_recording::ending::Sighting;
use roctap_recording::job::{JobRecord, PROCESS_TAG};
use roctap_recording::read::{Event, Header, ProcessFile};
use roctap_recording::{Process, Record};

/// A parent and its child, by where they ran and their ids.
type Pair<'a> = (&'a str, &'a str, u64, [u32; 2]);

fn pair(at: &Process, ids: [u32; 2]) -> Pair<'_> {
    (&at.host, &at.boot_id, at.pid_namespace, ids)
}

/// For each file, the first time that its parent saw a child with its id end after it began.
pub(super) fn sightings<P: AsRef<Path>>(files: &[(Header, P)]) -> Vec<Option<Sighting>> {
    let mut all = HashMap::<Pair, Vec<Sighting>>::new();
    for (Header { process, .. }, path) in files.iter().filter(|(header, _)| header.has_children) {
        // Whatever is wrong with the file is told when it is read for its own sake.
        let Ok(file) = ProcessFile::open(path.as_ref()) else { continue };
        for stream in file.streams.iter().filter(|stream| stream.plugin == PROCESS_TAG) {
            let _ = file.read(stream, |event| {
                if let Event::Record(Record::Job(JobRecord::Child { pid, sighting })) = event {
                    all.entry(pair(process, [process.pid, pid])).or_default().push(sighting);
                }
            });
        }
    }
    all.values_mut().for_each(|seen| seen.sort_by_key(|it| it.time_ns));
    let of = |Header { process, .. }: &Header| {
        let seen = all.get(&pair(process, [process.parent_pid, process.pid]))?;
        seen.get(seen.partition_point(|it| it.time_ns < process.start_ns)).copied()
    };
    files.iter().map(|(header, _)| header.sighting.or_else(|| of(header))).collect()
}
