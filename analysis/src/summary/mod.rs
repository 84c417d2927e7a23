//! Totals for a whole recording, and what was left unfinished in it.

mod merge;
mod tally;

use std::collections::BTreeMap;
use std::path::PathBuf;

use roctap_recording::Refusal;
use roctap_recording::ending::Ending;
use roctap_recording::read::Coverage;

use crate::findings::Diagnosis;
use crate::first_pass::Timelines;
use crate::job::{self, Gatherer, Job};
use crate::kernel::{Detail, LaunchSites};
use crate::samples::Overview;
use crate::symbols::Trouble;
use crate::trees::{CallTree, Functions};
use crate::{Damaged, Image, Process, Recording, Table, Unreadable};

/// Each list of open events keeps this many. [`ProcessSummary`] counts them all.
pub const MAX_OPEN_LISTED: usize = 100_000;

/// The totals of all processes together. Open events are in no table but `functions`.
#[derive(Debug, Default)]
pub struct Summary {
    /// One for each image that could be read.
    pub processes: Vec<ProcessSummary>,
    /// See [`Recording::is_imported`].
    pub is_imported: bool,
    /// See [`Recording::chosen_by`].
    pub choice: Option<String>,
    /// The files that were skipped.
    pub unreadable: Vec<Unreadable>,
    /// API calls that returned, by domain and function.
    pub api: Table<(String, String)>,
    /// Kernels by name, without those that carry out HIP's copies and memsets.
    pub kernels: Table,
    /// More of those, unless the function tracer kept no timeline.
    pub kernel_details: BTreeMap<String, Detail>,
    /// Empty until [`Self::find_launch_sites`].
    pub launch_sites: LaunchSites,
    /// Copies by [`copy_name`], and HIP's copy and memset kernels by name.
    pub copies: Table,
    /// How much each row of `copies` moved. The size of a kernel's copy is not known.
    pub copied_bytes: BTreeMap<String, u64>,
    /// ROCTx ranges and marks by message.
    pub ranges: Table,
    /// What the function tracer counted.
    pub functions: Functions,
    /// The files of code in which some of those have no name, and why.
    pub symbol_troubles: Vec<(PathBuf, Trouble)>,
    /// Calls that never returned.
    pub open_calls: Vec<Open>,
    /// Kernels that were never seen to finish.
    pub open_kernels: Vec<Open>,
    /// Ranges that were never closed.
    pub open_ranges: Vec<Open>,
    /// The ranks side by side, and what they sent each other.
    pub job: Job,
}

/// The state of one image, and how much it holds. The first six fields are those of [`Image`].
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct ProcessSummary {
    pub process: Process,
    pub complete: bool,
    pub ending: Option<Ending>,
    pub lost_events: u64,
    pub refusal: Option<Refusal>,
    pub damaged_chunks: u64,
    /// See [`Image::damage`].
    pub damage: Option<Damaged>,
    /// See [`Image::coverage`].
    pub coverage: Coverage,
    /// When it ended, if it is complete.
    pub end_ns: Option<u64>,
    pub has_events: bool,
    pub gpus: usize,
    /// See [`Image::has_links`].
    pub has_links: bool,
    /// Whether it has the call stack of any launch.
    pub has_launch_stacks: bool,
    /// Whether the function tracer was loaded.
    pub has_tracer: bool,
    /// Whether its patterns have left anything out.
    pub has_left_out: bool,
    /// Whether it kept no timeline.
    pub is_summary_only: bool,
    /// What the program calls itself.
    pub label: Option<String>,
    /// One for each thread. See [`Summary::with_trees`].
    pub trees: Vec<CallTree>,
    /// How it used its GPUs. [`Summary::of_image`] leaves this empty.
    pub diagnosis: Diagnosis,
    /// What the sampler recorded, if it was loaded.
    pub sampler: Option<Overview>,
    /// Calls of functions and regions, and of the pushed ranges that `calls` does not cover.
    pub function_calls: u64,
    /// How many of those were only counted.
    pub throttled_calls: u64,
    /// API calls that returned.
    pub calls: u64,
    pub kernels: u64,
    pub copies: u64,
    pub open_calls: u64,
    pub open_kernels: u64,
    pub open_ranges: u64,
}

impl ProcessSummary {
    /// How many samples the program's threads have.
    pub fn samples(&self) -> u64 {
        self.sampler.as_ref().map_or(0, Overview::samples)
    }

    /// The program, and what it calls itself if that is known.
    pub fn title(&self) -> String {
        let program = &self.process.program;
        self.label.as_ref().map_or(program.clone(), |label| format!("{program} ({label})"))
    }
}

/// A call, kernel or range with no end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Open {
    /// The process.
    pub pid: u32,
    /// Its rank, since ids repeat across hosts.
    pub rank: Option<u32>,
    /// The thread that made the call, or launched or opened it.
    pub thread: u32,
    /// Only a call has one.
    pub domain: Option<String>,
    /// The function, kernel or message.
    pub name: String,
    /// That of the call, or 0 if no timeline has it.
    pub correlation_id: u64,
    /// When it began or, for a kernel, was queued.
    pub start_ns: u64,
}

impl Summary {
    /// Reads what the totals need, which leaves out most of the function tracer's timelines.
    pub fn of(recording: &Recording) -> Self {
        Self::with_trees(recording, usize::MAX)
    }

    /// Like [`of`](Self::of), but only so many of the first [`trees`](Self::trees) keep their nodes,
    /// of which each process may have thousands.
    pub fn with_trees(recording: &Recording, kept: usize) -> Self {
        Self::read(recording, Timelines::Needed, kept, Self::of_examined_member)
    }

    /// Reads everything, and so also counts the damage inside those timelines. No tree keeps its
    /// nodes.
    pub fn with_timelines(recording: &Recording) -> Self {
        Self::read(recording, Timelines::All, 0, Self::of_examined_member)
    }

    /// The same and quicker, with every [`diagnosis`](ProcessSummary::diagnosis) left empty.
    pub fn for_export(recording: &Recording) -> Self {
        Self::read(recording, Timelines::All, 0, Self::of_member)
    }

    /// Like [`of`](Self::of) and quicker, with no diagnosis and no tree's nodes.
    pub fn totals(recording: &Recording) -> Self {
        Self::read(recording, Timelines::Needed, 0, Self::of_member)
    }

    fn read(
        recording: &Recording,
        timelines: Timelines,
        mut kept_trees: usize,
        of_member: fn(Image) -> Result<(Self, job::Part), Unreadable>,
    ) -> Self {
        let mut summary = Self { is_imported: recording.is_imported(), ..Self::default() };
        let mut job = Gatherer::default();
        recording.announce("reading", 2);
        recording.map_images(timelines, of_member, |part, callees| match part {
            Ok((mut part, member)) => {
                job.add(member, &part);
                summary.count_functions(&mut part, callees, &mut kept_trees);
                summary.merge(part);
            }
            Err(unreadable) => summary.unreadable.push(unreadable),
        });
        summary.job = job.finish();
        summary.choice = recording.choice.clone();
        summary.symbol_troubles = recording.symbol_troubles();
        summary
    }

    /// Names the launch stacks of the recording that this is the summary of, if it has any.
    pub fn find_launch_sites(&mut self, recording: &Recording) {
        if self.processes.iter().any(|entry| entry.has_launch_stacks) {
            self.launch_sites = LaunchSites::of(recording);
        }
    }

    /// Whether any process ran on the virtual GPU.
    pub fn simulated(&self) -> bool {
        self.processes.iter().any(|entry| entry.process.simulated)
    }

    /// Whether any process has its dependencies.
    pub fn has_links(&self) -> bool {
        self.processes.iter().any(|entry| entry.has_links)
    }

    /// Whether any process has a call, kernel, copy or sample.
    pub fn has_events(&self) -> bool {
        self.processes.iter().any(|entry| entry.has_events)
    }

    /// Whether any process had the sampler.
    pub fn has_sampler(&self) -> bool {
        self.sampled().next().is_some()
    }

    /// Every call tree, with its process.
    pub fn trees(&self) -> impl Iterator<Item = (&ProcessSummary, &CallTree)> {
        self.processes.iter().flat_map(|entry| entry.trees.iter().map(move |tree| (entry, tree)))
    }

    /// Every process that had the sampler.
    pub fn sampled(&self) -> impl Iterator<Item = (&ProcessSummary, &Overview)> {
        self.processes.iter().filter_map(|entry| Some((entry, entry.sampler.as_ref()?)))
    }

    /// How many calls, kernels, copies and samples have times, which a critical path would read.
    pub fn timed_events(&self) -> u64 {
        self.sum(|it| {
            let timed = it.function_calls.saturating_sub(it.throttled_calls);
            [it.calls, it.kernels, it.copies, it.samples()]
                .into_iter()
                .fold(timed, u64::saturating_add)
        })
    }

    /// Adds up a count over the processes.
    pub fn sum(&self, count: impl Fn(&ProcessSummary) -> u64) -> u64 {
        self.processes.iter().map(count).fold(0, u64::saturating_add)
    }
}
