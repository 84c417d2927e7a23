//! Pairs the entries and exits of one stream.

use roctap_recording::{MAX_OPERATIONS, Record};

use crate::ranges::Ranges;
use crate::{Call, Catalog, Operation, Outcome, Visitor};

/// Far deeper than runtimes nest. It bounds the memory that a damaged stream can claim.
const MAX_DEPTH: usize = 4096;

/// A call that has not ended yet.
pub(crate) struct OpenCall<'a> {
    pub call: Call<'a>,
    pub message: Vec<u8>,
    pub range_id: Option<u64>,
    depth: u32,
}

/// The open calls of one stream, outermost first.
pub(crate) struct CallStack<'a> {
    thread: u32,
    operations: Vec<&'a Operation>,
    frames: Vec<OpenCall<'a>>,
}

impl<'a> CallStack<'a> {
    pub fn new(thread: u32, catalog: &'a Catalog) -> Self {
        let unknown = &catalog.operations()[0];
        Self { thread, operations: vec![unknown; MAX_OPERATIONS], frames: Vec::new() }
    }

    /// Takes a record if it names an operation, or says more of the innermost call.
    pub fn describe(&mut self, record: Record, catalog: &'a Catalog) {
        match (record, self.frames.last_mut()) {
            (Record::Operation { id, name }, _) => {
                if let Some(slot) = self.operations.get_mut(usize::from(id)) {
                    *slot = catalog.operation_named(name);
                }
            }
            (Record::Message(text), Some(frame)) => frame.message = text.into(),
            (Record::RangeId(id), Some(frame)) => frame.range_id = Some(id),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn enter(
        &mut self,
        id: u16,
        correlation_id: u64,
        depth: u32,
        start_ns: u64,
        visitor: &mut impl Visitor,
    ) {
        while self.frames.last().is_some_and(|top| top.depth >= depth)
            || self.frames.len() == MAX_DEPTH
        {
            self.abandon(start_ns, visitor);
        }
        let operation = self.operations[usize::from(id) % MAX_OPERATIONS];
        let call = Call { operation, thread: self.thread, correlation_id, start_ns };
        visitor.call_entered(&call);
        self.frames.push(OpenCall { call, message: Vec::new(), range_id: None, depth });
    }

    /// An exit with no entry at its depth is ignored.
    #[inline(always)]
    pub fn exit(
        &mut self,
        depth: u32,
        time_ns: u64,
        ranges: &mut Ranges,
        visitor: &mut impl Visitor,
    ) {
        while self.frames.last().is_some_and(|top| top.depth > depth) {
            self.abandon(time_ns, visitor);
        }
        let Some(frame) = self.frames.last().filter(|top| top.depth == depth) else { return };
        let end_ns = time_ns.max(frame.call.start_ns);
        visitor.call_ended(&frame.call, Outcome::Returned(end_ns), &frame.message);
        if frame.call.operation.marker.is_some() {
            ranges.apply(frame, end_ns, visitor);
        }
        self.frames.pop();
    }

    pub fn outermost(&self) -> Option<&'a Operation> {
        self.frames.first().map(|it| it.call.operation)
    }

    pub fn finish(self, visitor: &mut impl Visitor) {
        for frame in self.frames.iter().rev() {
            visitor.call_ended(&frame.call, Outcome::Unfinished, &frame.message);
        }
    }

    #[cold]
    fn abandon(&mut self, time_ns: u64, visitor: &mut impl Visitor) {
        if let Some(OpenCall { call, message, .. }) = self.frames.pop() {
            visitor.call_ended(&call, Outcome::Abandoned(time_ns.max(call.start_ns)), &message);
        }
    }
}
