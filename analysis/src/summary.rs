//! Totals for a whole recording, and what was left unfinished in it.

use std::collections::BTreeMap;

use crate::{
    Call, Catalog, Copy, Dispatch, Image, Launch, Outcome, Process, Range, Recording, Statistics,
    Table, Unreadable, Visitor, copy_name,
};

/// Each list of open events keeps this many. [`ProcessSummary`] counts them all.
pub const MAX_OPEN_LISTED: usize = 100_000;

/// The totals of all processes together. Open events are in none of the tables.
#[derive(Debug, Default)]
pub struct Summary {
    /// One for each image that could be read.
    pub processes: Vec<ProcessSummary>,
    /// The files that were skipped.
    pub unreadable: Vec<Unreadable>,
    /// API calls that returned, by domain and function.
    pub api: Table<(String, String)>,
    /// Kernels by name, without those that carry out HIP's copies and memsets.
    pub kernels: Table,
    /// Copies by [`copy_name`], and HIP's copy and memset kernels by name.
    pub copies: Table,
    /// How much each row of `copies` moved. The size of a kernel's copy is not known.
    pub copied_bytes: BTreeMap<&'static str, u64>,
    /// ROCTx ranges and marks by message.
    pub ranges: Table,
    /// Calls that never returned.
    pub open_calls: Vec<Open>,
    /// Kernels that were never seen to finish.
    pub open_kernels: Vec<Open>,
    /// Ranges that were never closed.
    pub open_ranges: Vec<Open>,
}

/// The state of one image, and how much it holds. The first four fields are those of [`Image`].
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct ProcessSummary {
    pub process: Process,
    pub complete: bool,
    pub lost_events: u64,
    pub damaged_chunks: u64,
    pub has_events: bool,
    pub gpus: usize,
    pub calls: u64,
    pub kernels: u64,
    pub copies: u64,
    pub open_calls: u64,
    pub open_kernels: u64,
    pub open_ranges: u64,
}

/// A call, kernel or range with no end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Open {
    /// The process.
    pub pid: u32,
    /// The thread that made the call, or launched or opened it.
    pub thread: u32,
    /// Only a call has one.
    pub domain: Option<String>,
    /// The function, kernel or message.
    pub name: String,
    /// That of the call.
    pub correlation_id: u64,
    /// When it began or, for a kernel, was queued.
    pub start_ns: u64,
}

impl Summary {
    /// Reads the whole recording.
    pub fn of(recording: &Recording) -> Self {
        let mut summary = Self::default();
        for image in recording.images() {
            if let Err(unreadable) = image.and_then(|image| summary.add(&image)) {
                summary.unreadable.push(unreadable);
            }
        }
        summary
    }

    /// Whether any process ran on the virtual GPU.
    pub fn simulated(&self) -> bool {
        self.processes.iter().any(|entry| entry.process.simulated)
    }

    /// Adds up a count over the processes.
    pub fn sum(&self, count: impl Fn(&ProcessSummary) -> u64) -> u64 {
        self.processes.iter().map(count).fold(0, u64::saturating_add)
    }

    fn add(&mut self, image: &Image) -> Result<(), Unreadable> {
        let catalog = &image.catalog;
        let mut tally = Tally {
            entry: ProcessSummary {
                process: image.process.clone(),
                complete: image.complete,
                lost_events: image.lost_events,
                damaged_chunks: image.damaged_chunks,
                has_events: catalog.has_events(),
                gpus: catalog.gpus(),
                ..ProcessSummary::default()
            },
            by_operation: vec![Statistics::default(); catalog.operations().len()],
            by_kernel_id: Table::default(),
            catalog,
            summary: self,
        };
        image.visit(&mut tally)?;
        tally.finish();
        Ok(())
    }
}

/// Counts one image. Frequent events are counted by id, and given their names at the end.
struct Tally<'a> {
    summary: &'a mut Summary,
    catalog: &'a Catalog,
    entry: ProcessSummary,
    by_operation: Vec<Statistics>,
    by_kernel_id: Table<u64>,
}

impl Tally<'_> {
    fn finish(self) {
        let Self { summary, catalog, mut entry, by_operation, by_kernel_id } = self;
        for (operation, row) in catalog.operations().iter().zip(&by_operation) {
            summary.api.merge((operation.domain.clone(), operation.name.clone()), row);
            entry.calls += row.calls;
        }
        for (&id, row) in by_kernel_id.rows() {
            let kernel = catalog.kernel(id);
            let (table, count) = if kernel.is_copy() {
                (&mut summary.copies, &mut entry.copies)
            } else {
                (&mut summary.kernels, &mut entry.kernels)
            };
            table.merge(kernel.name().into(), row);
            *count += row.calls;
        }
        summary.processes.push(entry);
    }

    fn open(&self, name: &str, thread: u32, correlation_id: u64, start_ns: u64) -> Open {
        let pid = self.entry.process.pid;
        Open { pid, thread, domain: None, name: name.into(), correlation_id, start_ns }
    }

    #[cold]
    fn open_call(&mut self, call: &Call) {
        self.entry.open_calls += 1;
        let open = self.open(&call.operation.name, call.thread, call.correlation_id, call.start_ns);
        let domain = Some(call.operation.domain.clone());
        list(&mut self.summary.open_calls, Open { domain, ..open });
    }
}

impl Visitor for Tally<'_> {
    #[inline]
    fn call_ended(&mut self, call: &Call, outcome: Outcome, _message: &[u8]) {
        match outcome {
            Outcome::Returned(end_ns) => {
                self.by_operation[call.operation.index].add(end_ns - call.start_ns);
            }
            Outcome::Abandoned(_) | Outcome::Unfinished => self.open_call(call),
        }
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        if let Some(end_ns) = end_ns {
            return self.summary.ranges.add(&range.name, end_ns - range.start_ns);
        }
        self.entry.open_ranges += 1;
        let open = self.open(&range.name, range.thread, range.correlation_id, range.start_ns);
        list(&mut self.summary.open_ranges, open);
    }

    fn kernel(&mut self, Dispatch { launch, end_ns, .. }: &Dispatch) {
        self.by_kernel_id.add(&launch.kernel_id, end_ns - launch.time_ns);
    }

    fn open_kernel(&mut self, launch: &Launch) {
        self.entry.open_kernels += 1;
        let name = self.catalog.kernel(launch.kernel_id).name();
        let open = self.open(name, launch.thread, launch.correlation_id, launch.time_ns);
        list(&mut self.summary.open_kernels, open);
    }

    fn copy(&mut self, copy: &Copy) {
        let name = copy_name(copy.direction);
        self.entry.copies += 1;
        self.summary.copies.add(name, copy.end_ns - copy.start_ns);
        let bytes = self.summary.copied_bytes.entry(name).or_default();
        *bytes = bytes.saturating_add(copy.bytes);
    }
}

fn list(listed: &mut Vec<Open>, open: Open) {
    if listed.len() < MAX_OPEN_LISTED {
        listed.push(open);
    }
}
