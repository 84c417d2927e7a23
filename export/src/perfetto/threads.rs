//! The CPU side of an image: calls on each thread's track, and ROCTx ranges on tracks beneath it.
//!
//! The function tracer's frames share the thread's track with its own calls, in which they nest.
//! The API tracer's calls have times of their own, so beside those the frames get a track.

use std::collections::BTreeMap;

use roctap_analysis::job::{Exchange, Step};
use roctap_analysis::{Call, Catalog, Frame, FrameEnd, Image, Outcome, Range, RangeKind, Visitor};

use rustc_hash::FxHashMap;

use super::lanes::Lanes;
use super::processes::ProcessTracks;
use super::transfers::Transfers;
use super::writer::{Details, Key, Label, Phase, Track, Writer};
use crate::flows::Arrows;

pub struct Threads<'a, 'w> {
    writer: &'a mut Writer<'w>,
    process: &'a mut ProcessTracks,
    catalog: &'a Catalog,
    arrows: &'a mut Arrows,
    /// Events come in long runs from one thread.
    current: Option<(u32, Track)>,
    nested_ranges: BTreeMap<u32, Track>,
    started_ranges: BTreeMap<u32, Lanes>,
    /// By operation index.
    call_labels: Vec<Label>,
    /// By callee index.
    frame_labels: FxHashMap<usize, Label>,
    /// `None` if frames go on the thread's own track.
    frame_tracks: Option<BTreeMap<u32, Track>>,
    transfers: Transfers<'a>,
    /// Whether any call can have transfers.
    communicates: bool,
    /// The track, time and correlation id of a call's end, which waits for the exchanges after it.
    held_end: Option<(Track, u64, u64)>,
    range_label: Label,
    correlation_key: Key,
    message_key: Key,
    outcome_key: Key,
    origin_key: Key,
}

impl<'a, 'w> Threads<'a, 'w> {
    pub fn new(
        writer: &'a mut Writer<'w>,
        process: &'a mut ProcessTracks,
        image: &'a Image,
        arrows: &'a mut Arrows,
    ) -> Self {
        let catalog = &image.catalog;
        let operations = catalog.operations().iter();
        Self {
            call_labels: operations.map(|op| writer.label(&op.domain, &op.name)).collect(),
            range_label: writer.label("range", "range"),
            correlation_key: writer.key("correlation_id"),
            message_key: writer.key("message"),
            outcome_key: writer.key("outcome"),
            origin_key: writer.key("origin"),
            transfers: Transfers::new(writer, &catalog.membership),
            communicates: !catalog.membership.communicators.is_empty(),
            held_end: None,
            frame_labels: FxHashMap::default(),
            frame_tracks: (!image.tracer_owns_api()).then(BTreeMap::new),
            current: None,
            nested_ranges: BTreeMap::new(),
            started_ranges: BTreeMap::new(),
            writer,
            process,
            catalog,
            arrows,
        }
    }

    /// Writes what is still held.
    pub fn finish(&mut self) {
        if let Some((track, end_ns, id)) = self.held_end.take() {
            self.writer
                .event(track, Phase::End, end_ns, |details| self.transfers.describe(id, details));
        }
    }

    /// Every event asks for this first, so a held end keeps its place.
    #[inline]
    fn thread_track(&mut self, thread: u32) -> Track {
        if self.held_end.is_some() {
            self.finish();
        }
        match self.current {
            Some((current, track)) if current == thread => track,
            _ => self.turn_to(thread),
        }
    }

    #[cold]
    fn turn_to(&mut self, thread: u32) -> Track {
        let name = self.catalog.thread_name(thread).unwrap_or_default();
        let track = self.process.thread(self.writer, thread, name);
        self.current = Some((thread, track));
        track
    }

    fn nested_range_track(&mut self, thread: u32) -> Track {
        let parent = self.thread_track(thread);
        let new = || self.writer.child_track(parent, "ROCTx ranges");
        *self.nested_ranges.entry(thread).or_insert_with(new)
    }

    fn frame_track(&mut self, thread: u32) -> Track {
        let parent = self.thread_track(thread);
        let Some(tracks) = &mut self.frame_tracks else { return parent };
        *tracks.entry(thread).or_insert_with(|| self.writer.child_track(parent, "Functions"))
    }

    fn describe<'r>(&self, range: &'r Range) -> impl FnOnce(&mut Details) + use<'r> {
        let (label, key) = (self.range_label, self.correlation_key);
        move |details| {
            details.label_as(label, &range.name);
            details.number(key, range.correlation_id);
        }
    }
}

impl Visitor for Threads<'_, '_> {
    fn call_entered(&mut self, call: &Call) {
        let track = self.thread_track(call.thread);
        self.writer.event(track, Phase::Begin, call.start_ns, |details| {
            details.label(self.call_labels[call.operation.index]);
            details.number(self.correlation_key, call.correlation_id);
            self.arrows.of_call(call.correlation_id, |id| details.flow(id));
        });
    }

    fn call_ended(&mut self, call: &Call, outcome: Outcome, message: &[u8]) {
        // An abandoned call must end, or it would take its caller's end for its own.
        let (Outcome::Returned(end_ns) | Outcome::Abandoned(end_ns)) = outcome else { return };
        let track = self.thread_track(call.thread);
        if self.communicates && message.is_empty() && matches!(outcome, Outcome::Returned(_)) {
            return self.held_end = Some((track, end_ns, call.correlation_id));
        }
        self.writer.event(track, Phase::End, end_ns, |details| {
            if !message.is_empty() {
                details.text(self.message_key, &String::from_utf8_lossy(message));
            }
            if let Outcome::Abandoned(_) = outcome {
                details.text(self.outcome_key, "never returned");
            }
        });
    }

    fn exchange(&mut self, _thread: u32, exchange: &Exchange) {
        if self.held_end.is_some_and(|(.., id)| id != exchange.correlation_id)
            && !matches!(exchange.step, Step::Carry { .. })
        {
            self.finish();
        }
        self.transfers.add(exchange);
    }

    fn frame_entered(&mut self, frame: &Frame) {
        let (track, callee) = (self.frame_track(frame.thread), frame.callee);
        let new = || self.writer.label(callee.kind.name(), &callee.name);
        let label = *self.frame_labels.entry(callee.index).or_insert_with(new);
        self.writer.event(track, Phase::Begin, frame.start_ns, |details| {
            details.label(label);
            if frame.is_continued {
                details.text(self.origin_key, "continued");
            }
        });
    }

    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {
        let (end_ns, outcome) = match end {
            FrameEnd::Ended(end_ns) => (end_ns, None),
            FrameEnd::Suspended(end_ns) => (end_ns, Some("suspended")),
            FrameEnd::Lost(end_ns) => (end_ns, Some("end lost")),
            FrameEnd::Unfinished => return,
        };
        let track = self.frame_track(frame.thread);
        self.writer.event(track, Phase::End, end_ns, |details| {
            if let Some(outcome) = outcome {
                details.text(self.outcome_key, outcome);
            }
        });
    }

    fn range_pushed(&mut self, range: &Range) {
        let track = self.nested_range_track(range.thread);
        self.writer.event(track, Phase::Begin, range.start_ns, self.describe(range));
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        let details = self.describe(range);
        match (range.kind, end_ns) {
            (RangeKind::Pushed, None) => {}
            (RangeKind::Pushed, Some(end_ns)) => {
                let track = self.nested_range_track(range.thread);
                self.writer.event(track, Phase::End, end_ns, |_| {});
            }
            (RangeKind::Mark, _) => {
                let track = self.nested_range_track(range.thread);
                self.writer.event(track, Phase::Instant, range.start_ns, details);
            }
            (RangeKind::Started, _) => {
                let parent = self.thread_track(range.thread);
                let new = || Lanes::new(parent, "ROCTx start/stop ranges".into());
                let lanes = self.started_ranges.entry(range.thread).or_insert_with(new);
                lanes.slice(self.writer, range.start_ns, end_ns, details);
            }
        }
    }
}
