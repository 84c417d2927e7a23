//! Spreads slices that may overlap over several tracks, since those of one track must nest.

use std::collections::BTreeSet;

use super::writer::{Details, Phase, Track, Writer};

/// Tracks of one name. Slices may come in any order; in order of start they take the fewest.
pub struct Lanes {
    parent: Track,
    name: String,
    /// When each lane's last slice ends.
    busy_until_ns: BTreeSet<(u64, Track)>,
    /// In place of that set, while it would have one member.
    only: Option<(u64, Track)>,
}

impl Lanes {
    pub fn new(parent: Track, name: String) -> Self {
        Self { parent, name, busy_until_ns: BTreeSet::new(), only: None }
    }

    /// With no end, the slice is unfinished and keeps its lane.
    pub fn slice(
        &mut self,
        writer: &mut Writer,
        start_ns: u64,
        end_ns: Option<u64>,
        details: impl FnOnce(&mut Details),
    ) {
        let track =
            self.take_free(start_ns).unwrap_or_else(|| writer.child_track(self.parent, &self.name));
        writer.event(track, Phase::Begin, start_ns, details);
        if let Some(end_ns) = end_ns {
            writer.event(track, Phase::End, end_ns, |_| {});
            self.give_back((end_ns, track));
        }
    }

    /// The tightest fit, which leaves the lanes that fell idle earlier to slices that come late.
    #[inline]
    fn take_free(&mut self, start_ns: u64) -> Option<Track> {
        if let Some((_, track)) = self.only.take_if(|&mut (end_ns, _)| end_ns <= start_ns) {
            return Some(track);
        }
        self.busy_until_ns.extend(self.only.take());
        let free = *self.busy_until_ns.range(..=(start_ns, Track(u64::MAX))).next_back()?;
        self.busy_until_ns.take(&free).map(|(_, track)| track)
    }

    #[inline]
    fn give_back(&mut self, lane: (u64, Track)) {
        if self.busy_until_ns.is_empty() {
            self.only = Some(lane);
        } else {
            self.busy_until_ns.insert(lane);
        }
    }
}
