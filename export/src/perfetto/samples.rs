//! The sampler's side of an image: stacks as samples and as slices, and counters.

use std::collections::HashMap;
use std::sync::Arc;

use roctap_analysis::samples::{Sample, Samples, Weight};
use roctap_analysis::{Image, Unreadable};

use super::callstacks::Callstacks;
use super::processes::ProcessTracks;
use super::stack_slices::{Labels, StackSlices};
use super::writer::{Track, Writer};

/// Lasts from one image to the next.
pub struct SampleTracks {
    callstacks: Callstacks,
    labels: Labels,
}

/// The thread whose samples are being written.
struct Current {
    serial: u32,
    track: Track,
    slices: StackSlices,
    /// The track of each measurement, and its sum so far.
    counters: HashMap<Arc<str>, (Track, u64)>,
}

impl SampleTracks {
    pub fn new(by_line: bool) -> Self {
        Self {
            callstacks: Callstacks::new(by_line),
            labels: Labels { by_line, known: HashMap::new() },
        }
    }

    pub fn write(
        &mut self,
        writer: &mut Writer,
        process: &mut ProcessTracks,
        image: &Image,
        samples: &mut Samples,
    ) -> Result<(), Unreadable> {
        let Some(overview) = &image.sampler else { return Ok(()) };
        let mut current = None::<Current>;
        samples.visit(image, |sample, stacks| {
            let thread = sample.thread;
            if let Some(last) = current.take_if(|current| current.serial != thread.serial) {
                last.slices.finish(writer, &mut self.labels, stacks);
            }
            let current = current.get_or_insert_with(|| {
                let track = process.thread(writer, thread.id, &thread.name);
                let slices = StackSlices::new(writer, track, overview.settings);
                Current { serial: thread.serial, track, slices, counters: HashMap::new() }
            });
            self.callstacks.add(writer, process.shown_ids(thread.id), sample, stacks);
            current.slices.add(writer, &mut self.labels, sample, stacks);
            current.measure(writer, sample);
        })?;
        if let Some(last) = current {
            last.slices.finish(writer, &mut self.labels, samples.stacks());
        }
        image.visit_series(|series, time_ns, value| {
            let track = process.series(writer, series);
            writer.counter(track, time_ns, value);
        })
    }
}

impl Current {
    fn measure(&mut self, writer: &mut Writer, sample: &Sample) {
        for (name, rise) in &sample.weights.measurements {
            let (track, sum) = self.counters.entry(name.clone()).or_insert_with(|| {
                let unit = Weight::Measurement(name.clone()).unit();
                (writer.counter_track(self.track, name, unit), 0)
            });
            *sum = sum.saturating_add(*rise);
            writer.counter(*track, sample.time_ns, *sum as f64);
        }
    }
}
