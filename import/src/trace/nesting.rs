//! Puts a thread's calls and ranges in the order in which it would have recorded them.
//!
//! Calls nest in calls and pushed ranges in pushed ranges. Neither has to nest in the other.

use std::cmp::Reverse;

use foldhash::HashMap;
use roctap_recording::offline::Stream;
use roctap_recording::stated::{Edge, RangeEdge};
use roctap_recording::{MAX_OPERATIONS, Record};

use super::{Name, Names, Span};

/// The end of what never ended.
const NEVER: u64 = u64::MAX;

/// Of two with the same times, the earlier shape is outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shape {
    Pushed,
    Mark,
    Call,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Item {
    pub begin_ns: u64,
    pub end_ns: u64,
    correlation_id: u64,
    pub name: Name,
    pub shape: Shape,
}

impl Item {
    pub fn new(shape: Shape, name: Name, Span { correlation_id, begin_ns, end_ns }: Span) -> Self {
        let end_ns = end_ns.map_or(NEVER, |end_ns| end_ns.max(begin_ns));
        Self { begin_ns, end_ns, correlation_id, name, shape }
    }
}

/// What goes on from one thread of a process to the next.
#[derive(Default)]
pub(super) struct Tally {
    pub mended_calls: u64,
    started_ranges: u64,
}

pub(super) fn write(mut items: Vec<Item>, names: &Names, stream: &mut Stream, tally: &mut Tally) {
    // With a coarse clock, what takes no time has the begin of what follows it.
    items.sort_by_key(|it| (it.begin_ns, it.end_ns > it.begin_ns, Reverse(it.end_ns), it.shape));
    let (calls, ranges, operations) = Default::default();
    let mut sweep = Sweep { names, stream, tally, calls, ranges, operations };
    for item in items {
        sweep.close_until(item.begin_ns);
        match item.shape {
            Shape::Call => sweep.enter(item),
            Shape::Mark => sweep.edge(Edge::Mark, &item, 0),
            Shape::Pushed if sweep.ranges.last().is_none_or(|&end_ns| item.end_ns <= end_ns) => {
                sweep.edge(Edge::Push, &item, 0);
                sweep.ranges.push(item.end_ns);
            }
            Shape::Pushed => sweep.start_and_stop(&item),
        }
    }
    sweep.close_until(NEVER);
}

struct Sweep<'a> {
    names: &'a Names,
    stream: &'a mut Stream,
    tally: &'a mut Tally,
    /// When each open call ends, and whether it returns then or is abandoned.
    calls: Vec<(u64, bool)>,
    /// When each open pushed range ends.
    ranges: Vec<u64>,
    operations: HashMap<Name, u16>,
}

impl Sweep<'_> {
    fn close_until(&mut self, time_ns: u64) {
        loop {
            let call_ns = self.calls.last().map_or(NEVER, |&(end_ns, _)| end_ns);
            let range_ns = self.ranges.last().copied().unwrap_or(NEVER);
            if call_ns.min(range_ns) > time_ns.min(NEVER - 1) {
                return;
            } else if call_ns <= range_ns {
                self.exit(call_ns);
            } else {
                self.ranges.pop();
                self.close(Edge::Pop, range_ns, 0);
            }
        }
    }

    fn exit(&mut self, time_ns: u64) {
        if let Some((_, true)) = self.calls.pop() {
            self.stream.exit(self.calls.len() as u32 + 1, time_ns);
        }
    }

    fn enter(&mut self, mut call: Item) {
        let returns = call.end_ns != NEVER;
        while let Some(&(outer_ns, _)) = self.calls.last().filter(|(it, _)| *it < call.end_ns) {
            self.tally.mended_calls += u64::from(returns);
            if !returns || call.end_ns - outer_ns <= outer_ns - call.begin_ns {
                call.end_ns = outer_ns;
            } else {
                self.exit(call.begin_ns);
            }
        }
        let operation = self.operation(call.name);
        self.calls.push((call.end_ns, returns));
        self.stream.enter(operation, call.correlation_id, self.calls.len() as u32, call.begin_ns);
    }

    /// A stream may give an id to another function, so it starts afresh when they run out.
    fn operation(&mut self, name: Name) -> u16 {
        if let Some(&id) = self.operations.get(&name) {
            return id;
        } else if self.operations.len() == MAX_OPERATIONS {
            self.operations.clear();
        }
        let id = self.operations.len() as u16;
        self.operations.insert(name, id);
        self.stream.write(&Record::Operation { id, name: self.names.text(name) });
        id
    }

    fn start_and_stop(&mut self, range: &Item) {
        self.tally.started_ranges += 1;
        self.edge(Edge::Start, range, self.tally.started_ranges);
        if range.end_ns != NEVER {
            self.close(Edge::Stop, range.end_ns, self.tally.started_ranges);
        }
    }

    fn edge(&mut self, edge: Edge, of: &Item, id: u64) {
        let edge = RangeEdge { edge, time_ns: of.begin_ns, correlation_id: of.correlation_id, id };
        self.stream.write(&Record::RangeEdge(edge, self.names.text(of.name)));
    }

    fn close(&mut self, edge: Edge, time_ns: u64, id: u64) {
        let edge = RangeEdge { edge, time_ns, correlation_id: 0, id };
        self.stream.write(&Record::RangeEdge(edge, &[]));
    }
}
