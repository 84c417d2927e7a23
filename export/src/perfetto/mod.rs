//! Perfetto's native trace: `TrackEvent` packets with `CLOCK_BOOTTIME` nanoseconds, which in
//! a job of several hosts are those of the first.
//!
//! Everything but the critical path is streamed, so memory does not grow with the events.

mod callstacks;
mod critical;
mod device;
mod lanes;
mod memory;
mod processes;
mod samples;
mod threads;
mod transfers;
mod writer;

use std::path::Path;

pub use critical::CriticalPaths;
use critical::PathTracks;
use processes::Processes;
use roctap_analysis::Recording;
use roctap_analysis::job::Clocks;
use roctap_analysis::samples::Samples;
use samples::SampleTracks;
use threads::Threads;
use writer::Writer;

use crate::flows::DeviceWork;
use crate::{Error, has_several_hosts, numbered_images_with_events, output};

/// Writes the trace to the file `path`. With `by_line`, each sampled line has slices of its own.
///
/// Returns what the user should know of the critical paths in it.
pub fn write(
    recording: &Recording,
    clocks: &Clocks,
    samples: &mut Samples,
    by_line: bool,
    critical_paths: CriticalPaths,
    path: &Path,
) -> Result<Vec<String>, Error> {
    output::replace_file(path, |out| {
        let mut writer = Writer::new(out);
        let mut processes = Processes::new(has_several_hosts(clocks));
        let mut sample_tracks = SampleTracks::new(by_line);
        let mut path_tracks = PathTracks::new(recording, critical_paths);
        let mut next_flow_id = 1;
        for (position, image) in numbered_images_with_events(recording) {
            writer.clock = clocks.alignment(&image.process);
            let process = processes.tracks_of(&mut writer, &image.process);
            let (work, mut arrows) = DeviceWork::gather(&image, &mut next_flow_id)?;
            // Calls come first, so that an arrow between equal times points at the kernel.
            let mut threads = Threads::new(&mut writer, process, &image, &mut arrows);
            image.visit_threads(&mut threads)?;
            threads.finish();
            arrows.finish().map_err(Error::Scratch)?;
            device::write(&mut writer, process.track, &image, &work)?;
            memory::write(&mut writer, process.track, &image)?;
            path_tracks.write(&mut writer, process.track, position, &image, &mut next_flow_id)?;
            sample_tracks.write(&mut writer, process, &image, samples)?;
            writer.flush()?;
        }
        path_tracks.write_jobs(&mut writer, clocks, &mut next_flow_id)?;
        writer.flush()?;
        path_tracks.finish()
    })
}
