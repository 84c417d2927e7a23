//! Finds the rank that has more to do than the others.

use super::{Evidence, Fault, is_share};
use crate::job::{Job, Rank};

/// Of the other ranks' mean.
const LEAST_EXCESS_PERCENT: u64 = 20;
/// Of the rank's elapsed time.
const LEAST_PERCENT: u64 = 5;

pub(super) fn of(job: &Job) -> Option<Fault> {
    if let Some(straggler) = &job.straggler {
        let cost_ns = job.rank(straggler.rank)?.waits.delay_ns();
        return Some(Fault { cost_ns, evidence: Evidence::Straggler { rank: straggler.rank } });
    }
    // Ranks that meet, and yet wait for nobody, are in balance whatever their kernels take.
    if job.ranks.len() < 2 || job.ranks.iter().any(Rank::has_met_others) {
        return None;
    }
    let spread = job.spread(|it| it.times.gpu_ns);
    let (rank, gpu_ns, others_gpu_ns) =
        (spread.max_rank, spread.max, spread.mean_of_others() as u64);
    let cost_ns = gpu_ns.saturating_sub(others_gpu_ns);
    let is_uneven = is_share(cost_ns, others_gpu_ns, LEAST_EXCESS_PERCENT)
        && is_share(cost_ns, job.rank(rank)?.times.elapsed_ns, LEAST_PERCENT);
    is_uneven.then_some(Fault {
        cost_ns,
        evidence: Evidence::UnevenWork { rank, gpu_ns, others_gpu_ns },
    })
}
