//! Builds ROCTx ranges from the calls that open and close them.

use std::collections::BTreeMap;

use roctap_recording::stated::{Edge, RangeEdge};

use crate::calls::OpenCall;
use crate::operation::Marker;
use crate::trees::Tracer;
use crate::{Range, RangeKind, Visitor};

/// The ranges of one image that are still waiting for their other end.
pub(crate) struct Ranges<'a> {
    /// Whose patterns choose the ranges, if they are its own.
    tracer: Option<&'a Tracer>,
    /// By thread id, since a thread may have several streams.
    pushed: BTreeMap<u32, Vec<Range>>,
    started: BTreeMap<u64, Range>,
    /// When each range stopped whose start is in a stream not read yet, or nowhere.
    stopped_ns: BTreeMap<u64, u64>,
}

impl<'a> Ranges<'a> {
    pub fn new(tracer: Option<&'a Tracer>) -> Self {
        let (pushed, started, stopped_ns) = Default::default();
        Self { tracer: tracer.filter(|tracer| tracer.owns_api), pushed, started, stopped_ns }
    }

    /// Takes a ROCTx call that has returned.
    #[inline(never)]
    pub fn apply(
        &mut self,
        frame: &OpenCall,
        message: &[u8],
        returned_ns: u64,
        visitor: &mut impl Visitor,
    ) {
        let OpenCall { call, range_id, .. } = *frame;
        let open = |kind, start_ns| Range {
            kind,
            name: String::from_utf8_lossy(message).into(),
            thread: call.thread,
            correlation_id: call.correlation_id,
            start_ns,
        };
        let is_left_out =
            || self.tracer.is_some_and(|tracer| !tracer.keeps(&String::from_utf8_lossy(message)));
        match (call.operation.marker, range_id) {
            (Some(Marker::Mark | Marker::Start), _) if is_left_out() => {}
            (Some(Marker::Mark), _) => {
                close(&open(RangeKind::Mark, call.start_ns), call.start_ns, visitor);
            }
            (Some(Marker::Push), _) => self.push(open(RangeKind::Pushed, returned_ns), visitor),
            (Some(Marker::Pop), _) => self.pop(call.thread, call.start_ns, visitor),
            (Some(Marker::Start), Some(id)) => {
                self.start(id, open(RangeKind::Started, returned_ns), visitor);
            }
            (Some(Marker::Start), None) => {
                visitor.range(&open(RangeKind::Started, returned_ns), None);
            }
            (Some(Marker::Stop), Some(id)) => self.stop(id, call.start_ns, visitor),
            _ => {}
        }
    }

    /// The thread's innermost pushed range.
    pub fn innermost(&self, thread: u32) -> Option<&Range> {
        self.pushed.get(&thread)?.last()
    }

    /// Takes what an importer wrote in place of such a call.
    pub fn apply_stated(
        &mut self,
        thread: u32,
        edge: RangeEdge,
        name: &[u8],
        visitor: &mut impl Visitor,
    ) {
        let RangeEdge { edge, time_ns, correlation_id, id } = edge;
        let name = || String::from_utf8_lossy(name).into();
        let open = |kind| Range { kind, name: name(), thread, correlation_id, start_ns: time_ns };
        match edge {
            Edge::Push => self.push(open(RangeKind::Pushed), visitor),
            Edge::Pop => self.pop(thread, time_ns, visitor),
            Edge::Start => self.start(id, open(RangeKind::Started), visitor),
            Edge::Stop => self.stop(id, time_ns, visitor),
            Edge::Mark => close(&open(RangeKind::Mark), time_ns, visitor),
        }
    }

    /// Reports the ranges that were never closed. Another thread's stop before `whole_since_ns` may have
    /// been dropped, so nothing is known of a range that was started earlier.
    pub fn finish(self, whole_since_ns: u64, visitor: &mut impl Visitor) {
        let pushed = self.pushed.values().flat_map(|stack| stack.iter().rev());
        let started = self.started.values().filter(|range| range.start_ns >= whole_since_ns);
        for range in pushed.chain(started) {
            visitor.range(range, None);
        }
    }

    fn push(&mut self, range: Range, visitor: &mut impl Visitor) {
        visitor.range_pushed(&range);
        self.pushed.entry(range.thread).or_default().push(range);
    }

    fn pop(&mut self, thread: u32, end_ns: u64, visitor: &mut impl Visitor) {
        if let Some(range) = self.pushed.get_mut(&thread).and_then(Vec::pop) {
            close(&range, end_ns, visitor);
        }
    }

    /// A stop from before the start was given an id that meant nothing yet, and closes nothing.
    fn start(&mut self, id: u64, range: Range, visitor: &mut impl Visitor) {
        if let Some(end_ns) = self.stopped_ns.remove(&id).filter(|&ns| ns >= range.start_ns) {
            close(&range, end_ns, visitor);
        } else if let Some(displaced) = self.started.insert(id, range) {
            visitor.range(&displaced, None);
        }
    }

    fn stop(&mut self, id: u64, end_ns: u64, visitor: &mut impl Visitor) {
        match self.started.get(&id) {
            Some(range) if range.start_ns <= end_ns => {
                close(range, end_ns, visitor);
                self.started.remove(&id);
            }
            Some(_) => {}
            None => {
                self.stopped_ns.entry(id).or_insert(end_ns);
            }
        }
    }
}

fn close(range: &Range, end_ns: u64, visitor: &mut impl Visitor) {
    visitor.range(range, Some(end_ns.max(range.start_ns)));
}
