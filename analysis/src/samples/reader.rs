//! Streams the selected samples of one image after another.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range as Span;
use std::path::PathBuf;

use roctap_recording::read::SampleReader;
use roctap_recording::samples::{self as recorded, SYSTEM_CALL_PERIOD_NS};

use super::naming::Naming;
use super::windows::Windows;
use super::{
    Counts, Cut, Overview, RangeName, Sample, Selection, StackId, Stacks, State, Unselectable,
    Weights,
};
use crate::image::Timelines;
use crate::statistics::grow;
use crate::symbols::{Module, Trouble};
use crate::{Image, Recording, Unreadable};

/// After this much time in the kernel, a system call's stack is no longer evidence for more.
const SYSTEM_CALL_CREDIT_NS: u64 = 4 * SYSTEM_CALL_PERIOD_NS;

/// The samples of a recording that a [`Selection`] keeps.
#[derive(Debug)]
pub struct Samples<'r> {
    recording: &'r Recording,
    selection: Selection,
    stacks: Stacks,
    /// By process file, so that a second visit counts nothing twice.
    counts: HashMap<PathBuf, Counts>,
}

/// What is remembered of the thread whose samples are being read.
struct Current<'w> {
    serial: u32,
    /// The latest system call's stack, and how much time that has been given.
    system_call: Option<(StackId, Cut, u64)>,
    /// Those of the range, if one is selected and it matters whose they are.
    spans: Option<Cow<'w, [Span<u64>]>>,
}

impl<'r> Samples<'r> {
    /// Fails if no process has the range or the thread.
    pub fn new(recording: &'r Recording, selection: Selection) -> Result<Self, Unselectable> {
        let (stacks, counts) = Default::default();
        let samples = Self { recording, selection, stacks, counts };
        samples.selection.thread.iter().try_for_each(|wanted| samples.find_thread(wanted))?;
        samples.selection.range.iter().try_for_each(|wanted| samples.find_range(wanted))?;
        Ok(samples)
    }

    /// Opens each image that has the sampler and can be read.
    pub fn images(&self) -> impl Iterator<Item = Image> + use<'r> {
        let has_range = self.selection.range.is_some();
        let timelines = if has_range { Timelines::All } else { Timelines::Needed };
        self.recording.images_with(timelines).flatten().filter(|image| image.sampler.is_some())
    }

    /// What the ids of the samples so far stand for.
    pub fn stacks(&self) -> &Stacks {
        &self.stacks
    }

    /// Those of all the images that were visited.
    pub fn counts(&self) -> Counts {
        self.counts.values().fold(Counts::default(), Counts::merge)
    }

    /// The files in which frames that are shown have no name, and why.
    pub fn symbol_troubles(&self) -> Vec<(PathBuf, Trouble)> {
        let is_own = |path: &PathBuf| Module { path: path.clone(), ..Module::default() }.is_own();
        let mut troubles = self.recording.symbol_troubles();
        troubles.retain(|(path, _)| self.selection.own_frames || !is_own(path));
        troubles
    }

    /// Gives `each` the samples of one thread after another, each thread's in time order.
    pub fn visit(
        &mut self,
        image: &Image,
        mut each: impl FnMut(&Sample, &Stacks),
    ) -> Result<(), Unreadable> {
        let Some(overview) = &image.sampler else { return Ok(()) };
        let Self { recording, selection, stacks, .. } = self;
        let windows = |wanted| Windows::of(image, wanted, &mut BTreeSet::new());
        let windows = selection.range.as_ref().map(windows).transpose()?;
        let mut naming = Naming::new(recording, image, selection.own_frames, stacks);
        let (mut counts, mut reader) = (Counts::default(), SampleReader::default());
        let mut current = None::<Current>;

        image.visit_sampler(|record| {
            let Some(record) = record else { return reader = SampleReader::default() };
            let Some((found, stored, frames)) = reader.add(record) else { return };
            let thread = overview.threads.get(&found.serial);
            let Some(thread) = thread.filter(|thread| selection.keeps(thread)) else { return };
            current.take_if(|current| current.serial != thread.serial);
            let current = current.get_or_insert_with(|| {
                let windows = windows.as_ref().filter(|_| !selection.all_threads);
                let spans = windows.map(|windows| windows.of_thread(thread.id));
                Current { serial: thread.serial, system_call: None, spans }
            });
            let (stack, cut) = current.charge(&stored, || naming.stack(frames, &stored));
            let sample = Sample {
                thread,
                time_ns: stored.time_ns,
                spacing_ns: spacing_ns(&stored, overview),
                state: stored.state,
                cut,
                source: found.source,
                stack,
                weights: weights(&stored, overview),
            };
            let mut keep = |sample: &Sample| {
                if !sample.weights.is_zero() {
                    counts.add(sample);
                    each(sample, naming.stacks);
                }
            };
            let Some(Windows { anywhere, .. }) = &windows else { return keep(&sample) };
            let mut beside: u64 = parts(&sample, anywhere).map(|it| it.weights.samples).sum();
            for part in parts(&sample, current.spans.as_deref().unwrap_or(anywhere)) {
                beside = beside.saturating_sub(part.weights.samples);
                keep(&part);
            }
            grow(&mut counts.beside_range, beside);
        })?;
        self.counts.insert(image.path().into(), counts);
        Ok(())
    }

    fn find_thread(&self, wanted: &str) -> Result<(), Unselectable> {
        let mut known = BTreeSet::new();
        for overview in self.images().filter_map(|image| image.sampler) {
            for thread in overview.threads.into_values() {
                if self.selection.keeps(&thread) {
                    return Ok(());
                } else if !thread.is_own {
                    known.extend([thread.id.to_string(), thread.name]);
                }
            }
        }
        Err(Unselectable::Thread { wanted: wanted.into(), known })
    }

    fn find_range(&self, range: &RangeName) -> Result<(), Unselectable> {
        let (mut known, mut most) = (BTreeSet::new(), 0);
        for image in self.images() {
            most = most.max(Windows::of(&image, range, &mut known).map_or(0, |it| it.instances));
            if most > range.instance.unwrap_or(0) {
                return Ok(());
            }
        }
        let wanted = range.prefix.clone();
        Err(match most {
            0 => Unselectable::Range { wanted, known },
            _ => Unselectable::Instance { wanted, most },
        })
    }
}

impl Current<'_> {
    /// The stack that a sample's time belongs to, by the rule of [`State::Kernel`].
    fn charge(
        &mut self,
        sample: &recorded::Sample,
        own: impl FnOnce() -> StackId,
    ) -> (StackId, Cut) {
        if let (State::Kernel, Some((stack, cut, given_ns))) = (sample.state, &mut self.system_call)
            && *given_ns < SYSTEM_CALL_CREDIT_NS
        {
            grow(given_ns, sample.cpu_ns);
            return (*stack, *cut);
        }
        let stack = own();
        if sample.state == State::SystemCall {
            self.system_call = Some((stack, sample.cut, sample.cpu_ns));
        }
        (stack, sample.cut)
    }
}

/// A run is taken to be even, and to start no earlier than time itself.
fn spacing_ns(sample: &recorded::Sample, overview: &Overview) -> u64 {
    let count = sample.count.max(1);
    let spacing_ns = match sample.state {
        State::Blocked => (sample.wall_ns / count).min(overview.settings.wall_period_ns),
        _ => sample.cpu_ns / count,
    };
    spacing_ns.min(sample.time_ns / count)
}

fn weights(sample: &recorded::Sample, overview: &Overview) -> Weights {
    let values = overview.measurements.iter().zip(sample.measurements);
    Weights {
        samples: sample.count,
        cpu_ns: sample.cpu_ns,
        wall_ns: sample.wall_ns,
        measurements: values.filter_map(|(name, value)| Some((name.clone(), value?))).collect(),
    }
}

/// `spans` are in order and do not overlap.
fn parts<'a>(sample: &Sample<'a>, spans: &[Span<u64>]) -> impl Iterator<Item = Sample<'a>> {
    let later = spans[spans.partition_point(|span| span.end <= sample.first_ns())..].iter();
    let met = later.take_while(|span| span.start <= sample.time_ns);
    met.filter_map(|span| sample.part(span.clone()))
}
