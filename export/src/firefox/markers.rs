//! ROCTx ranges and marks, and regions, as markers on the threads that opened them.

use fxprof_processed_profile::{
    CategoryHandle, MarkerTiming, Profile, StaticSchemaMarker, StaticSchemaMarkerField,
    StringHandle,
};
use roctap_analysis::{Frame, FrameEnd, Image, Kind, Range, RangeKind, Unreadable, Visitor};

use super::threads::Threads;

pub(super) fn add(threads: &mut Threads, image: &Image) -> Result<(), Unreadable> {
    image.visit(&mut Markers { threads, frames_are_ranges: image.tracer_owns_api() })
}

struct Markers<'a, 'b> {
    threads: &'a mut Threads<'b>,
    /// Otherwise the API tracer has the pushed ranges.
    frames_are_ranges: bool,
}

impl Markers<'_, '_> {
    fn add(&mut self, thread: u32, name: &str, start_ns: u64, timing: MarkerTiming) {
        let thread = self.threads.thread_at(thread, start_ns);
        let name = self.threads.profile.intern_string(name);
        self.threads.profile.add_marker(thread, timing, Named(name));
    }

    fn interval(&self, start_ns: u64, end_ns: Option<u64>) -> MarkerTiming {
        let start = self.threads.time(start_ns);
        match end_ns {
            Some(end_ns) => MarkerTiming::Interval(start, self.threads.time(end_ns)),
            None => MarkerTiming::IntervalStart(start),
        }
    }
}

impl Visitor for Markers<'_, '_> {
    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        let timing = match range.kind {
            RangeKind::Mark => MarkerTiming::Instant(self.threads.time(range.start_ns)),
            _ => self.interval(range.start_ns, end_ns),
        };
        self.add(range.thread, &range.name, range.start_ns, timing);
    }

    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {
        let kind = frame.callee.kind;
        if kind == Kind::Region || (kind == Kind::Range && self.frames_are_ranges) {
            let end_ns = match end {
                FrameEnd::Ended(ns) | FrameEnd::Lost(ns) => Some(ns),
                // Its last part makes the marker.
                FrameEnd::Suspended(_) => return,
                FrameEnd::Unfinished => None,
            };
            let timing = self.interval(frame.call_start_ns.unwrap_or(frame.start_ns), end_ns);
            self.add(frame.thread, &frame.callee.name, frame.start_ns, timing);
        }
    }
}

/// A marker that is only a name.
struct Named(StringHandle);

impl StaticSchemaMarker for Named {
    const UNIQUE_MARKER_TYPE_NAME: &'static str = "Range";
    const FIELDS: &'static [StaticSchemaMarkerField] = &[];

    fn name(&self, _: &mut Profile) -> StringHandle {
        self.0
    }

    fn category(&self, _: &mut Profile) -> CategoryHandle {
        CategoryHandle::OTHER
    }

    fn string_field_value(&self, _: u32) -> StringHandle {
        self.0
    }

    fn number_field_value(&self, _: u32) -> f64 {
        0.0
    }
}
