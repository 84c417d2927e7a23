//! The sampler's side of an image: stacks as samples and as slices, and counters.

use std::collections::HashMap;
use std::sync::Arc;

use roctap_analysis::samples::{Sample, Samples, Site, Stacks, Weight};
use roctap_analysis::{Image, Unreadable};

use super::callstacks::Callstacks;
use super::processes::ProcessTracks;
use super::writer::{Label, Phase, Track, Writer};
use crate::stack_slices::{Pen, StackSlices};

/// Lasts from one image to the next.
pub struct SampleTracks {
    callstacks: Callstacks,
    by_line: bool,
    labels: HashMap<Site, Label>,
}

/// Draws one thread's stacks on a track of their own.
struct TrackPen<'a, 'w> {
    writer: &'a mut Writer<'w>,
    labels: &'a mut HashMap<Site, Label>,
    track: Track,
}

/// The thread whose samples are being written.
struct Current {
    serial: u32,
    track: Track,
    slices: StackSlices,
    slices_track: Track,
    /// The track of each measurement, and its sum so far.
    counters: HashMap<Arc<str>, (Track, u64)>,
}

impl SampleTracks {
    pub fn new(by_line: bool) -> Self {
        Self { callstacks: Callstacks::new(by_line), by_line, labels: HashMap::new() }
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
                last.slices.finish(
                    &mut TrackPen { writer, labels: &mut self.labels, track: last.slices_track },
                    stacks,
                );
            }
            let current = current.get_or_insert_with(|| {
                let track = process.thread(writer, thread.id, &thread.name);
                let slices = StackSlices::new(overview.settings, self.by_line);
                let slices_track = writer.child_track(track, "Sampled stacks");
                Current {
                    serial: thread.serial,
                    track,
                    slices,
                    slices_track,
                    counters: HashMap::new(),
                }
            });
            self.callstacks.add(writer, process.shown_ids(thread.id), sample, stacks);
            let pen =
                &mut TrackPen { writer, labels: &mut self.labels, track: current.slices_track };
            current.slices.add(pen, sample, stacks);
            current.measure(writer, sample);
        })?;
        if let Some(last) = current {
            last.slices.finish(
                &mut TrackPen { writer, labels: &mut self.labels, track: last.slices_track },
                samples.stacks(),
            );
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

impl Pen for TrackPen<'_, '_> {
    fn begin(&mut self, site: &Site, stacks: &Stacks, time_ns: u64) {
        let new = |site: &Site| self.writer.label("sample", &stacks.label(site));
        let label = *self.labels.entry(site.clone()).or_insert_with_key(new);
        self.writer.event(self.track, Phase::Begin, time_ns, |it| it.label(label));
    }

    fn end(&mut self, time_ns: u64) {
        self.writer.event(self.track, Phase::End, time_ns, |_| {});
    }
}
