//! The rows of an image's calls, kernels, copies, ranges and frames.

use roctap_analysis::job::Exchange;
use roctap_analysis::{
    Call, Copy, Dispatch, Frame, FrameEnd, Image, Kind, Launch, Outcome, Range, RangeKind, Visitor,
    copy_name,
};

use super::cell::{Cell, id, row};
use super::origin::Origin;
use super::part::Part;
use super::remainder::Written;
use super::schema::Name;

pub struct Rows<'a> {
    part: &'a mut Part,
    origin: &'a Origin,
    image: &'a Image,
    /// Only where the report may count more than there are rows.
    written: Option<&'a mut Written>,
    open_calls: u32,
}

/// The columns that these tables share.
struct Event<'a> {
    thread: u32,
    name: &'a str,
    start_ns: u64,
    end_ns: Option<u64>,
    correlation_id: Option<u64>,
}

impl<'a> Rows<'a> {
    pub fn new(
        part: &'a mut Part,
        origin: &'a Origin,
        image: &'a Image,
        written: Option<&'a mut Written>,
    ) -> Self {
        Self { part, origin, image, written, open_calls: 0 }
    }

    fn add(&mut self, table: Name, event: Event, rest: &[Cell]) {
        let Event { thread, name, start_ns, end_ns, correlation_id } = event;
        let duration_ns = end_ns.map(|end_ns| end_ns - start_ns);
        let (count, start_ns) = (u32::from(end_ns.is_some()), self.origin.unix_ns(start_ns));
        let cause = correlation_id.map(id);
        let shared = row![self.origin.id, thread, name, count, start_ns, duration_ns, cause];
        self.part.add(table, &[shared, rest]);
        if let (Some(written), Some(duration_ns)) = (&mut self.written, duration_ns) {
            written.add(table, name, duration_ns, rest);
        }
    }

    fn dispatch(&mut self, launch: &Launch, finished: Option<&Dispatch>) {
        let (symbol, gpu) =
            (self.image.catalog.kernel(launch.kernel_id), self.gpu(launch.agent_id));
        let event = Event {
            thread: launch.thread,
            name: symbol.name(),
            start_ns: launch.time_ns,
            end_ns: finished.map(|it| it.end_ns),
            correlation_id: Some(launch.correlation_id),
        };
        if symbol.is_copy() {
            return self.add(Name::Copies, event, row![Cell::Null, Cell::Null, gpu]);
        }
        let (queue, dispatch) = (id(launch.queue_id), id(launch.dispatch_id));
        let Some(&Dispatch { grid: [x, y, z], workgroup, lds_bytes, scratch_bytes, .. }) = finished
        else {
            return self.add(Name::Kernels, event, row![gpu, queue, dispatch]);
        };
        let [a, b, c] = workgroup;
        let rest = row![gpu, queue, dispatch, x, y, z, a, b, c, lds_bytes, scratch_bytes];
        self.add(Name::Kernels, event, rest);
    }

    fn gpu(&self, agent_id: u64) -> Option<u32> {
        self.image.catalog.gpu(agent_id)
    }
}

impl Visitor for Rows<'_> {
    fn call_entered(&mut self, _: &Call) {
        self.open_calls += 1;
    }

    fn call_ended(&mut self, call: &Call, outcome: Outcome, _message: &[u8]) {
        let Call { operation, thread, correlation_id, start_ns } = *call;
        let end_ns = if let Outcome::Returned(end_ns) = outcome { Some(end_ns) } else { None };
        let (name, correlation_id) = (&*operation.name, Some(correlation_id));
        self.open_calls -= 1;
        let event = Event { thread, name, start_ns, end_ns, correlation_id };
        self.add(Name::Calls, event, row![&*operation.domain, self.open_calls]);
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        let Range { kind, ref name, thread, correlation_id, start_ns } = *range;
        let kind = match kind {
            RangeKind::Pushed => "pushed",
            RangeKind::Started => "started",
            RangeKind::Mark => "mark",
        };
        let event = Event { thread, name, start_ns, end_ns, correlation_id: Some(correlation_id) };
        self.add(Name::Ranges, event, row![kind]);
    }

    /// A call that was suspended has one row, at the end of its last frame. One from before a
    /// `fork` is its parent's.
    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {
        let (Frame { callee, thread, .. }, Some(start_ns)) = (*frame, frame.call_start_ns) else {
            return;
        };
        let end_ns = match end {
            FrameEnd::Suspended(_) => return,
            FrameEnd::Ended(end_ns) => Some(end_ns),
            FrameEnd::Lost(_) | FrameEnd::Unfinished => None,
        };
        let event = Event { thread, name: &callee.name, start_ns, end_ns, correlation_id: None };
        match callee.kind {
            Kind::Range => self.add(Name::Ranges, event, row!["pushed"]),
            kind => self.add(Name::Frames, event, row![kind.name()]),
        }
    }

    fn kernel(&mut self, dispatch: &Dispatch) {
        self.dispatch(&dispatch.launch, Some(dispatch));
    }

    fn open_kernel(&mut self, launch: &Launch) {
        self.dispatch(launch, None);
    }

    fn copy(&mut self, copy: &Copy) {
        let Copy { thread, correlation_id, start_ns, end_ns, bytes, .. } = *copy;
        let (name, correlation_id) = (copy_name(copy.direction), Some(correlation_id));
        let event = Event { thread, name, start_ns, end_ns: Some(end_ns), correlation_id };
        let [from, to] = [copy.source_agent_id, copy.destination_agent_id].map(|id| self.gpu(id));
        self.add(Name::Copies, event, row![bytes, from, to]);
    }

    fn exchange(&mut self, thread: u32, exchange: &Exchange) {
        let membership = &self.image.catalog.membership;
        super::exchanges::write(self.part, self.origin, membership, thread, exchange);
    }
}
