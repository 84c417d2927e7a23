//! The JSON of PyTorch's profiler, Kineto, from AMD and NVIDIA GPUs. A file is one process.
//!
//! Ranges go straight to the [`Trace`]. Calls and GPU work are also kept, because a kernel comes
//! before its launch in the file, and what a call waited for shows only once all is read.

mod autograd;
mod calls;
mod ending;
mod event;
mod gather;
mod graph;
mod links;
mod timeline;

use std::path::Path;

use event::Event;
use gather::Gathered;
use links::Inferred;

use crate::json::{self, Json, Kind};
use crate::{Error, Job};

pub(crate) fn read<'a>(paths: impl Iterator<Item = &'a Path>, job: &mut Job) -> Result<(), Error> {
    let mut inferred = Inferred::default();
    for path in paths {
        let mut json = Json::open(path).map_err(|error| Error::Io(path.into(), error))?;
        let mut gathered = Gathered::new();
        if let Err(stop) = document(&mut json, &mut gathered) {
            gathered.trace.is_complete = false;
            job.stopped(path, &stop);
        }
        let (mut trace, timeline) = gathered.finish(path, job);
        links::write(&timeline, &mut trace, &mut inferred);
        let work_end_ns = timeline.work.iter().map(|work| work.end_ns).max().unwrap_or(0);
        drop(timeline);
        inferred.hand_overs += autograd::write(&mut trace);
        inferred.endings += u64::from(ending::write(&mut trace, work_end_ns));
        job.add(path, trace)?;
    }
    if let Some(list) = inferred.list() {
        let what = "the trace does not state these dependencies, so they are inferred from names and times";
        job.note("inferred_dependencies", format_args!("{what}: {list}"));
    }
    Ok(())
}

fn document(json: &mut Json, gathered: &mut Gathered) -> json::Result<()> {
    if json.peek()? == Kind::Array {
        events(json, gathered)?;
    } else if json.object()? {
        while let Some(key) = json.key()? {
            let trace = &mut gathered.trace;
            match key {
                b"traceEvents" => events(json, gathered)?,
                b"baseTimeNanoseconds" => trace.clock_origin_unix_ns = json.integer()?,
                b"host_name" => trace.process.host = json.text()?.into(),
                b"distributedInfo" => json.each_key(|json, key| match key {
                    b"rank" => json.integer().map(|rank| trace.process.rank = rank),
                    _ => json.skip(),
                })?,
                b"deviceProperties" => json.each_element(|json| device(json, gathered))?,
                _ => json.skip()?,
            }
        }
    }
    json.end()
}

fn events(json: &mut Json, gathered: &mut Gathered) -> json::Result<()> {
    let mut event = Event::default();
    json.each_element(|json| {
        if json.object()? {
            event.read(json)?;
            gathered.add(&event);
            if gathered.untimed_events > 0 {
                gathered.first_untimed.get_or_insert_with(|| json.position());
            }
        }
        Ok(())
    })
}

fn device(json: &mut Json, gathered: &mut Gathered) -> json::Result<()> {
    let (mut id, mut name) = (None, String::new());
    json.each_key(|json, key| match key {
        b"id" => json.integer().map(|it| id = it),
        b"name" => json.text().map(|it| name = it.into()),
        _ => json.skip(),
    })?;
    gathered.devices.extend(id.map(|id| (id, name)));
    Ok(())
}
