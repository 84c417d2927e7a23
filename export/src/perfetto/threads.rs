//! The CPU side of an image: calls on each thread's track, and ROCTx ranges on tracks beneath it.

use std::collections::BTreeMap;

use roctap_analysis::{Call, Catalog, Outcome, Range, RangeKind, Visitor};

use super::device::DeviceWork;
use super::lanes::Lanes;
use super::processes::ProcessTracks;
use super::writer::{Details, Key, Label, Phase, Track, Writer};

pub struct Threads<'a, 'w> {
    writer: &'a mut Writer<'w>,
    process: &'a mut ProcessTracks,
    catalog: &'a Catalog,
    work: &'a DeviceWork,
    /// Events come in long runs from one thread.
    current: Option<(u32, Track)>,
    nested_ranges: BTreeMap<u32, Track>,
    started_ranges: BTreeMap<u32, Lanes>,
    /// By operation index.
    call_labels: Vec<Label>,
    range_label: Label,
    correlation_key: Key,
    message_key: Key,
    outcome_key: Key,
}

impl<'a, 'w> Threads<'a, 'w> {
    pub fn new(
        writer: &'a mut Writer<'w>,
        process: &'a mut ProcessTracks,
        catalog: &'a Catalog,
        work: &'a DeviceWork,
    ) -> Self {
        let operations = catalog.operations().iter();
        Self {
            call_labels: operations.map(|op| writer.label(&op.domain, &op.name)).collect(),
            range_label: writer.label("range", "range"),
            correlation_key: writer.key("correlation_id"),
            message_key: writer.key("message"),
            outcome_key: writer.key("outcome"),
            current: None,
            nested_ranges: BTreeMap::new(),
            started_ranges: BTreeMap::new(),
            writer,
            process,
            catalog,
            work,
        }
    }

    fn thread_track(&mut self, thread: u32) -> Track {
        if let Some((_, track)) = self.current.filter(|&(current, _)| current == thread) {
            return track;
        }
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
            self.work.flows_from(call.correlation_id).for_each(|id| details.flow(id));
        });
    }

    fn call_ended(&mut self, call: &Call, outcome: Outcome, message: &[u8]) {
        // An abandoned call must end, or it would take its caller's end for its own.
        let (Outcome::Returned(end_ns) | Outcome::Abandoned(end_ns)) = outcome else { return };
        let track = self.thread_track(call.thread);
        self.writer.event(track, Phase::End, end_ns, |details| {
            if !message.is_empty() {
                details.text(self.message_key, &String::from_utf8_lossy(message));
            }
            if let Outcome::Abandoned(_) = outcome {
                details.text(self.outcome_key, "never returned");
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
