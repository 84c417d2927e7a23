//! Looks across the ranks of a job: their clocks, their differences, and what they send each other.
//!
//! A [`Summary`] gathers a [`Job`] as it reads each image. Time is linear in the recording. Memory
//! grows with the images, the names and the pairs of ranks that exchange messages, and by a byte for
//! each kernel of an image that uses RCCL. Whatever else would grow with the events is sampled past
//! a limit, and its figures are then marked as estimates. `docs/reference/ranks.md` defines each.

mod attendance;
mod books;
mod clocks;
mod cover;
mod matrix;
mod meetings;
mod mpi;
mod polling;
mod ranks;
mod rccl;
mod spread;
mod straggler;
mod tally;
mod traffic;
mod witness;

use std::collections::BTreeMap;

pub use clocks::{Alignment, Basis, Clock, Clocks};
pub(crate) use cover::Cover;
use matrix::Matrix;
pub use matrix::Route;
use meetings::Meetings;
pub use ranks::{Rank, Times};
pub use roctap_recording::job::{ANY, Exchange, Library, Message, Pattern, Step};
use spread::Spreader;
pub use spread::{Name, Spread, Spreads};
pub use straggler::{Straggler, Waits};
pub(crate) use tally::{Part, Tally};
pub use traffic::{Flow, Transfers};
use witness::Witnesses;

use crate::{Kind, Summary};

/// What the ranks of a recording did, side by side.
#[derive(Debug, Default)]
pub struct Job {
    /// Those with events, in order.
    pub ranks: Vec<Rank>,
    /// How many the job had at least, by its communicators and its highest rank.
    pub size: u64,
    /// The rows of the report over those ranks, with the longest of any rank first.
    pub names: Vec<(Name, Spreads)>,
    /// The rank that the others wait for, if there is one.
    pub straggler: Option<Straggler>,
    /// What each function of MPI and RCCL moved, in all processes, with the longest first.
    pub transfers: Vec<((Library, String), Transfers)>,
    /// The matrix of point-to-point messages, in order and without its empty cells.
    pub routes: Vec<Route>,
    /// The sends and receives whose other end is not known.
    pub stray_messages: u64,
    /// How the images' times line up.
    pub clocks: Clocks,
}

impl Job {
    /// The one with this number.
    pub fn rank(&self, rank: u32) -> Option<&Rank> {
        self.ranks.binary_search_by_key(&rank, |it| it.rank).ok().map(|at| &self.ranks[at])
    }

    /// Whether there is enough polling, which is blamed on nobody, to hide a straggler.
    pub fn polls_much(&self) -> bool {
        self.spread(|it| it.waits.polled_ns).max >= straggler::least_delay_ns(&self.ranks)
    }

    /// One of the ranks' figures, over all of them.
    pub fn spread(&self, figure: impl Fn(&Rank) -> u64) -> Spread {
        Spread::of(self.ranks.iter().map(|it| (it.rank, figure(it))))
    }

    /// The times of all ranks, added up.
    pub fn times(&self) -> Times {
        let mut times = Times::default();
        self.ranks.iter().for_each(|it| times.merge(&it.times));
        times
    }

    /// What explains a straggler: for each kind, the name in which it is furthest ahead of the other
    /// ranks' mean, if that is a tenth of the delay or more. Calls and kernels of MPI and RCCL do not.
    pub fn causes(&self, straggler: &Rank) -> Vec<&(Name, Spreads)> {
        let excess =
            |(_, it): &(Name, Spreads)| it.total_ns.max as f64 - it.total_ns.mean_of_others();
        let waits = &straggler.waits;
        let least = waits.delay_ns().max(waits.caused_in_collectives_ns) as f64 / 10.0;
        let kinds =
            [Kind::Kernel, Kind::Copy, Kind::Function, Kind::Region, Kind::Range, Kind::Api];
        let worst = |kind| {
            let own = self.names.iter().filter(|(name, it)| {
                let communicates = matches!(&*name.domain, "MPI_API" | "RCCL_API")
                    || rccl::has_rccls_name(&name.name);
                name.kind == kind && it.total_ns.max_rank == straggler.rank && !communicates
            });
            own.max_by(|a, b| excess(a).total_cmp(&excess(b))).filter(|row| excess(row) > least)
        };
        kinds.into_iter().filter_map(worst).collect()
    }
}

/// Builds a [`Job`] from images in the order of [`Recording::images`](crate::Recording::images).
#[derive(Default)]
pub(crate) struct Gatherer {
    witnesses: Witnesses,
    ranks: BTreeMap<u32, Rank>,
    size: u64,
    names: Spreader,
    transfers: BTreeMap<(Library, String), Transfers>,
    matrix: Matrix,
}

impl Gatherer {
    /// `image` is the summary of the same image alone.
    pub fn add(&mut self, mut part: Part, image: &Summary) {
        if let (Some(rank), [entry]) = (part.witness.rank, &image.processes[..])
            && entry.has_events
        {
            if entry.has_tracer {
                part.times.complete_from(image, entry);
                part.complete_from(image);
            }
            let own = self.ranks.entry(rank).or_insert_with(|| Rank::new(rank));
            own.add(&part, entry);
            own.ends_in_mpi |=
                image.open_calls.iter().any(|it| it.domain.as_deref() == Some("MPI_API"));
            self.size = self.size.max(part.size.into()).max(u64::from(rank) + 1);
            self.names.add(rank, image);
            self.matrix.add(rank, &part.traffic);
        }
        for (name, row) in part.traffic.rows.into_iter().filter(|(_, row)| row.count > 0) {
            self.transfers.entry(name).or_default().merge(&row);
        }
        self.witnesses.add(part.witness);
    }

    pub fn finish(self) -> Job {
        let meetings = Meetings::of(self.witnesses.all());
        let clocks = Clocks::from(self.witnesses.all(), &meetings);
        let mut ranks = Vec::from_iter(self.ranks.into_values());
        ranks.iter_mut().for_each(Rank::finish);
        straggler::count_collectives(&mut ranks, self.witnesses.all(), &meetings, &clocks);
        straggler::count_messages(&mut ranks, &self.matrix);
        straggler::limit(&mut ranks);
        let (routes, stray_messages) = self.matrix.finish();
        let mut transfers = Vec::from_iter(self.transfers);
        transfers.sort_by_key(|(_, row)| std::cmp::Reverse(row.total_ns));
        let (straggler, names) = (straggler::find(&ranks), self.names.finish());
        Job { ranks, size: self.size, names, straggler, transfers, routes, stray_messages, clocks }
    }
}
