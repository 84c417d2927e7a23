//! How busy the GPUs were, and the common faults that show in a recording.
//!
//! A [`Summary`] examines each image in the visit that it makes anyway, in bounded memory. A fault
//! is named only if it is both frequent and costly. `docs/reference/findings.md` has the rules.

mod allocation;
mod busy;
mod examiner;
mod imbalance;
mod pace;
mod pageable;
mod roles;
mod syncs;

pub(crate) use examiner::Examiner;

use crate::memory::DeviceMemory;
use crate::{Process, Summary};

/// What is learnt of one image beyond its totals.
#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    /// From its start to its end or, if that is not known, to its last GPU work or launch.
    pub elapsed_ns: u64,
    /// Each GPU that it gave work to, in order.
    pub gpus: Vec<GpuUse>,
    /// Each GPU that it allocated on, in order.
    pub memory: Vec<DeviceMemory>,
    pub(crate) faults: Vec<Fault>,
}

/// How busy one image kept one GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuUse {
    /// Its position among those that the image saw.
    pub gpu: u32,
    /// For how long any kernel or copy ran.
    pub busy_ns: u64,
    /// From the start of the first to the end of the last.
    pub span_ns: u64,
    /// Whether `busy_ns` comes from a sample of the time.
    pub is_estimated: bool,
}

impl GpuUse {
    /// The busy part of the span.
    pub fn percent(&self) -> f64 {
        100.0 * self.busy_ns as f64 / self.span_ns.max(1) as f64
    }
}

/// A fault, with what shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The time that it accounts for. Mending it wins that at most.
    pub cost_ns: u64,
    /// Which it is.
    pub evidence: Evidence,
}

/// What shows a fault.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Evidence {
    /// Short kernels came thick and fast, and the GPU mostly idled between them. That is the cost.
    LaunchBound {
        gpu: u32,
        stretches: u64,
        kernels: u64,
        busy_ns: u64,
        /// The start and the end of the longest stretch.
        longest_ns: (u64, u64),
        /// The short kernel that was launched most.
        commonest: Option<String>,
    },
    /// Of `all` the waits, some were followed only by another launch, and some repeated a wait.
    NeedlessSync { function: String, before_launch: u64, repeated: u64, all: u64 },
    /// Of `all` the copies to or from the host, some had pageable memory there.
    PageableCopies { copies: u64, all: u64, bytes: u64 },
    /// So many allocations followed a free. The cost is that of both.
    AllocationInLoop { function: String, reallocations: u64 },
    /// The others waited for this rank, which is the job's straggler.
    Straggler { rank: u32 },
    /// No waits are known, but this rank's kernels took longer than the others' did on average.
    UnevenWork { rank: u32, gpu_ns: u64, others_gpu_ns: u64 },
}

impl Evidence {
    /// A word for scripts.
    pub fn code(&self) -> &'static str {
        match self {
            Self::LaunchBound { .. } => "launch_bound",
            Self::NeedlessSync { .. } => "needless_sync",
            Self::PageableCopies { .. } => "pageable_copies",
            Self::AllocationInLoop { .. } => "allocation_in_loop",
            Self::Straggler { .. } | Self::UnevenWork { .. } => "rank_imbalance",
        }
    }
}

/// One kind of fault in a recording.
#[derive(Clone, Debug)]
pub struct Finding<'a> {
    /// As it is in the process where it costs most.
    pub fault: Fault,
    /// That process, unless the fault is the job's.
    pub process: Option<&'a Process>,
    /// How many other processes have it.
    pub others: u64,
}

/// One for each kind, the costliest first.
pub fn of(summary: &Summary) -> Vec<Finding<'_>> {
    let of_job =
        imbalance::of(&summary.job).map(|fault| Finding { fault, process: None, others: 0 });
    let mut findings = Vec::from_iter(of_job);
    for entry in &summary.processes {
        for fault in &entry.diagnosis.faults {
            let own =
                |others| Finding { fault: fault.clone(), process: Some(&entry.process), others };
            match findings.iter_mut().find(|it| it.fault.evidence.code() == fault.evidence.code()) {
                Some(known) if known.fault.cost_ns < fault.cost_ns => {
                    *known = own(known.others + 1)
                }
                Some(known) => known.others += 1,
                None => findings.push(own(0)),
            }
        }
    }
    findings.sort_by_key(|it| std::cmp::Reverse(it.fault.cost_ns));
    findings
}

/// The time against which a cost is weighed. It leaves out the runtime's start.
#[derive(Clone, Copy)]
struct Working(u64);

impl Working {
    fn is_costly(self, cost_ns: u64) -> bool {
        is_share(cost_ns, self.0, 2)
    }
}

/// Whether `part` is something, and at least this percentage of `whole`.
fn is_share(part: u64, whole: u64, percent: u64) -> bool {
    part > 0 && u128::from(part) * 100 >= u128::from(whole) * u128::from(percent)
}
