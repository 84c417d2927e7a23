//! Tells copies of one process file from different files, and says which copy holds more.

use std::path::Path;

use roctap_recording::read::{Error, Event, ProcessFile};
use roctap_recording::{Process, Record};

/// Whether two headers were written at once. The rank is no part of this, as it may be learnt later.
pub fn is_same_file(a: &Process, b: &Process) -> bool {
    let birth = |it: &Process| (it.image_id, it.exec_count, it.start_ns, it.start_unix_ns);
    a.same_process(b) && birth(a) == birth(b)
}

/// The fields are in the order of their weight.
#[derive(PartialEq, PartialOrd)]
struct Completeness {
    /// Finished and undamaged. A flight recorder's earlier state may have more events than that.
    is_whole: bool,
    /// With the calls that call trees have counted in place.
    events: u64,
    is_finished: bool,
}

/// Whether the copy `new` is to be preferred. Either may be cut short, or from before the end of its process.
pub fn holds_more(new: &Path, old: &Path) -> Result<bool, Error> {
    Ok(measure(new)? > measure(old)?)
}

fn measure(path: &Path) -> Result<Completeness, Error> {
    let file = ProcessFile::open(path)?;
    let (mut events, mut damaged) = (0_u64, file.damaged_chunks);
    for stream in &file.streams {
        damaged = damaged.saturating_add(file.read(stream, |event| {
            let calls = match event {
                Event::Record(Record::Path(_, it)) => it.calls(),
                _ => 0,
            };
            events = events.saturating_add(calls).saturating_add(1);
        })?);
    }
    let is_finished = file.end_ns.is_some();
    Ok(Completeness { is_whole: is_finished && damaged == 0, events, is_finished })
}
