//! What an image holds once its records are paired, and the visitor that receives it.

use roctap_recording::job::Exchange;
use roctap_recording::links::Link;
use roctap_recording::{Copy, CopyDirection, Dispatch, Launch};

use crate::memory::{Context, MemoryEvent};
use crate::{Callee, Operation};

/// One call of an API function.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The function.
    pub operation: &'a Operation,
    /// The calling thread.
    pub thread: u32,
    /// Unique in the image. Kernels and copies carry that of the call that launched them.
    pub correlation_id: u64,
    /// When it was entered.
    pub start_ns: u64,
}

/// How a call ended. No time is before the call's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It returned at this time.
    Returned(u64),
    /// Its thread had moved on by this time: `longjmp` skipped the return, or its record was lost.
    Abandoned(u64),
    /// It was under way when the thread's records end.
    Unfinished,
}

impl Outcome {
    /// When it was over, unless it never was.
    pub fn time_ns(self) -> Option<u64> {
        match self {
            Self::Returned(ns) | Self::Abandoned(ns) => Some(ns),
            Self::Unfinished => None,
        }
    }
}

/// A timed call of a function, region or pushed range in the function tracer's timeline, or the
/// part of one that lies under one caller.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// What was called.
    pub callee: &'a Callee,
    /// The calling thread.
    pub thread: u32,
    /// When this part began.
    pub start_ns: u64,
    /// Whether the call began before this part.
    pub is_continued: bool,
    /// When the call began, unless that was in the process that forked this one.
    pub call_start_ns: Option<u64>,
}

/// How a [`Frame`] ended. No time is before the frame's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameEnd {
    /// Its call ended at this time.
    Ended(u64),
    /// Its caller ended first, at this time, and it goes on in another frame.
    Suspended(u64),
    /// Its end was lost, and its thread had moved on by this time.
    Lost(u64),
    /// It was under way when the thread's records end.
    Unfinished,
}

impl FrameEnd {
    /// When it was over, unless it never was.
    pub fn time_ns(self) -> Option<u64> {
        match self {
            Self::Ended(ns) | Self::Suspended(ns) | Self::Lost(ns) => Some(ns),
            Self::Unfinished => None,
        }
    }
}

/// The ROCTx functions that made a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RangeKind {
    /// `roctxRangePushA` and `roctxRangePop`. These nest within a thread.
    Pushed,
    /// `roctxRangeStartA` and `roctxRangeStop`. These may overlap and cross threads.
    Started,
    /// `roctxMarkA`, which has no length.
    Mark,
}

/// A ROCTx range. It runs from the return of the opening call to the entry of the closing one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    /// Which functions made it.
    pub kind: RangeKind,
    /// The program's message.
    pub name: String,
    /// The thread that opened it.
    pub thread: u32,
    /// That of the opening call.
    pub correlation_id: u64,
    /// When it began.
    pub start_ns: u64,
}

/// Receives the events of one image, one thread after another.
///
/// Within a thread, entries and ends of calls arrive in order and properly nested, and so do those
/// of pushed ranges and those of frames. Everything else arrives in no useful order. Nothing ends
/// before it starts.
#[allow(unused_variables)]
pub trait Visitor {
    /// A call began. Exactly one [`Self::call_ended`] follows for it.
    fn call_entered(&mut self, call: &Call) {}

    /// A call is over. `message` is the text it was given, or empty.
    fn call_ended(&mut self, call: &Call, outcome: Outcome, message: &[u8]) {}

    /// A frame began. Exactly one [`Self::frame_ended`] follows for it. If the tracer
    /// [owns the API](crate::trees::Tracer::owns_api), frames and calls nest in each other, and
    /// pushed ranges are frames.
    fn frame_entered(&mut self, frame: &Frame) {}

    /// A frame is over.
    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {}

    /// A [`RangeKind::Pushed`] range began. Exactly one [`Self::range`] follows for it.
    fn range_pushed(&mut self, range: &Range) {}

    /// A range or mark, with its end unless it was never closed.
    fn range(&mut self, range: &Range, end_ns: Option<u64>) {}

    /// A kernel that finished.
    fn kernel(&mut self, dispatch: &Dispatch) {}

    /// A kernel was queued, whether or not it was seen to finish.
    fn launch(&mut self, launch: &Launch) {}

    /// A kernel that was queued and never seen to finish.
    fn open_kernel(&mut self, launch: &Launch) {}

    /// A copy that finished.
    fn copy(&mut self, copy: &Copy) {}

    /// A dependency that `thread` made. Those of one thread arrive in the order of their ends.
    fn link(&mut self, thread: u32, link: &Link, text: &[u8]) {}

    /// A step of communication, written as its call returned. Its communicator is in the catalog's
    /// [`Membership`](crate::Membership), unless that record was lost.
    fn exchange(&mut self, thread: u32, exchange: &Exchange) {}

    /// An allocation, a free, or the addresses of a copy.
    fn memory(&mut self, event: &MemoryEvent, context: Context) {}
}

/// What every report and export calls a copy, which is also rocprofv3's name for it.
pub fn copy_name(direction: CopyDirection) -> &'static str {
    match direction {
        CopyDirection::Unknown => "MEMORY_COPY_NONE",
        CopyDirection::HostToHost => "MEMORY_COPY_HOST_TO_HOST",
        CopyDirection::HostToDevice => "MEMORY_COPY_HOST_TO_DEVICE",
        CopyDirection::DeviceToHost => "MEMORY_COPY_DEVICE_TO_HOST",
        CopyDirection::DeviceToDevice => "MEMORY_COPY_DEVICE_TO_DEVICE",
    }
}
