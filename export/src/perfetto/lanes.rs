//! Spreads slices that may overlap over several tracks, since those of one track must nest.

use std::collections::BTreeSet;

use super::writer::{Details, Phase, Track, Writer};

/// Tracks of one name. Slices may come in any order; in order of start they take the fewest.
pub struct Lanes {
    parent: Track,
    name: String,
    /// When each lane's last slice ends.
    busy_until_ns: BTreeSet<(u64, Track)>,
}

impl Lanes {
    pub fn new(parent: Track, name: String) -> Self {
        Self { parent, name, busy_until_ns: BTreeSet::new() }
    }

    /// With no end, the slice is unfinished and keeps its lane.
    pub fn slice(
        &mut self,
        writer: &mut Writer,
        start_ns: u64,
        end_ns: Option<u64>,
        details: impl FnOnce(&mut Details),
    ) {
        // The tightest fit, which leaves the lanes that fell idle earlier to slices that come late.
        let free = self.busy_until_ns.range(..=(start_ns, Track(u64::MAX))).next_back().copied();
        let track = match free.and_then(|lane| self.busy_until_ns.take(&lane)) {
            Some((_, track)) => track,
            None => writer.child_track(self.parent, &self.name),
        };
        writer.event(track, Phase::Begin, start_ns, details);
        if let Some(end_ns) = end_ns {
            writer.event(track, Phase::End, end_ns, |_| {});
            self.busy_until_ns.insert((end_ns, track));
        }
    }
}
