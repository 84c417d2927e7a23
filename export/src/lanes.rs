//! Finds a lane for each of some slices that may overlap, since those of one track must nest.

use std::collections::BTreeSet;

/// The lanes that are not taken, by number. Slices may come in any order; in order of start they
/// need the fewest.
#[derive(Default)]
pub struct Pool {
    /// When each lane's last slice ends.
    busy_until_ns: BTreeSet<(u64, u64)>,
    /// In place of that set, while it would have one member.
    only: Option<(u64, u64)>,
}

impl Pool {
    /// The tightest fit, which leaves the lanes that fell idle earlier to slices that come late.
    #[inline]
    pub fn take_free(&mut self, start_ns: u64) -> Option<u64> {
        if let Some((_, lane)) = self.only.take_if(|&mut (end_ns, _)| end_ns <= start_ns) {
            return Some(lane);
        }
        self.busy_until_ns.extend(self.only.take());
        let free = *self.busy_until_ns.range(..=(start_ns, u64::MAX)).next_back()?;
        self.busy_until_ns.take(&free).map(|(_, lane)| lane)
    }

    #[inline]
    pub fn give_back(&mut self, lane: u64, end_ns: u64) {
        if self.busy_until_ns.is_empty() {
            self.only = Some((end_ns, lane));
        } else {
            self.busy_until_ns.insert((end_ns, lane));
        }
    }
}
