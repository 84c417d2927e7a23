//! What the analysis finds.

use roctap_recording::Process;

use super::findings::Findings;
use super::{Place, WhatIf, verdict};
use crate::job::{Alignment, Clocks};

/// The critical path of one process or one job, in one window of time.
#[derive(Debug)]
pub struct Answer {
    /// Whose it is. In a job, it is the process that has the most of it.
    pub process: Process,
    /// The processes that it could pass through, by [`Owner::member`](super::Owner::member), with their time on it.
    pub members: Vec<(Process, u64)>,
    /// The other processes that have events.
    pub other_pids: Vec<u32>,
    /// The window, which the path fills.
    pub begin_ns: u64,
    /// See `begin_ns`.
    pub end_ns: u64,
    /// The window's length under the what-ifs. With none, it is its length.
    pub predicted_length_ns: u64,
    /// The what-ifs, in the order in which they were asked.
    pub what_if: Vec<Scaled>,
    /// Every name in the window, by time on the path and then by total time, most first.
    pub by_name: Vec<Ranked>,
    /// The path's cost on each thread and queue that it touches, most first.
    pub by_place: Vec<(Place, u64)>,
    /// Every instance of the range that was asked for, in order. Empty for the whole run.
    pub instances: Vec<Instance>,
    /// The position in `instances` of the one that is the window: the slowest.
    pub chosen: usize,
    /// With several instances, each name's time on the paths of all of them, most first.
    pub over_instances: Vec<(String, Work, u64)>,
    /// Why the answer is partial or rests on guesses. Each is a sentence with no full stop.
    pub caveats: Vec<Caveat>,
    pub(super) findings: Findings,
}

/// What some time is spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Work {
    /// A kernel.
    Kernel,
    /// A copy or a memset.
    Copy,
    /// A thread that runs, or blocks on something that was not recorded.
    Cpu,
    /// The time between a cause and its effect. Its name says which kind.
    Gap,
    /// An MPI call, without the time in which it waits for another recorded rank.
    Mpi,
}

impl Work {
    /// As the JSON has it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Copy => "copy",
            Self::Cpu => "cpu",
            Self::Gap => "gap",
            Self::Mpi => "mpi",
        }
    }

    /// Whether a thread does it.
    pub fn is_on_cpu(self) -> bool {
        matches!(self, Self::Cpu | Self::Mpi)
    }
}

/// A part of the path, or an event with its slack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step<'a> {
    /// The kernel, copy, call, function, range or thread, or the cause of the gap.
    pub name: &'a str,
    /// What it is.
    pub work: Work,
    /// Where it is.
    pub place: &'a Place,
    /// When it begins.
    pub begin_ns: u64,
    /// When it ends.
    pub end_ns: u64,
    /// That of the API call which it is or which launched it, or 0.
    pub correlation_id: u64,
    /// How much later it could end without making the window longer, up to the window's length.
    pub slack_ns: u64,
}

/// All that has one name in the window.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ranked {
    /// See [`Step::name`].
    pub name: String,
    /// What it is.
    pub work: Work,
    /// How many events have the name.
    pub count: u64,
    /// Their time on or off the path. A thread's waits, and what has another name, are not in it.
    pub total_ns: u64,
    /// Their time on the path. Over all names it adds up to the length.
    pub on_path_ns: u64,
    /// The least of their slacks.
    pub slack_ns: u64,
    /// Their time on the path that the what-ifs give.
    pub predicted_on_path_ns: u64,
}

/// A what-if, and how many events of the window it applied to.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Scaled {
    pub what_if: WhatIf,
    pub events: u64,
}

/// One instance of a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// The N of `NAME#N`.
    pub number: usize,
    /// Its whole name.
    pub name: String,
    /// When it opened.
    pub begin_ns: u64,
    /// Until it closed or, if that is later, the GPU work that it launched ended.
    pub length_ns: u64,
    /// The same under the what-ifs.
    pub predicted_length_ns: u64,
}

/// Something that the reader of an answer should know.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caveat {
    /// A word for scripts, such as `killed`, `skew` or `inferred`.
    pub code: &'static str,
    /// Whether part of the run is missing from the answer.
    pub is_partial: bool,
    /// What happened and what follows from it.
    pub text: String,
}

impl Answer {
    /// The length of the window, and of the path.
    pub fn length_ns(&self) -> u64 {
        self.end_ns - self.begin_ns
    }

    /// What puts its times on the common clock, which a job's are on already.
    pub fn alignment(&self, clocks: &Clocks) -> Alignment {
        match &self.members[..] {
            [(only, _)] => clocks.alignment(only),
            _ => Alignment::default(),
        }
    }

    /// The path in time order. Each step begins where the last one ended, and none is empty.
    pub fn path(&self) -> impl Iterator<Item = Step<'_>> {
        self.findings.path()
    }

    /// Every kernel, copy and piece of CPU work in the window, in no useful order.
    pub fn events(&self) -> impl Iterator<Item = Step<'_>> {
        self.findings.events()
    }

    /// The path's time on one kind of work.
    pub fn time_on(&self, work: Work) -> u64 {
        self.by_name.iter().filter(|it| it.work == work).map(|it| it.on_path_ns).sum()
    }

    /// The same for kernels and copies together.
    pub fn time_on_gpu(&self) -> u64 {
        self.time_on(Work::Kernel).saturating_add(self.time_on(Work::Copy))
    }

    /// A plain sentence on what bounds the window. It holds users' names, unescaped.
    pub fn verdict(&self) -> String {
        verdict::of(self)
    }
}
