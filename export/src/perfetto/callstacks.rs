//! Samples as Perfetto's `PerfSample`s, from which its UI draws flame graphs.
//!
//! A function is one frame whatever its address, so that Perfetto's own trees join its samples.

use std::collections::HashMap;
use std::sync::Arc;

use roctap_analysis::samples::{FrameId, Sample, Site, StackId, Stacks, State};
use roctap_analysis::symbols::Module;

use super::writer::Writer;

/// Field numbers and values from Perfetto's `.proto` files, named `MESSAGE_FIELD`.
mod field {
    pub const PACKET_PERF_SAMPLE: u64 = 66;
    pub const SAMPLE_PID: u64 = 2;
    pub const SAMPLE_TID: u64 = 3;
    pub const SAMPLE_CALLSTACK_IID: u64 = 4;
    pub const SAMPLE_CPU_MODE: u64 = 5;
    pub const MODE_UNKNOWN: u64 = 0;
    pub const MODE_KERNEL: u64 = 1;
    pub const MODE_USER: u64 = 2;

    pub const PACKET_DEFAULTS: u64 = 59;
    pub const DEFAULTS_PERF_SAMPLE: u64 = 12;
    pub const SAMPLE_DEFAULTS_TIMEBASE: u64 = 1;
    pub const TIMEBASE_NAME: u64 = 10;

    pub const INTERNED_FUNCTION_NAMES: u64 = 5;
    pub const INTERNED_FRAMES: u64 = 6;
    pub const INTERNED_CALLSTACKS: u64 = 7;
    pub const INTERNED_MAPPING_PATHS: u64 = 17;
    pub const INTERNED_MAPPINGS: u64 = 19;

    pub const MAPPING_PATH_STRING_IDS: u64 = 7;
    pub const FRAME_FUNCTION_NAME_ID: u64 = 2;
    pub const FRAME_MAPPING_ID: u64 = 3;
    pub const FRAME_REL_PC: u64 = 4;
    pub const CALLSTACK_FRAME_IDS: u64 = 2;
}

/// Perfetto counts packets, so a run takes one for each of its samples. This is minutes in one
/// system call at the highest rate, and bounds what a damaged count can cause.
const MAX_RUN: u64 = 1 << 20;

/// The ids of what has been written.
#[derive(Default)]
pub struct Callstacks {
    by_line: bool,
    mappings: HashMap<Option<Arc<Module>>, u64>,
    frames: HashMap<Site, u64>,
    callstacks: HashMap<Vec<u64>, u64>,
    by_stack: HashMap<StackId, u64>,
}

impl Callstacks {
    pub fn new(by_line: bool) -> Self {
        Self { by_line, ..Self::default() }
    }

    pub fn add(
        &mut self,
        writer: &mut Writer,
        [pid, tid]: [u32; 2],
        sample: &Sample,
        stacks: &Stacks,
    ) {
        if self.by_stack.is_empty() {
            name_timebase(writer);
        }
        let mode = match sample.state {
            State::Running => field::MODE_USER,
            State::SystemCall | State::Kernel => field::MODE_KERNEL,
            State::Blocked => field::MODE_UNKNOWN,
        };
        let callstack = self.callstack(writer, sample.stack, stacks);
        for before_last in (0..sample.weights.samples.min(MAX_RUN)).rev() {
            let time_ns = sample.time_ns - before_last * sample.spacing_ns;
            writer.timed(time_ns, field::PACKET_PERF_SAMPLE, |packet| {
                packet.uint(field::SAMPLE_PID, pid.into());
                packet.uint(field::SAMPLE_TID, tid.into());
                packet.uint(field::SAMPLE_CALLSTACK_IID, callstack);
                packet.uint(field::SAMPLE_CPU_MODE, mode);
            });
        }
    }

    fn callstack(&mut self, writer: &mut Writer, stack: StackId, stacks: &Stacks) -> u64 {
        if let Some(&id) = self.by_stack.get(&stack) {
            return id;
        }
        let frames = stacks.frames(stack).into_iter();
        let frames = frames.map(|frame| self.frame(writer, frame, stacks)).collect();
        let next = self.callstacks.len() as u64 + 1;
        let id = *self.callstacks.entry(frames).or_insert_with_key(|frames| {
            writer.define(field::INTERNED_CALLSTACKS, next, |entry| {
                frames.iter().for_each(|&frame| entry.uint(field::CALLSTACK_FRAME_IDS, frame));
            });
            next
        });
        self.by_stack.insert(stack, id);
        id
    }

    fn frame(&mut self, writer: &mut Writer, frame: FrameId, stacks: &Stacks) -> u64 {
        let site = stacks.site(frame, self.by_line);
        if let Some(&id) = self.frames.get(&site) {
            return id;
        }
        let name = writer.intern(field::INTERNED_FUNCTION_NAMES, &stacks.label(&site));
        let mapping = self.mapping(writer, &stacks[site.function].module);
        let id = self.frames.len() as u64 + 1;
        writer.define(field::INTERNED_FRAMES, id, |entry| {
            entry.uint(field::FRAME_FUNCTION_NAME_ID, name);
            entry.uint(field::FRAME_MAPPING_ID, mapping);
            entry.uint(field::FRAME_REL_PC, stacks[frame].offset);
        });
        self.frames.insert(site, id);
        id
    }

    /// Every frame needs one, so code in no file gets one with no path.
    fn mapping(&mut self, writer: &mut Writer, module: &Option<Arc<Module>>) -> u64 {
        let id = self.mappings.len() as u64 + 1;
        *self.mappings.entry(module.clone()).or_insert_with(|| {
            let path = module.as_ref().map(|it| it.path.to_string_lossy()).unwrap_or_default();
            let parts = path.split('/').filter(|part| !part.is_empty());
            let parts: Vec<_> =
                parts.map(|part| writer.intern(field::INTERNED_MAPPING_PATHS, part)).collect();
            writer.define(field::INTERNED_MAPPINGS, id, |entry| {
                parts.iter().for_each(|&part| entry.uint(field::MAPPING_PATH_STRING_IDS, part));
            });
            id
        })
    }
}

/// Perfetto makes a counter for the CPU of any sample, and by default calls it `cpu-clock`. Ours
/// know no CPU, so it stays at zero, and must not look like a measurement.
fn name_timebase(writer: &mut Writer) {
    writer.packet(|packet| {
        packet.nested(field::PACKET_DEFAULTS, |defaults| {
            defaults.nested(field::DEFAULTS_PERF_SAMPLE, |sample| {
                sample.nested(field::SAMPLE_DEFAULTS_TIMEBASE, |timebase| {
                    timebase.bytes(field::TIMEBASE_NAME, b"unused");
                });
            });
        });
    });
}
