//! Finds the members' records of the same collective.

use std::collections::HashMap;

use roctap_recording::job::Library;

use super::attendance::Attendance;
use super::witness::Witness;

/// Tells a communicator from all others: its library, its key, and which launch it belongs to.
type Circle = (Library, u64, u32);

#[derive(Clone, Copy)]
struct Entry<'a> {
    attendance: &'a Attendance,
    image: u32,
    launch: u32,
}

impl Entry<'_> {
    fn circle(&self) -> Circle {
        (self.attendance.library, self.attendance.key, self.launch)
    }

    fn meeting(&self) -> (Circle, u64) {
        (self.circle(), self.attendance.number)
    }
}

/// The attendances of all images, by collective.
pub(super) struct Meetings<'a> {
    entries: Vec<Entry<'a>>,
    /// How many images attended anything there.
    sizes: HashMap<Circle, usize>,
}

impl<'a> Meetings<'a> {
    pub fn of(witnesses: &'a [Witness]) -> Self {
        // If launches share keys, a rank's Nth image belongs with the Nth of each other rank.
        let mut images = Vec::from_iter(witnesses.iter().zip(0..));
        images.sort_by_key(|(it, _)| it.process.start_unix_ns);
        let (mut launches, mut sizes) = (HashMap::new(), HashMap::new());
        let mut entries =
            Vec::with_capacity(witnesses.iter().map(|it| it.attendances.kept.len()).sum());
        for (Witness { rank, launch_key, attendances, .. }, image) in images {
            let launches = launches.entry((rank, launch_key)).or_insert(0);
            *launches += 1;
            let first = entries.len();
            entries.extend(attendances.kept.iter().map(|(attendance, ())| {
                let launch = if attendance.library == Library::Mpi { *launches } else { 0 };
                Entry { attendance, image, launch }
            }));
            entries[first..].sort_unstable_by_key(Entry::circle);
            for same in entries[first..].chunk_by(|a, b| a.circle() == b.circle()) {
                *sizes.entry(same[0].circle()).or_insert(0) += 1;
            }
        }
        entries.sort_unstable_by_key(|entry| (entry.meeting(), entry.image));
        Self { entries, sizes }
    }

    /// The members of each collective that several images have, with the position of each image.
    pub fn all(&self) -> impl Iterator<Item = impl Members<'a>> {
        self.groups().map(members)
    }

    /// Those from which no image is missing that has others on the same communicator.
    pub fn whole(&self) -> impl Iterator<Item = impl Members<'a>> {
        self.groups().filter(|group| group.len() == self.sizes[&group[0].circle()]).map(members)
    }

    fn groups(&self) -> impl Iterator<Item = &[Entry<'a>]> {
        self.entries.chunk_by(|a, b| a.meeting() == b.meeting()).filter(|group| group.len() > 1)
    }
}

pub(super) trait Members<'a>: Iterator<Item = (usize, &'a Attendance)> + Clone {}

impl<'a, T: Iterator<Item = (usize, &'a Attendance)> + Clone> Members<'a> for T {}

fn members<'a>(group: &[Entry<'a>]) -> impl Members<'a> {
    group.iter().map(|entry| (entry.image as usize, entry.attendance))
}
