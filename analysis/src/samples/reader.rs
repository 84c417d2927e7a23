//! Streams the selected samples of one image after another.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range as Span;
use std::path::PathBuf;

use roctap_config::measure;
use roctap_recording::read::SampleReader;
use roctap_recording::samples::{self as recorded, SYSTEM_CALL_PERIOD_NS};

use super::naming::Naming;
use super::windows::Windows;
use super::{
    Counts, Cut, Overview, RangeName, Sample, Selection, StackId, Stacks, State, Unselectable,
    Weights,
};
use crate::first_pass::Timelines;
use crate::statistics::grow;
use crate::symbols::{Module, Trouble};
use crate::{Image, Recording, Unreadable};

/// After this much time in the kernel, a system call's stack is no longer evidence for more.
const SYSTEM_CALL_CREDIT_NS: u64 = 4 * SYSTEM_CALL_PERIOD_NS;

/// Nor is it after this much of the thread's CPU time, wherever that was spent.
const SYSTEM_CALL_LIFE_NS: u64 = 10 * SYSTEM_CALL_PERIOD_NS;

/// The samples of a recording that a [`Selection`] keeps.
#[derive(Debug)]
pub struct Samples<'r> {
    pub(super) recording: &'r Recording,
    pub(super) selection: Selection,
    pub(super) stacks: Stacks,
    /// By process file, so that a second visit counts nothing twice.
    pub(super) counts: HashMap<PathBuf, Counts>,
}

/// What is remembered of the thread whose samples are being read.
struct Current<'w> {
    serial: u32,
    system_call: Option<SystemCall>,
    /// A sample in the kernel, whose stack depends on the sample after it.
    held: Option<Sample<'w>>,
    /// Those of the range, if one is selected and it matters whose they are.
    spans: Option<Cow<'w, [Span<u64>]>>,
}

/// A thread's latest system call, while it is evidence of where time in the kernel belongs.
struct SystemCall {
    stack: StackId,
    cut: Cut,
    /// The time in the kernel that it has been given.
    given_ns: u64,
    /// The thread's CPU time since.
    age_ns: u64,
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
        self.images_with(if has_range { Timelines::All } else { Timelines::Needed })
    }

    /// The same, for a caller that also visits the function tracer's frames.
    pub fn images_with_timelines(&self) -> impl Iterator<Item = Image> + use<'r> {
        self.images_with(Timelines::All)
    }

    fn images_with(&self, timelines: Timelines) -> impl Iterator<Item = Image> + use<'r> {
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
        let modules = &image.sampled_modules;
        let mut naming = Naming::new(recording, image, modules, selection.own_frames, stacks);
        let (mut counts, mut reader) = (Counts::default(), SampleReader::default());
        let mut current = None::<Current>;
        let faults = overview.measurements.iter().position(|name| counts_page_faults(name));
        let mut emit = |sample: Sample, current: &Current, stacks: &Stacks| {
            let mut keep = |sample: &Sample| {
                if !sample.weights.is_zero() {
                    counts.add(sample);
                    each(sample, stacks);
                }
            };
            let Some(Windows { anywhere, .. }) = &windows else { return keep(&sample) };
            let parts = |spans| parts(&sample, spans, overview);
            let mut beside: u64 = parts(anywhere).map(|it| it.weights.samples).sum();
            for part in parts(current.spans.as_deref().unwrap_or(anywhere)) {
                beside = beside.saturating_sub(part.weights.samples);
                keep(&part);
            }
            grow(&mut counts.beside_range, beside);
        };

        image.visit_sampler(|record| {
            let Some(record) = record else { return reader = SampleReader::default() };
            let Some((found, stored, frames)) = reader.add(record) else { return };
            let thread = overview.threads.get(&found.serial);
            let Some(thread) = thread.filter(|thread| selection.keeps(thread)) else { return };
            if let Some(current) = &mut current {
                // The sampler writes the user time of the same interruption next, with the faults.
                let has_faults = current.serial == thread.serial
                    && stored.state == State::Running
                    && faults.is_some_and(|at| stored.measurements[at] > Some(0));
                if let Some(held) = current.release(has_faults) {
                    emit(held, current, naming.stacks);
                }
            }
            current.take_if(|current| current.serial != thread.serial);
            let current = current.get_or_insert_with(|| {
                let windows = windows.as_ref().filter(|_| !selection.all_threads);
                let spans = windows.map(|windows| windows.of_thread(thread.id));
                Current { serial: thread.serial, system_call: None, held: None, spans }
            });
            let sample = Sample {
                thread,
                time_ns: stored.time_ns,
                spacing_ns: spacing_ns(&stored, overview),
                state: stored.state,
                cut: stored.cut,
                source: found.source,
                stack: naming.stack(frames, &stored),
                weights: weights(&stored, overview),
            };
            if sample.state == State::Kernel {
                current.held = Some(sample);
            } else {
                current.follow(&sample, windows.as_ref());
                emit(sample, current, naming.stacks);
            }
        })?;
        if let Some(current) = &mut current
            && let Some(held) = current.release(false)
        {
            emit(held, current, naming.stacks);
        }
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

impl<'w> Current<'w> {
    /// Takes note of a sample that is not in [`State::Kernel`].
    fn follow(&mut self, sample: &Sample, windows: Option<&Windows>) {
        let Sample { stack, cut, time_ns, weights: Weights { cpu_ns, .. }, .. } = *sample;
        if sample.state != State::SystemCall {
            return self.grow_older(cpu_ns);
        }
        let is_chosen = windows.is_none_or(|windows| {
            let spans = self.spans.as_deref().unwrap_or(&windows.anywhere);
            let next = spans.get(spans.partition_point(|span| span.end <= time_ns));
            next.is_some_and(|span| span.contains(&time_ns))
        });
        self.system_call =
            is_chosen.then_some(SystemCall { stack, cut, given_ns: cpu_ns, age_ns: 0 });
    }

    /// The held sample, at the stack that its time belongs to by the rule of [`State::Kernel`].
    fn release(&mut self, has_faults: bool) -> Option<Sample<'w>> {
        let mut sample = self.held.take()?;
        if let Some(call) = &mut self.system_call
            && call.given_ns < SYSTEM_CALL_CREDIT_NS
            && !has_faults
        {
            grow(&mut call.given_ns, sample.weights.cpu_ns);
            (sample.stack, sample.cut) = (call.stack, call.cut);
        }
        self.grow_older(sample.weights.cpu_ns);
        Some(sample)
    }

    fn grow_older(&mut self, cpu_ns: u64) {
        self.system_call.take_if(|call| {
            grow(&mut call.age_ns, cpu_ns);
            call.age_ns >= SYSTEM_CALL_LIFE_NS
        });
    }
}

/// Whether a measurement is `page_faults`, under any of its names.
fn counts_page_faults(name: &str) -> bool {
    let source = |name| measure::parse(name).ok().map(measure::Measurement::source);
    source(name) == source("page_faults")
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
fn parts<'a>(
    sample: &Sample<'a>,
    spans: &[Span<u64>],
    overview: &Overview,
) -> impl Iterator<Item = Sample<'a>> {
    let later = spans[spans.partition_point(|span| span.end <= sample.first_ns())..].iter();
    let met = later.take_while(|span| span.start <= sample.time_ns);
    met.filter_map(|span| {
        let mut part = sample.part(span.clone())?;
        // Under the clock `cpu`, wall time includes waits that may have come before the span.
        if overview.settings.wall_period_ns == 0 {
            let Weights { cpu_ns, wall_ns, .. } = part.weights;
            part.weights.wall_ns = wall_ns.min(cpu_ns.max(part.time_ns - span.start));
        }
        Some(part)
    })
}
