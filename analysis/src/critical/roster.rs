//! Finds the processes that communicate with each other, by their communicators' keys.

use std::collections::BTreeMap;

use roctap_recording::job::Library;
use rustc_hash::FxHashMap;

use crate::Image;

/// Gathers images, and then sorts them into jobs.
#[derive(Debug, Default)]
pub struct Roster(Vec<Entry>);

#[derive(Debug)]
struct Entry {
    position: usize,
    start_unix_ns: u64,
    /// By id. A seat's group is still unknown.
    communicators: BTreeMap<u64, (Key, Seat)>,
}

/// With the number of members on both sides.
type Key = (Library, u64, u64);

/// Processes that are tied together by their communicators.
#[derive(Debug, Default)]
pub struct Job {
    pub(super) members: Vec<Enrolled>,
    /// The most members that any of its communicators lacks, and how many that one should have.
    pub(super) absent: (u64, u64),
}

#[derive(Debug)]
pub(super) struct Enrolled {
    /// Its image's, in the recording.
    pub position: usize,
    /// By the image's ids of its communicators.
    pub seats: FxHashMap<u64, Seat>,
}

/// One member's place in a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Seat {
    /// The same for all the members.
    pub group: u32,
    /// Only an intercommunicator has sides.
    pub side: Option<bool>,
    pub rank: u32,
}

impl Seat {
    /// The one that this member calls `rank`.
    pub fn peer(self, rank: u32) -> Self {
        Self { side: self.side.map(|side| !side), rank, ..self }
    }
}

impl Roster {
    /// Says whether the image has anyone to communicate with. If not, it is in no job. `position`
    /// is its place among [the recording's](crate::Recording::images).
    pub fn add(&mut self, position: usize, image: &Image) -> bool {
        let mut communicators = BTreeMap::new();
        for (&id, (it, members)) in &image.catalog.membership.communicators {
            let size = u64::from(it.size) + u64::from(it.remote_size);
            let side =
                (it.remote_size > 0).then(|| members.world_rank(0) > members.world_rank(it.size));
            let seat = Seat { group: 0, side, rank: it.rank };
            communicators.extend((size > 1).then_some((id, ((it.library, it.key, size), seat))));
        }
        let (is_member, start_unix_ns) = (!communicators.is_empty(), image.process.start_unix_ns);
        let entry = Entry { position, start_unix_ns, communicators };
        self.0.extend(is_member.then_some(entry));
        is_member
    }

    /// The jobs and their members are in the recording's order.
    pub fn jobs(mut self) -> Vec<Job> {
        // Where launches share keys, the Nth to take a seat belongs with the Nth to take any other.
        self.0.sort_by_key(|entry| (entry.start_unix_ns, entry.position));
        let (mut turns, mut numbers) = (FxHashMap::<_, u32>::default(), FxHashMap::default());
        let (mut groups, mut leaders) = (Vec::new(), Vec::from_iter(0..self.0.len()));
        for (index, entry) in self.0.iter_mut().enumerate() {
            for (key, seat) in entry.communicators.values_mut() {
                let turn = turns.entry((*key, *seat)).or_default();
                *turn += 1;
                seat.group = *numbers.entry((*key, *turn)).or_insert_with(|| {
                    groups.push(Group { first: index, size: key.2, present: 0 });
                    groups.len() as u32 - 1
                });
                let group = &mut groups[seat.group as usize];
                group.present += 1;
                let own = leader(&mut leaders, index);
                leaders[own] = leader(&mut leaders, group.first);
            }
        }
        let mut jobs = FxHashMap::<_, Job>::default();
        for Group { first, size, present } in groups {
            let job = jobs.entry(leader(&mut leaders, first)).or_default();
            job.absent = job.absent.max((size.saturating_sub(present), size));
        }
        for (index, Entry { position, communicators, .. }) in self.0.into_iter().enumerate() {
            let seats = communicators.into_iter().map(|(id, (_, seat))| (id, seat)).collect();
            let job = jobs.entry(leader(&mut leaders, index)).or_default();
            job.members.push(Enrolled { position, seats });
        }
        let mut jobs: Vec<_> = jobs.into_values().collect();
        jobs.iter_mut().for_each(|job| job.members.sort_by_key(|member| member.position));
        jobs.sort_by_key(|job| job.members[0].position);
        jobs
    }
}

impl Job {
    /// Those that its images were added with, in the order of [the answer's](super::Answer::members).
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.members.iter().map(|member| member.position)
    }

    /// The job of this image alone, if it communicates at all.
    pub(super) fn of(image: &Image) -> Option<Self> {
        let mut roster = Roster::default();
        roster.add(0, image);
        roster.jobs().pop()
    }
}

struct Group {
    /// The entry that was the first to have it.
    first: usize,
    size: u64,
    present: u64,
}

fn leader(leaders: &mut [usize], mut index: usize) -> usize {
    while leaders[index] != index {
        leaders[index] = leaders[leaders[index]];
        index = leaders[index];
    }
    index
}
