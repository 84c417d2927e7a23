//! Which launched kernels were seen to finish, in memory that does not grow with those that were.
//!
//! A kernel may finish in any stream. So dispatch ids are taken in groups, with one checksum of a
//! group's launches and one of its dispatches. Only where those differ are the ids read again, and kept.

use std::collections::BTreeSet;
use std::{io, mem};

use roctap_recording::Record;
use roctap_recording::read::{Event, ProcessFile};
use rustc_hash::FxHashMap;

use crate::catalog::Scanned;

const GROUP_IDS: u64 = 1 << 14;

#[derive(Debug, Default)]
struct Checksums {
    launched: u64,
    finished: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Finished {
    current: (u64, Checksums),
    other_groups: FxHashMap<u64, Checksums>,
    uneven_groups: BTreeSet<u64>,
    /// A sparse bit set of the finished ids in those.
    bits: FxHashMap<u64, u64>,
}

impl Finished {
    #[inline(always)]
    pub fn add_launch(&mut self, id: u64) {
        add(&mut self.checksums_of(id).launched, id);
    }

    #[inline(always)]
    pub fn add_dispatch(&mut self, id: u64) {
        add(&mut self.checksums_of(id).finished, id);
    }

    #[inline(always)]
    fn checksums_of(&mut self, id: u64) -> &mut Checksums {
        if id / GROUP_IDS != self.current.0 {
            self.turn_to(id / GROUP_IDS);
        }
        &mut self.current.1
    }

    #[cold]
    fn turn_to(&mut self, group: u64) {
        let next = (group, self.other_groups.remove(&group).unwrap_or_default());
        self.other_groups.extend([mem::replace(&mut self.current, next)]);
    }

    /// Comes after all of those.
    pub fn settle(&mut self, file: &ProcessFile, streams: &[Scanned]) -> io::Result<()> {
        let groups =
            mem::take(&mut self.other_groups).into_iter().chain([mem::take(&mut self.current)]);
        let uneven = groups.filter(|(_, it)| it.launched != 0 && it.launched != it.finished);
        self.uneven_groups = uneven.map(|(group, _)| group).collect();
        for (stream, scanned) in file.streams.iter().zip(streams) {
            for batch in &scanned.batches {
                let [lowest, highest] = batch.dispatch_ids.map(|id| id / GROUP_IDS);
                if self.uneven_groups.range(lowest..).next().is_some_and(|&it| it <= highest) {
                    file.read(&stream.chunk(batch.chunk), |event| self.keep(event))?;
                }
            }
        }
        Ok(())
    }

    fn keep(&mut self, event: Event) {
        if let Event::Record(Record::Dispatch(dispatch)) = event
            && let id = dispatch.launch.dispatch_id
            && self.uneven_groups.contains(&(id / GROUP_IDS))
        {
            *self.bits.entry(id / 64).or_default() |= 1 << (id % 64);
        }
    }

    /// Whether all are known to have.
    #[inline]
    pub fn has_all(&self) -> bool {
        self.uneven_groups.is_empty()
    }

    /// For an id that was launched.
    pub fn has(&self, id: u64) -> bool {
        !self.uneven_groups.contains(&(id / GROUP_IDS))
            || self.bits.get(&(id / 64)).is_some_and(|word| word >> (id % 64) & 1 == 1)
    }
}

/// The id is scrambled, so that two sets of ids have equal sums only by a chance of one in 2⁶⁴.
#[inline]
fn add(checksum: &mut u64, id: u64) {
    let scramble = |it: u64| (it ^ it >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let scrambled = scramble(scramble(id.wrapping_add(0x9e37_79b9_7f4a_7c15)));
    *checksum = checksum.wrapping_add(scrambled ^ scrambled >> 31);
}
