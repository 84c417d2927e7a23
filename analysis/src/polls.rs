//! The MPI calls that look for a transfer before the call that completes it.

/// A thread that does less than this after a poll is only waiting.
const SPIN_NS: u64 = 20_000;

/// So is one that does less than this part of a long poll, as in sizing a buffer after a probe.
const ONE_PART_IN: u64 = 8;

pub(crate) fn is_poll(function: &str) -> bool {
    ["MPI_Test", "MPI_Probe", "MPI_Iprobe", "MPI_Improbe"].iter().any(|it| function.starts_with(it))
}

/// Whether a poll is part of the same wait as the thread's next call.
pub(crate) fn leads_to((begin_ns, end_ns): (u64, u64), next_ns: u64) -> bool {
    next_ns.saturating_sub(end_ns) <= SPIN_NS.max(end_ns.saturating_sub(begin_ns) / ONE_PART_IN)
}
