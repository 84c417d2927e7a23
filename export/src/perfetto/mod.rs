//! Perfetto's native trace: `TrackEvent` packets with `CLOCK_BOOTTIME` nanoseconds.
//!
//! Calls, ranges and samples are streamed. The kernels and copies of one image at a time are held in
//! memory, because a call must list its arrows when it begins and a queue's lanes need sorting.

mod callstacks;
mod critical;
mod device;
mod lanes;
mod processes;
mod samples;
mod stack_slices;
mod threads;
mod writer;

use std::path::Path;

pub use critical::CriticalPaths;
use critical::PathTracks;
use device::DeviceWork;
use processes::Processes;
use roctap_analysis::Recording;
use roctap_analysis::samples::Samples;
use samples::SampleTracks;
use threads::Threads;
use writer::Writer;

use crate::{Error, images_with_events, output};

/// Writes the trace to the file `path`. With `by_line`, each sampled line has slices of its own.
///
/// Returns what the user should know of the critical paths in it.
pub fn write(
    recording: &Recording,
    samples: &mut Samples,
    by_line: bool,
    critical_paths: CriticalPaths,
    path: &Path,
) -> Result<Vec<String>, Error> {
    output::replace_file(path, |out| {
        let mut writer = Writer::new(out);
        let mut processes = Processes::default();
        let mut sample_tracks = SampleTracks::new(by_line);
        let mut path_tracks = PathTracks::new(recording, critical_paths);
        let mut next_flow_id = 1;
        for image in images_with_events(recording) {
            let process = processes.tracks_of(&mut writer, &image.process);
            let work = DeviceWork::gather(&image, &mut next_flow_id)?;
            // Calls come first, so that an arrow between equal times points at the kernel.
            image.visit(&mut Threads::new(&mut writer, process, &image, &work))?;
            work.write(&mut writer, process.track, &image.catalog);
            drop(work);
            path_tracks.write(&mut writer, process.track, &image, &mut next_flow_id)?;
            sample_tracks.write(&mut writer, process, &image, samples)?;
            writer.flush()?;
        }
        writer.flush()?;
        path_tracks.finish()
    })
}
