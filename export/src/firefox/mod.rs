//! The Firefox Profiler's processed profile: each thread's samples in time, its ranges as markers,
//! and the background series as tracks.
//!
//! The whole profile is built in memory, and the viewer loads it whole as well.

mod frames;
mod markers;
mod series;
mod threads;

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use frames::Frames;
use fxprof_processed_profile::{Profile, ReferenceTimestamp, SamplingInterval};
use roctap_analysis::Summary;
use roctap_analysis::samples::{Samples, Weight};
use roctap_analysis::summary::ProcessSummary;
use threads::Threads;

use crate::{Error, has_several_hosts, output};

/// Writes the file `path`, gzipped if its name ends in `.gz`. With `by_line`, frames have their
/// file and line.
pub fn write(
    samples: &mut Samples,
    summary: &Summary,
    weight: &Weight,
    by_line: bool,
    path: &Path,
) -> Result<(), Error> {
    let clocks = &summary.job.clocks;
    let starts = summary.sampled().map(|(ProcessSummary { process, .. }, overview)| {
        (clocks.unix_alignment(process).apply(process.start_ns), overview.settings.cpu_period_ns)
    });
    let (origin_ns, period_ns) = starts.min_by_key(|start| start.0).unwrap_or_default();
    let names_hosts = has_several_hosts(clocks);
    let origin =
        ReferenceTimestamp::from_duration_since_unix_epoch(Duration::from_nanos(origin_ns));
    let mut profile =
        Profile::new("roctap", origin, SamplingInterval::from_nanos(period_ns.max(1)));
    profile.set_symbolicated(true);
    let mut frames = Frames::new(&mut profile, by_line);
    for image in samples.images_with_timelines() {
        let clock = clocks.unix_alignment(&image.process);
        let mut threads = Threads::new(&mut profile, &image, clock, origin_ns, names_hosts, weight);
        samples.visit(&image, |sample, stacks| threads.add(sample, stacks, &mut frames))?;
        markers::add(&mut threads, &image)?;
        series::add(&mut threads, &image)?;
    }
    output::replace_file(path, |out| {
        if path.extension().is_none_or(|extension| extension != "gz") {
            return Ok(serialize(&profile, out)?);
        }
        let mut out = GzEncoder::new(out, Compression::default());
        serialize(&profile, &mut out)?;
        Ok(out.finish()?.flush()?)
    })
}

fn serialize(profile: &Profile, out: impl Write) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    serde_json::to_writer(&mut out, profile)?;
    out.flush()
}
