//! An image's events as rocprofv3 has them, for the formats that are its own.
//!
//! Events with no end are left out, and so are the program's own functions. A range is one event,
//! in place of the calls at its ends.

mod streams;

use roctap_analysis::job::Alignment;
use roctap_analysis::{
    Call, Copy, Dispatch, Frame, FrameEnd, Image, Kind, Operation, Outcome, Range, RangeKind,
    Visitor,
};
use streams::Streams;

use crate::Error;

/// The function tracer records a pushed range, and not the call that opened it.
const NO_CORRELATION_ID: u64 = 0;

/// What every event has.
#[derive(Clone, Copy)]
pub struct Span {
    pub thread: u32,
    pub correlation_id: u64,
    /// These two are on the job's clock.
    pub start_ns: u64,
    pub end_ns: u64,
    /// By the image's own clock, as in the report.
    pub duration_ns: u64,
}

pub trait Sink {
    fn call(&mut self, operation: &Operation, span: Span);
    fn marker(&mut self, kind: RangeKind, message: &str, span: Span);
    fn kernel(&mut self, dispatch: &Dispatch, stream: u64, span: Span);
    fn copy(&mut self, copy: &Copy, stream: u64, span: Span);
}

pub fn visit(image: &Image, clock: &Alignment, sink: &mut impl Sink) -> Result<(), Error> {
    let mut events = Events { sink, clock, streams: Streams::of(image)? };
    image.visit(&mut events)?;
    events.streams.finish()
}

struct Events<'a, S> {
    sink: &'a mut S,
    clock: &'a Alignment,
    streams: Streams,
}

impl<S> Events<'_, S> {
    #[inline]
    fn span(&self, thread: u32, correlation_id: u64, own_ns: [u64; 2]) -> Span {
        let [start_ns, end_ns] = own_ns.map(|ns| self.clock.apply(ns));
        Span { thread, correlation_id, start_ns, end_ns, duration_ns: own_ns[1] - own_ns[0] }
    }
}

impl<S: Sink> Visitor for Events<'_, S> {
    fn call_ended(&mut self, call: &Call, outcome: Outcome, _message: &[u8]) {
        if let (Outcome::Returned(end_ns), false) = (outcome, call.operation.bounds_a_range()) {
            let span = self.span(call.thread, call.correlation_id, [call.start_ns, end_ns]);
            self.sink.call(call.operation, span);
        }
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        let Some(end_ns) = end_ns else { return };
        let span = self.span(range.thread, range.correlation_id, [range.start_ns, end_ns]);
        self.sink.marker(range.kind, &range.name, span);
    }

    /// A range that was suspended is one event, at the end of its last frame.
    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {
        if let (Kind::Range, Some(start_ns), FrameEnd::Ended(end_ns)) =
            (frame.callee.kind, frame.call_start_ns, end)
        {
            let span = self.span(frame.thread, NO_CORRELATION_ID, [start_ns, end_ns]);
            self.sink.marker(RangeKind::Pushed, &frame.callee.name, span);
        }
    }

    fn kernel(&mut self, dispatch: &Dispatch) {
        let Dispatch { launch, end_ns, .. } = *dispatch;
        let span = self.span(launch.thread, launch.correlation_id, [launch.time_ns, end_ns]);
        self.sink.kernel(dispatch, self.streams.number(span.correlation_id), span);
    }

    fn copy(&mut self, copy: &Copy) {
        let span = self.span(copy.thread, copy.correlation_id, [copy.start_ns, copy.end_ns]);
        self.sink.copy(copy, self.streams.number(span.correlation_id), span);
    }
}
