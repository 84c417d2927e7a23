//! The key of a communicator, which each member works out alone.
//!
//! It is a hash of what all of them know: the launch, the parent's key, which of the parent's
//! collectives made it, and who is in it.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use roctap_support::clock_ns;
use roctap_support::trie::mix;

use super::table::Table;

/// Where each kind of launcher puts the id of a launch. The first whose last variable is set holds.
const LAUNCH_IDS: [&[&str]; 6] = [
    // Hydra gives none, and its ranks may inherit different ones from the batch system.
    &["PMI_SPAWNED", "MPI_LOCALNRANKS"],
    &["PMIX_NAMESPACE"],
    &["PMI_JOBID"],
    &["PALS_APID"],
    &["FLUX_JOB_ID"],
    &["SLURM_JOB_ID", "SLURM_STEP_ID"],
];

pub fn of(words: impl IntoIterator<Item = u64>) -> u64 {
    let step = |sum: u64, word| mix(mix(sum ^ word).wrapping_add(0x2545_f491_4f6c_dd1d));
    words.into_iter().fold(1, step)
}

pub fn of_world(size: u32) -> u64 {
    if size == 1 {
        // Nobody else has to agree, and there may be no launcher.
        return of([std::process::id().into(), clock_ns(libc::CLOCK_REALTIME)]);
    }
    let is_set = |names: &&[&str]| names.last().and_then(env::var_os).is_some();
    let names = LAUNCH_IDS.into_iter().find(is_set).unwrap_or_default().iter();
    // The number of ranks on a node may differ between nodes.
    let values = names.filter(|&&name| name != "MPI_LOCALNRANKS").filter_map(env::var_os);
    of(values.map(|it| of(it.as_bytes().iter().map(|&byte| byte.into()))).chain([size.into()]))
}

/// The same from either side of an intercommunicator.
pub fn of_members(members: &[u32], local_size: usize) -> u64 {
    let (local, remote) = members.split_at(local_size);
    let [local, remote] = [local, remote].map(|side| of(side.iter().map(|&rank| rank.into())));
    of([local.min(remote), local.max(remote)])
}

/// For a communicator that is not made by all of one parent, and so has no number there: a
/// different key each time that the same members make one in the same way.
pub fn next_of(way: u64) -> Option<u64> {
    static USES: Table<AtomicU64> = Table::new();
    Some(of([way, USES.get_or_add(way)?.fetch_add(1, Relaxed)]))
}
