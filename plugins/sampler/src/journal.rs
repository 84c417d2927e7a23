//! Unwinds a thread and writes what was found, with the definitions that a reader needs first.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use roctap_plugin_common::output;
use roctap_plugin_common::unwind::regions::{self, MAX_REGIONS};
use roctap_plugin_common::unwind::{Registers, Unwinder};
use roctap_recording::Record;
use roctap_recording::samples::*;
use roctap_recording::write::SampleStream;
use roctap_support::arena;

use crate::perf;
use crate::plan::Plan;

/// Samples of a thread that stays blocked are written together, at least this often.
const LONGEST_HOLD_NS: u64 = 250_000_000;
/// A kill or an `exec` loses them, so they are also at most one part in this many of the wait.
const HELD_SHARE: u64 = 16;

static HAS_SETTINGS: AtomicBool = AtomicBool::new(false);
static HAS_SAMPLES: AtomicBool = AtomicBool::new(false);

pub fn after_fork() {
    HAS_SETTINGS.store(false, Relaxed);
}

/// Whether this process or one that it was forked from has taken a sample.
pub fn has_samples() -> bool {
    HAS_SAMPLES.load(Relaxed)
}

/// Starts a stream, and the process's file if need be. The first stream has the settings.
pub fn new_stream(plan: &Plan) -> Option<SampleStream> {
    arena::has_room().then_some(())?;
    let mut stream = SampleStream::new(output::recorder()?, plan.sampling.max_depth as usize);
    if !HAS_SETTINGS.swap(true, Relaxed) {
        let names: Vec<_> = plan.measurements.iter().map(|it| it.name()).collect();
        let sampling = Sampling { perf_error: perf::error() as u32, ..plan.sampling };
        stream
            .write(&Record::Sampler(SamplerRecord::Sampling(sampling, names.join(",").as_bytes())));
        output::note_event();
    }
    Some(stream)
}

pub struct Journal {
    plan: &'static Plan,
    unwinder: Unwinder,
    cut: Cut,
    stream: Option<SampleStream>,
    /// A bit for each module that the stream has.
    defined: Vec<u64>,
    thread: SampledThread,
    name: [u8; 16],
    /// Blocked samples of the last stack that are yet to be written.
    held: Option<Sample>,
    /// The wall time of all that have been held with this stack.
    unmoved_ns: u64,
}

impl Journal {
    pub fn new(plan: &'static Plan) -> Self {
        Self {
            plan,
            unwinder: Unwinder::new(plan.sampling.max_depth as usize),
            cut: Cut::Whole,
            stream: None,
            defined: vec![0; MAX_REGIONS / 64 + 1],
            thread: SampledThread::default(),
            name: [0; _],
            held: None,
            unmoved_ns: 0,
        }
    }

    pub fn begin(&mut self, thread: SampledThread) {
        self.unwinder.reset();
        self.cut = Cut::Whole;
        (self.thread, self.name) = (thread, [0; _]);
    }

    pub fn set_source(&mut self, source: Source) {
        self.thread.source = source;
    }

    /// `name` is padded with NULs. Gives `true` if it is a new one.
    pub fn set_name(&mut self, name: [u8; 16]) -> bool {
        std::mem::replace(&mut self.name, name) != name
    }

    /// Whether this thread has been unwound.
    pub fn has_stack(&self) -> bool {
        !self.unwinder.frames().is_empty()
    }

    /// Finds the stack of the samples that follow.
    pub fn unwind(&mut self, registers: Registers, is_own: bool) {
        self.flush();
        (self.cut, self.unmoved_ns) = (self.unwinder.unwind(registers, is_own), 0);
    }

    /// Adds to the samples that are held.
    pub fn hold(&mut self, sample: Sample) {
        let (count, wall_ns) = self.held.map_or((0, 0), |held| (held.count, held.wall_ns));
        let held =
            Sample { count: count + sample.count, wall_ns: wall_ns + sample.wall_ns, ..sample };
        self.held = Some(held);
        self.unmoved_ns += sample.wall_ns;
        if held.wall_ns >= LONGEST_HOLD_NS.min(self.unmoved_ns / HELD_SHARE) {
            self.flush();
        }
    }

    #[inline]
    pub fn flush(&mut self) {
        if let Some(held) = self.held.take() {
            self.write(held);
        }
    }

    pub fn write(&mut self, sample: Sample) {
        if self.stream.is_none() {
            self.stream = new_stream(self.plan);
            HAS_SAMPLES.store(true, Relaxed);
        }
        if self.try_write(Sample { cut: self.cut, ..sample }).is_none() {
            output::count_lost();
        }
    }

    fn try_write(&mut self, sample: Sample) -> Option<()> {
        let (stream, frames) = (self.stream.as_mut()?, self.unwinder.frames());
        for &CodeFrame { module, .. } in frames {
            let (word, bit) = (&mut self.defined[module as usize / 64], 1 << (module % 64));
            if *word & bit == 0 && module != 0 {
                stream.write(&Record::Module(regions::module(module)?)).then_some(())?;
                *word |= bit;
            }
        }
        stream.set_thread(self.thread, self.name.split(|&byte| byte == 0).next()?);
        stream.sample(&sample, frames);
        Some(())
    }
}
