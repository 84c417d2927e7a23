//! An image's parts in collectives, of which it keeps a sample if they are too many.
//!
//! Each collective has a lot, which is the same in all its members, and a weight, the time that it
//! stands for. Those with the highest weight for their lot stay, so the members keep much the same
//! ones, and those are spread over the whole run. This is priority sampling, whose sums are unbiased
//! once each term is multiplied by [`Sample::stands_for`].

use std::hash::{DefaultHasher, Hash, Hasher};

use roctap_recording::job::{Communicator, Library, Pattern, Share};

/// The most that one image keeps.
pub(super) const ROOM: usize = 1 << 15;

/// The id of `MPI_COMM_WORLD`.
const WORLD: u64 = 1;

/// One member's part in a collective.
#[derive(Clone, Copy, Debug)]
pub(super) struct Attendance {
    pub key: u64,
    pub number: u64,
    pub library: Library,
    /// Whether those who wait cannot leave before it has entered.
    pub is_awaited: bool,
    pub waits: bool,
    /// Whether all members leave at about the same time.
    pub ends_together: bool,
    weight: f32,
    priority: f32,
    pub begin_ns: u64,
    /// When the call began that waited for its end.
    pub blocked_ns: u64,
    pub end_ns: u64,
}

impl Attendance {
    /// It has no times yet. There is none of `MPI_Init`, whose lateness is the launcher's.
    pub fn new(on: &Communicator, number: u64, share: &Share) -> Option<Self> {
        let is_init = (on.library, on.id, number) == (Library::Mpi, WORLD, 0);
        let (is_awaited, waits) = match share.pattern {
            _ if on.remote_size > 0 || on.size < 2 => return None,
            Pattern::Loose if is_init => return None,
            Pattern::Loose => (false, false),
            Pattern::All => (true, true),
            Pattern::FromRoot => (on.rank == share.root, true),
            Pattern::ToRoot => (true, on.rank == share.root),
            Pattern::Prefix => (on.rank == 0, true),
        };
        let Communicator { key, library, .. } = *on;
        let (ends_together, weight, priority) = (share.pattern == Pattern::All, 1.0, 1.0);
        let [begin_ns, blocked_ns, end_ns] = [0; 3];
        Some(Self {
            key,
            number,
            library,
            is_awaited,
            waits,
            ends_together,
            weight,
            priority,
            begin_ns,
            blocked_ns,
            end_ns,
        })
    }

    /// Whether it orders nothing, so that only its times can show who waited.
    pub fn is_loose(&self) -> bool {
        !self.is_awaited && !self.waits
    }

    pub fn timed(self, [begin_ns, blocked_ns, end_ns]: [u64; 3]) -> Self {
        Self { begin_ns, blocked_ns, end_ns, ..self }
    }

    /// Above 0 and at most 1.
    fn lot(&self) -> f32 {
        let mut hasher = DefaultHasher::new();
        (self.key, self.number).hash(&mut hasher);
        ((hasher.finish() >> 32) + 1) as f32 / (1u64 << 32) as f32
    }
}

/// The attendances that stay, each of which may bring something along.
#[derive(Debug, Default)]
pub(super) struct Sample<T> {
    pub kept: Vec<(Attendance, T)>,
    /// The highest priority that was left out.
    pub threshold: f32,
}

impl<T> Sample<T> {
    pub fn trim(&mut self, room: usize) {
        if self.kept.len() > room {
            let highest_first =
                |a: &(Attendance, T), b: &(Attendance, T)| b.0.priority.total_cmp(&a.0.priority);
            self.threshold = self.kept.select_nth_unstable_by(room, highest_first).1.0.priority;
            self.kept.truncate(room);
        }
    }

    /// How many like it there were for each that was kept.
    pub fn stands_for(&self, attendance: &Attendance) -> f32 {
        (self.threshold / attendance.weight).max(1.0)
    }
}

/// Weighs an image's attendances as they come.
#[derive(Default)]
pub(super) struct Sampler<T> {
    sample: Sample<T>,
    last_ns: u64,
    count: u64,
    gaps_ns: u64,
}

impl<T: Default> Sampler<T> {
    pub fn new(start_ns: u64) -> Self {
        Self { last_ns: start_ns, ..Self::default() }
    }

    pub fn offer(&mut self, attendance: Attendance, with: T) {
        let gap_ns =
            std::mem::replace(&mut self.last_ns, attendance.end_ns).abs_diff(attendance.end_ns);
        (self.count, self.gaps_ns) = (self.count + 1, self.gaps_ns.saturating_add(gap_ns));
        // The mean keeps the weights alike where the members' gaps are not.
        let weight = 1.0 + gap_ns as f32 + (self.gaps_ns / self.count) as f32;
        let priority = weight / attendance.lot();
        if priority > self.sample.threshold {
            self.sample.kept.push((Attendance { weight, priority, ..attendance }, with));
            if self.sample.kept.len() == 2 * ROOM {
                self.sample.trim(ROOM);
            }
        }
    }

    pub fn finish(mut self) -> Sample<T> {
        self.sample.trim(ROOM);
        self.sample
    }
}
