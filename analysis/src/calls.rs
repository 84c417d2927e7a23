//! Pairs the entries and exits of one stream.

use roctap_recording::{MAX_OPERATIONS, Record};

use crate::ranges::Ranges;
use crate::{Call, Catalog, Operation, Outcome, Visitor};

/// Far deeper than runtimes nest. It bounds the memory that a damaged stream can claim.
const MAX_DEPTH: usize = 4096;

/// A call that has not ended yet.
pub(crate) struct OpenCall<'a> {
    pub call: Call<'a>,
    pub range_id: Option<u64>,
    /// Where its message begins among those of the stack.
    message_at: usize,
    depth: u32,
}

/// The open calls of one stream, outermost first.
pub(crate) struct CallStack<'a> {
    thread: u32,
    operations: Vec<&'a Operation>,
    frames: Vec<OpenCall<'a>>,
    /// Theirs, end to end, so that a call allocates and frees nothing.
    messages: Vec<u8>,
}

impl<'a> CallStack<'a> {
    pub fn new(thread: u32, catalog: &'a Catalog) -> Self {
        let unknown = &catalog.operations()[0];
        let operations = vec![unknown; MAX_OPERATIONS];
        Self { thread, operations, frames: Vec::new(), messages: Vec::new() }
    }

    /// Takes a record if it names an operation, or says more of the innermost call.
    pub fn describe(&mut self, record: Record, catalog: &'a Catalog) {
        match (record, self.frames.last_mut()) {
            (Record::Operation { id, name }, _) => {
                if let Some(slot) = self.operations.get_mut(usize::from(id)) {
                    *slot = catalog.operation_named(name);
                }
            }
            (Record::Message(text), Some(frame)) => {
                self.messages.truncate(frame.message_at);
                self.messages.extend(text);
            }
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
        self.frames.push(OpenCall { call, range_id: None, message_at: self.messages.len(), depth });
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
        let message = self.messages.get(frame.message_at..).unwrap_or_default();
        visitor.call_ended(&frame.call, Outcome::Returned(end_ns), message);
        if frame.call.operation.marker.is_some() {
            ranges.apply(frame, message, end_ns, visitor);
        }
        self.messages.truncate(frame.message_at);
        self.frames.pop();
    }

    pub fn outermost(&self) -> Option<&'a Operation> {
        self.frames.first().map(|it| it.call.operation)
    }

    pub fn finish(mut self, visitor: &mut impl Visitor) {
        while !self.frames.is_empty() {
            self.leave(|_| Outcome::Unfinished, visitor);
        }
    }

    #[cold]
    fn abandon(&mut self, time_ns: u64, visitor: &mut impl Visitor) {
        self.leave(|call| Outcome::Abandoned(time_ns.max(call.start_ns)), visitor);
    }

    /// Ends the innermost call, which has not returned.
    fn leave(&mut self, outcome: impl Fn(&Call) -> Outcome, visitor: &mut impl Visitor) {
        if let Some(OpenCall { call, message_at, .. }) = self.frames.pop() {
            visitor.call_ended(&call, outcome(&call), &self.messages[message_at..]);
            self.messages.truncate(message_at);
        }
    }
}
