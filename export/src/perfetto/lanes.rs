//! Spreads slices that may overlap over several tracks, since those of one track must nest.

use super::writer::{Details, Phase, Track, Writer};
use crate::lanes::Pool;

/// Tracks of one name. Slices may come in any order; in order of start they take the fewest.
pub struct Lanes {
    parent: Track,
    name: String,
    pool: Pool,
}

impl Lanes {
    pub fn new(parent: Track, name: String) -> Self {
        Self { parent, name, pool: Pool::default() }
    }

    /// With no end, the slice is unfinished and keeps its lane.
    pub fn slice(
        &mut self,
        writer: &mut Writer,
        start_ns: u64,
        end_ns: Option<u64>,
        details: impl FnOnce(&mut Details),
    ) {
        let free = self.pool.take_free(start_ns).map(Track);
        let track = free.unwrap_or_else(|| writer.child_track(self.parent, &self.name));
        writer.event(track, Phase::Begin, start_ns, details);
        if let Some(end_ns) = end_ns {
            writer.event(track, Phase::End, end_ns, |_| {});
            self.pool.give_back(track.0, end_ns);
        }
    }
}
