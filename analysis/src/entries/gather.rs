//! Turns an image's events into entries that have no id, parent or depth yet.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Entry;
use crate::{
    Call, Catalog, Copy, Dispatch, Frame, FrameEnd, Image, Kind, Launch, Outcome, Range, RangeKind,
    Unreadable, Visitor, copy_name,
};

/// Until they are arranged, an entry's `id` is the order in which it ended.
pub(super) struct Gathered {
    pub entries: Vec<Entry>,
    /// The ids of the ranges that need not nest.
    pub started_ranges: HashSet<usize>,
}

struct Gatherer<'a> {
    gathered: Gathered,
    catalog: &'a Catalog,
    pid: u32,
    names: HashSet<Arc<str>>,
    /// By kernel id, as hashing a long name for each launch would be slow.
    kernel_names: HashMap<u64, Arc<str>>,
}

pub(super) fn read(image: &Image) -> Result<Gathered, Unreadable> {
    let mut gatherer = Gatherer {
        gathered: Gathered { entries: Vec::new(), started_ranges: HashSet::new() },
        catalog: &image.catalog,
        pid: image.process.pid,
        names: HashSet::new(),
        kernel_names: HashMap::new(),
    };
    image.visit(&mut gatherer)?;
    Ok(gatherer.gathered)
}

impl Gatherer<'_> {
    fn name(&mut self, name: &str) -> Arc<str> {
        self.names.get(name).cloned().unwrap_or_else(|| {
            let name = Arc::<str>::from(name);
            self.names.insert(name.clone());
            name
        })
    }

    fn add(
        &mut self,
        kind: Kind,
        name: Arc<str>,
        (thread, correlation_id): (u32, u64),
        (begin_ns, end_ns): (u64, Option<u64>),
    ) -> &mut Entry {
        let entries = &mut self.gathered.entries;
        entries.push_mut(Entry {
            id: entries.len(),
            kind,
            name,
            pid: self.pid,
            thread,
            gpu: None,
            queue: None,
            depth: 0,
            parent: None,
            correlation_id,
            begin_ns,
            end_ns: end_ns.unwrap_or(begin_ns),
            is_finished: end_ns.is_some(),
        })
    }

    fn add_kernel(&mut self, launch: &Launch, end_ns: Option<u64>) {
        let (symbol, gpu) =
            (self.catalog.kernel(launch.kernel_id), self.catalog.gpu(launch.agent_id));
        let kind = if symbol.is_copy() { Kind::Copy } else { Kind::Kernel };
        let name = self.kernel_names.entry(launch.kernel_id);
        let name = name.or_insert_with(|| symbol.name().into()).clone();
        let cause = (launch.thread, launch.correlation_id);
        let entry = self.add(kind, name, cause, (launch.time_ns, end_ns));
        (entry.gpu, entry.queue) = (gpu, Some(launch.queue_id));
    }
}

impl Visitor for Gatherer<'_> {
    fn call_ended(&mut self, call: &Call, outcome: Outcome, _: &[u8]) {
        if call.operation.bounds_a_range() {
            return;
        }
        let end_ns = outcome.time_ns();
        let name = self.name(&call.operation.name);
        self.add(Kind::Api, name, (call.thread, call.correlation_id), (call.start_ns, end_ns));
    }

    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {
        let name = self.name(&frame.callee.name);
        self.add(frame.callee.kind, name, (frame.thread, 0), (frame.start_ns, end.time_ns()));
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        let (name, cause) = (self.name(&range.name), (range.thread, range.correlation_id));
        let id = self.add(Kind::Range, name, cause, (range.start_ns, end_ns)).id;
        if range.kind == RangeKind::Started {
            self.gathered.started_ranges.insert(id);
        }
    }

    fn kernel(&mut self, dispatch: &Dispatch) {
        self.add_kernel(&dispatch.launch, Some(dispatch.end_ns));
    }

    fn open_kernel(&mut self, launch: &Launch) {
        self.add_kernel(launch, None);
    }

    fn copy(&mut self, copy: &Copy) {
        let gpu = self.catalog.gpu_of(copy);
        let (name, cause) =
            (self.name(copy_name(copy.direction)), (copy.thread, copy.correlation_id));
        self.add(Kind::Copy, name, cause, (copy.start_ns, Some(copy.end_ns))).gpu = gpu;
    }
}
