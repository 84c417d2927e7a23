//! Samples as Perfetto's `PerfSample`s, from which its UI draws flame graphs.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use roctap_analysis::samples::{FrameId, Sample, StackId, Stacks, State};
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

    pub const INTERNED_FUNCTION_NAMES: u64 = 5;
    pub const INTERNED_FRAMES: u64 = 6;
    pub const INTERNED_CALLSTACKS: u64 = 7;
    pub const INTERNED_MAPPING_PATHS: u64 = 17;
    pub const INTERNED_SOURCE_PATHS: u64 = 18;
    pub const INTERNED_MAPPINGS: u64 = 19;

    pub const MAPPING_PATH_STRING_IDS: u64 = 7;
    pub const FRAME_FUNCTION_NAME_ID: u64 = 2;
    pub const FRAME_MAPPING_ID: u64 = 3;
    pub const FRAME_REL_PC: u64 = 4;
    pub const FRAME_SOURCE_PATH_IID: u64 = 5;
    pub const FRAME_LINE_NUMBER: u64 = 6;
    pub const CALLSTACK_FRAME_IDS: u64 = 2;
}

/// Perfetto counts packets, so a run takes one for each of its samples. This is minutes in one
/// system call at the highest rate, and bounds what a damaged count can cause.
const MAX_RUN: u64 = 1 << 20;

/// What has been written. An id in the trace is one more than the index.
#[derive(Default)]
pub struct Callstacks {
    mappings: HashMap<Option<Rc<Module>>, u64>,
    frames: HashSet<FrameId>,
    stacks: HashSet<StackId>,
}

impl Callstacks {
    pub fn add(
        &mut self,
        writer: &mut Writer,
        [pid, tid]: [u32; 2],
        sample: &Sample,
        stacks: &Stacks,
    ) {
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
        let id = stack.index() as u64 + 1;
        if self.stacks.insert(stack) {
            let frames = stacks.frames(stack).into_iter();
            let frames: Vec<_> = frames.map(|frame| self.frame(writer, frame, stacks)).collect();
            writer.define(field::INTERNED_CALLSTACKS, id, |entry| {
                frames.iter().for_each(|&frame| entry.uint(field::CALLSTACK_FRAME_IDS, frame));
            });
        }
        id
    }

    fn frame(&mut self, writer: &mut Writer, frame: FrameId, stacks: &Stacks) -> u64 {
        let id = frame.index() as u64 + 1;
        if self.frames.insert(frame) {
            let name = writer.intern(field::INTERNED_FUNCTION_NAMES, stacks.name(frame));
            let frame = &stacks[frame];
            let mapping = self.mapping(writer, &frame.module);
            let file =
                frame.file.as_ref().map(|it| writer.intern(field::INTERNED_SOURCE_PATHS, it));
            writer.define(field::INTERNED_FRAMES, id, |entry| {
                entry.uint(field::FRAME_FUNCTION_NAME_ID, name);
                entry.uint(field::FRAME_MAPPING_ID, mapping);
                entry.uint(field::FRAME_REL_PC, frame.offset);
                if let Some((file, line)) = file.zip(frame.line) {
                    entry.uint(field::FRAME_SOURCE_PATH_IID, file);
                    entry.uint(field::FRAME_LINE_NUMBER, line.into());
                }
            });
        }
        id
    }

    /// Every frame needs one, so code in no file gets one with no path.
    fn mapping(&mut self, writer: &mut Writer, module: &Option<Rc<Module>>) -> u64 {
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
