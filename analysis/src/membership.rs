//! What an image says of its place in a job.

use std::cmp::Reverse;

use roctap_recording::job::{ANY, Communicator, JobRecord, Library, Members};
use rustc_hash::FxHashMap;

/// An image's communicators, clock pairs and placement.
#[derive(Debug, Default)]
pub struct Membership {
    /// By their ids.
    pub communicators: FxHashMap<u64, (Communicator, Members)>,
    /// Its own time and the Unix time of each moment after its start at which both were read.
    pub clock_pairs: Vec<(u64, u64)>,
    /// The latest that was recorded.
    pub placement: Option<Placement>,
}

/// Where a process may run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// Such as `0-3,8`.
    pub cpus: String,
    /// Such as `ROCR_VISIBLE_DEVICES=2`, or empty.
    pub visible_gpus: String,
    time_ns: u64,
}

impl Membership {
    /// The image's rank by its largest communicator, for when no launcher gave it one. A process
    /// that is several of that communicator's members has none.
    pub fn rank(&self) -> Option<u32> {
        let all = || self.communicators.values();
        let (largest, members) =
            all().min_by_key(|(it, _)| (it.library, Reverse(it.size), it.id))?;
        let is_alone = all().all(|(it, _)| it.key != largest.key || it.rank == largest.rank);
        match largest.library {
            Library::Mpi => members.world_rank(largest.rank),
            Library::Rccl => is_alone.then_some(largest.rank),
        }
    }

    /// Whom a message on a communicator names: for MPI by world rank, and for RCCL as it stands.
    pub fn peer(&self, communicator: u64, peer: u32) -> Option<u32> {
        let (on, members) = self.communicators.get(&communicator).filter(|_| peer != ANY)?;
        match on.library {
            Library::Rccl => Some(peer),
            Library::Mpi if on.remote_size > 0 => members.world_rank(on.size.checked_add(peer)?),
            Library::Mpi => members.world_rank(peer),
        }
    }

    /// Whether it is known, and one of RCCL's.
    pub fn is_rccls(&self, communicator: u64) -> bool {
        self.communicators.get(&communicator).is_some_and(|it| it.0.library == Library::Rccl)
    }

    pub(crate) fn add(&mut self, record: JobRecord) {
        match record {
            JobRecord::Communicator(it, members) => {
                self.communicators.insert(it.id, (it, Members::decode(members)));
            }
            JobRecord::Clocks { time_ns, unix_ns } => self.clock_pairs.push((time_ns, unix_ns)),
            JobRecord::Placement { time_ns, cpus, visible_gpus }
                if self.placement.as_ref().is_none_or(|it| it.time_ns <= time_ns) =>
            {
                let [cpus, visible_gpus] =
                    [cpus, visible_gpus].map(|text| String::from_utf8_lossy(text).into());
                self.placement = Some(Placement { cpus, visible_gpus, time_ns });
            }
            JobRecord::Placement { .. } | JobRecord::Exchange(_) | JobRecord::Child { .. } => {}
        }
    }
}
