//! The CPU side of an image: calls on each thread, and ROCTx ranges on tracks that are named for it.
//!
//! The function tracer's frames share the thread with its own calls, in which they nest. The API
//! tracer's calls have times of their own, so beside those the frames get a track.

use roctap_analysis::{Call, Frame, FrameEnd, Image, Outcome, Range, RangeKind, Visitor};
use rustc_hash::{FxHashMap, FxHashSet};

use super::writer::{Extent, Slice, Writer};
use crate::flows::Arrows;
use crate::lanes::Pool;
use crate::shown::ShownIds;

pub struct Threads<'a, 'w> {
    writer: &'a mut Writer<'w>,
    ids: ShownIds,
    image: &'a Image,
    arrows: &'a mut Arrows,
    named: FxHashSet<u32>,
    /// By thread, and by what they hold.
    tracks: FxHashMap<(u32, &'static str), u64>,
    started_ranges: FxHashMap<u32, Pool>,
}

impl<'a, 'w> Threads<'a, 'w> {
    pub fn new(
        writer: &'a mut Writer<'w>,
        ids: ShownIds,
        image: &'a Image,
        arrows: &'a mut Arrows,
    ) -> Self {
        let (named, tracks, started_ranges) = Default::default();
        Self { writer, ids, image, arrows, named, tracks, started_ranges }
    }

    fn own_track(&mut self, thread: u32) -> u64 {
        let track = self.ids.thread(thread).into();
        if self.named.insert(thread)
            && let Some(name) = self.image.catalog.thread_name(thread)
        {
            self.writer.name_thread(track, name);
        }
        track
    }

    fn side_track(&mut self, thread: u32, contents: &'static str) -> u64 {
        let new = || self.writer.new_track(&side_name(self.image, thread, contents));
        *self.tracks.entry((thread, contents)).or_insert_with(new)
    }
}

impl Visitor for Threads<'_, '_> {
    fn call_ended(&mut self, call: &Call, outcome: Outcome, message: &[u8]) {
        let (extent, outcome) = match outcome {
            Outcome::Returned(end_ns) => (Extent::Until(end_ns), ""),
            Outcome::Abandoned(end_ns) => (Extent::Until(end_ns), "never returned"),
            Outcome::Unfinished => (Extent::Unfinished, ""),
        };
        let (track, start_ns) = (self.own_track(call.thread), call.start_ns);
        let (category, name) = (&call.operation.domain, &call.operation.name);
        let numbers = &[("correlation_id", call.correlation_id)];
        let texts = &[("message", &*String::from_utf8_lossy(message)), ("outcome", outcome)];
        self.writer.slice(track, &Slice { category, name, start_ns, extent, numbers, texts });
        self.arrows.of_call(call.correlation_id, |id| self.writer.arrow_from(track, start_ns, id));
    }

    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {
        let outcome = match end {
            FrameEnd::Suspended(_) => "suspended",
            FrameEnd::Lost(_) => "end lost",
            FrameEnd::Ended(_) | FrameEnd::Unfinished => "",
        };
        let track = match self.image.tracer_owns_api() {
            true => self.own_track(frame.thread),
            false => self.side_track(frame.thread, "Functions"),
        };
        let slice = Slice {
            category: frame.callee.kind.name(),
            name: &frame.callee.name,
            start_ns: frame.start_ns,
            extent: end.time_ns().into(),
            numbers: &[],
            texts: &[
                ("origin", if frame.is_continued { "continued" } else { "" }),
                ("outcome", outcome),
            ],
        };
        self.writer.slice(track, &slice);
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        let slice = Slice {
            category: "range",
            name: &range.name,
            start_ns: range.start_ns,
            extent: if range.kind == RangeKind::Mark { Extent::Instant } else { end_ns.into() },
            numbers: &[("correlation_id", range.correlation_id)],
            texts: &[],
        };
        if range.kind == RangeKind::Started {
            let name = || side_name(self.image, range.thread, "ROCTx start/stop ranges");
            let pool = self.started_ranges.entry(range.thread).or_default();
            self.writer.slice_in(pool, name, &slice);
        } else {
            let track = self.side_track(range.thread, "ROCTx ranges");
            self.writer.slice(track, &slice);
        }
    }
}

fn side_name(image: &Image, thread: u32, contents: &str) -> String {
    format!("{contents} of {} {thread}", image.catalog.thread_name(thread).unwrap_or("thread"))
}
