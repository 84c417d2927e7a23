//! What is kept of each image until all are read, in memory that does not grow with the events.

use std::ops::RangeInclusive;

use roctap_recording::Process;

use super::attendance::{ROOM, Sample};
use super::clocks::pairs_of;
use crate::Image;

/// How many attendances all images keep together, unless that leaves each fewer than the least.
const BUDGET: usize = 1 << 19;
const LEAST_ROOM: usize = 64;

/// What an image tells of its clock and its collectives.
#[derive(Debug)]
pub(super) struct Witness {
    pub process: Process,
    pub rank: Option<u32>,
    pub has_events: bool,
    /// Its times, each with what the Unix time was then ahead by.
    pub pairs: Vec<(u64, i64)>,
    pub span: RangeInclusive<u64>,
    /// The key of its first MPI communicator, if it has used MPI.
    pub launch_key: Option<u64>,
    pub attendances: Sample<()>,
}

impl Witness {
    /// `last_ns` is when its last event ended.
    pub fn new(
        image: &Image,
        last_ns: u64,
        launch_key: Option<u64>,
        attendances: Sample<()>,
    ) -> Self {
        let (process, membership) = (image.process.clone(), &image.catalog.membership);
        let pairs = pairs_of(&process, &membership.clock_pairs);
        let ends = [image.end_ns, pairs.last().map(|pair| pair.0), Some(process.start_ns)];
        let span = process.start_ns..=ends.into_iter().flatten().fold(last_ns, u64::max);
        let (rank, has_events) = (process.rank.or_else(|| membership.rank()), image.has_events());
        Self { process, rank, has_events, pairs, span, launch_key, attendances }
    }
}

#[derive(Default)]
pub(super) struct Witnesses {
    all: Vec<Witness>,
    attendances: usize,
    /// How often each one's room has been halved.
    halvings: u32,
}

impl Witnesses {
    pub fn add(&mut self, witness: Witness) {
        self.all.push(witness);
        self.attendances += self.trim_from(self.all.len() - 1);
        while self.attendances > BUDGET && ROOM >> self.halvings > LEAST_ROOM {
            self.halvings += 1;
            self.attendances = self.trim_from(0);
        }
    }

    /// Gives how many attendances are left in those.
    fn trim_from(&mut self, first: usize) -> usize {
        let trim = |Witness { attendances, .. }: &mut Witness| {
            attendances.trim(ROOM >> self.halvings);
            attendances.kept.shrink_to_fit();
            attendances.kept.len()
        };
        self.all[first..].iter_mut().map(trim).sum()
    }

    pub fn all(&self) -> &[Witness] {
        &self.all
    }
}
