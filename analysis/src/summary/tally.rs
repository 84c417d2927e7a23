//! Summarizes one image.
//!
//! Each row has one source. If the function tracer owns an image's API, its calls and ranges come
//! from the call trees, which also count the throttled ones, and with no timeline so do its kernels
//! and copies. Everything else comes from the image's events.

use std::collections::HashMap;

use super::merge::list;
use super::{Open, ProcessSummary, Summary};
use crate::both::Both;
use crate::by_id::ById;
use crate::findings::Examiner;
use crate::statistics::grow;
use crate::trees::{CallTree, Measured, Node};
use crate::{
    Call, Catalog, Copy, Dispatch, Image, Kind, Launch, Outcome, Range, Statistics, Unreadable,
    Visitor, copy_name, job, kernel,
};

impl Summary {
    /// The totals of one image, but for `functions` and `job`.
    pub fn of_image(image: Image) -> Result<Self, Unreadable> {
        Self::of_image_with(image, |image, tally| image.visit_work(tally))
            .map(|(summary, ())| summary)
    }

    /// The same, and from the same visit what it adds to its job.
    pub(super) fn of_member(image: Image) -> Result<(Self, job::Part), Unreadable> {
        Self::of_image_with(image, |image, tally| job::Tally::beside(image, tally))
    }

    /// The same, with its diagnosis.
    pub(super) fn of_examined_member(image: Image) -> Result<(Self, job::Part), Unreadable> {
        let (mut summary, (part, examined)) = Self::of_image_with(image, |image, tally| {
            let mut examiner = Examiner::new(image)?;
            let part = job::Tally::beside(image, &mut Both(tally, &mut examiner))?;
            Ok((part, examiner.finish()))
        })?;
        summary.processes[0].diagnosis = examined.complete(&summary);
        Ok((summary, part))
    }

    fn of_image_with<T>(
        image: Image,
        visit: impl FnOnce(&Image, &mut Tally) -> Result<T, Unreadable>,
    ) -> Result<(Self, T), Unreadable> {
        let mut summary = Self::default();
        let (catalog, tracer) = (&image.catalog, image.tracer.as_ref());
        let is_summary_only = tracer.is_some_and(|tracer| tracer.is_summary_only);
        let mut tally = Tally {
            entry: ProcessSummary {
                process: image.process.clone(),
                complete: image.complete,
                ending: image.ending,
                lost_events: image.lost_events,
                refusal: image.refusal,
                damaged_chunks: image.damaged_chunks,
                damage: image.damage(),
                coverage: image.coverage,
                end_ns: image.end_ns,
                has_events: image.has_events(),
                has_links: image.has_links,
                has_launch_stacks: catalog.has_launch_stacks,
                has_tracer: tracer.is_some(),
                has_left_out: tracer.is_some_and(|tracer| tracer.has_left_out),
                is_summary_only,
                label: tracer.and_then(|tracer| tracer.label.clone()),
                gpus: catalog.gpus(),
                ..ProcessSummary::default()
            },
            by_operation: vec![Statistics::default(); catalog.operations().len()],
            by_kernel_id: ById::new(),
            trees_have_calls: image.tracer_owns_api(),
            trees_have_device_work: image.tracer_owns_api() && is_summary_only,
            unfinished_calls: HashMap::new(),
            catalog,
            summary: &mut summary,
        };
        let more = visit(&image, &mut tally)?;
        tally.entry.sampler = image.sampler;
        tally.finish(image.trees);
        Ok((summary, more))
    }

    fn add_device_work(
        &mut self,
        entry: &mut ProcessSummary,
        is_copy: bool,
        name: &str,
        row: &Statistics,
    ) {
        let (table, count) = if is_copy {
            (&mut self.copies, &mut entry.copies)
        } else {
            (&mut self.kernels, &mut entry.kernels)
        };
        table.merge(name.into(), row);
        grow(count, row.calls);
    }

    fn add_copied_bytes(&mut self, name: &str, bytes: u64) {
        grow(self.copied_bytes.entry(name.into()).or_default(), bytes);
    }
}

/// Counts one image. Frequent events are counted by id, and given their names at the end.
struct Tally<'a> {
    summary: &'a mut Summary,
    catalog: &'a Catalog,
    entry: ProcessSummary,
    by_operation: Vec<Statistics>,
    by_kernel_id: ById<kernel::Tally>,
    trees_have_calls: bool,
    trees_have_device_work: bool,
    /// The correlation ids that the trees lack, by thread and function.
    unfinished_calls: HashMap<(u32, String), u64>,
}

impl Tally<'_> {
    fn finish(mut self, trees: Vec<CallTree>) {
        for tree in &trees {
            tree.nodes.iter().for_each(|node| self.node(tree.thread, node));
        }
        let Self { summary, catalog, mut entry, by_operation, by_kernel_id, .. } = self;
        entry.trees = trees;
        for (operation, row) in catalog.operations().iter().zip(&by_operation) {
            summary.api.merge((operation.domain.clone(), operation.name.clone()), row);
            grow(&mut entry.calls, row.calls);
        }
        for (id, launches) in by_kernel_id.into_entries() {
            let kernel = catalog.kernel(id);
            summary.add_device_work(&mut entry, kernel.is_copy(), kernel.name(), &launches.all);
            if !kernel.is_copy() {
                let detail = summary.kernel_details.entry(kernel.name().into()).or_default();
                detail.merge(launches.finish(id, catalog));
            }
            if let Some(bytes @ 1..) = kernel.copied_bytes {
                summary.add_copied_bytes(kernel.name(), bytes);
            }
        }
        summary.processes.push(entry);
    }

    fn node(&mut self, thread: u32, Node { callee, totals, is_detached, .. }: &Node) {
        let (summary, entry, row) = (&mut *self.summary, &mut self.entry, totals.finished());
        let (pid, name, start_ns) = (entry.process.pid, &callee.name, totals.open_since_ns);
        let rank = entry.process.rank;
        let open = |domain, correlation_id| {
            let open =
                Open { pid, rank, thread, domain, name: name.clone(), correlation_id, start_ns };
            std::iter::repeat_n(open, totals.open_calls.try_into().unwrap_or(usize::MAX))
        };
        match callee.kind {
            Kind::Function | Kind::Region => {
                grow(&mut entry.function_calls, totals.calls);
                grow(&mut entry.throttled_calls, totals.skipped_calls());
            }
            Kind::Api if self.trees_have_calls => {
                summary.api.merge((callee.domain.clone(), name.clone()), &row);
                grow(&mut entry.calls, row.calls);
                grow(&mut entry.open_calls, totals.open_calls);
                let id = self.unfinished_calls.get(&(thread, name.clone())).copied();
                list(&mut summary.open_calls, open(Some(callee.domain.clone()), id.unwrap_or(0)));
            }
            Kind::Range if self.trees_have_calls => {
                summary.ranges.merge(name.clone(), &row);
                if !is_detached {
                    grow(&mut entry.function_calls, totals.calls);
                    grow(&mut entry.open_ranges, totals.open_calls);
                    list(&mut summary.open_ranges, open(None, 0));
                }
            }
            Kind::Kernel | Kind::Copy if self.trees_have_device_work => {
                summary.add_device_work(entry, callee.kind == Kind::Copy, name, &row);
                if let Some(bytes) = totals.measured(Measured::COPIED_BYTES) {
                    summary.add_copied_bytes(name, bytes.total);
                }
            }
            _ => {}
        }
    }

    fn open(&self, name: &str, thread: u32, correlation_id: u64, start_ns: u64) -> Open {
        let (pid, rank) = (self.entry.process.pid, self.entry.process.rank);
        Open { pid, rank, thread, domain: None, name: name.into(), correlation_id, start_ns }
    }

    #[cold]
    fn open_call(&mut self, call: &Call) {
        self.entry.open_calls += 1;
        let open = self.open(&call.operation.name, call.thread, call.correlation_id, call.start_ns);
        let domain = Some(call.operation.domain.clone());
        list(&mut self.summary.open_calls, [Open { domain, ..open }]);
    }
}

impl Visitor for Tally<'_> {
    #[inline]
    fn call_ended(&mut self, call: &Call, outcome: Outcome, _message: &[u8]) {
        match outcome {
            Outcome::Unfinished if self.trees_have_calls => {
                let key = (call.thread, call.operation.name.clone());
                self.unfinished_calls.insert(key, call.correlation_id);
            }
            _ if self.trees_have_calls => {}
            Outcome::Returned(end_ns) => {
                self.by_operation[call.operation.index].add(end_ns - call.start_ns);
            }
            Outcome::Abandoned(_) | Outcome::Unfinished => self.open_call(call),
        }
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        if let Some(end_ns) = end_ns {
            if !self.trees_have_calls {
                self.summary.ranges.add(&range.name, end_ns - range.start_ns);
            }
            return;
        }
        self.entry.open_ranges += 1;
        let open = self.open(&range.name, range.thread, range.correlation_id, range.start_ns);
        list(&mut self.summary.open_ranges, [open]);
    }

    #[inline(always)]
    fn kernel(&mut self, dispatch: &Dispatch) {
        if !self.trees_have_device_work {
            self.by_kernel_id.get_or(dispatch.launch.kernel_id, Default::default).add(dispatch);
        }
    }

    fn open_kernel(&mut self, launch: &Launch) {
        self.entry.open_kernels += 1;
        let name = self.catalog.kernel(launch.kernel_id).name();
        let open = self.open(name, launch.thread, launch.correlation_id, launch.time_ns);
        list(&mut self.summary.open_kernels, [open]);
    }

    fn copy(&mut self, copy: &Copy) {
        if self.trees_have_device_work {
            return;
        }
        let name = copy_name(copy.direction);
        self.entry.copies += 1;
        self.summary.copies.add(name, copy.end_ns - copy.start_ns);
        self.summary.add_copied_bytes(name, copy.bytes);
    }
}
