//! Chrome's trace event JSON, with the tracks, slices and arrows of the Perfetto export.
//!
//! The format has only threads, so each other track is a thread with an id that Linux never gives.
//! It is streamed, one event a line. Samples and critical paths are not in it.

mod device;
mod threads;
mod writer;

use std::collections::HashSet;
use std::path::Path;

use device::Device;
use roctap_analysis::Recording;
use roctap_analysis::job::Clocks;
use threads::Threads;
use writer::Writer;

use crate::flows::DeviceWork;
use crate::shown::{ShownProcesses, memory_name};
use crate::{Error, has_several_hosts, images_with_events, output};

/// Writes the trace to the file `path`.
pub fn write(recording: &Recording, clocks: &Clocks, path: &Path) -> Result<(), Error> {
    output::replace_file(path, |out| {
        let mut writer = Writer::new(out);
        let mut processes = ShownProcesses::new(has_several_hosts(clocks));
        let (mut named, mut next_flow_id) = (HashSet::new(), 1);
        for image in images_with_events(recording) {
            let (ids, name) = processes.of(&image.process);
            writer.turn_to(ids.pid, clocks.alignment(&image.process));
            if named.insert(ids.pid) {
                writer.name_process(&name);
            }
            let (work, mut arrows) = DeviceWork::gather(&image, &mut next_flow_id)?;
            image.visit_threads(&mut Threads::new(&mut writer, ids, &image, &mut arrows))?;
            arrows.finish().map_err(Error::Scratch)?;
            Device::write(&mut writer, &image, &work)?;
            image.visit_series(|series, time_ns, value| {
                writer.counter(&series.to_string(), series.unit(), time_ns, value);
            })?;
            image.visit_device_memory(|gpu, time_ns, bytes| {
                writer.counter(&memory_name(gpu), "bytes", time_ns, bytes as f64);
            })?;
            writer.flush()?;
        }
        Ok(writer.finish()?)
    })
}
