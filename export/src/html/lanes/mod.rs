//! The boxes of the timeline, in rows in which none overlap.
//!
//! Every event is kept until there are too many. Then the grain doubles, as often as it takes: events
//! that are shorter than it are joined into [blocks](Item::absorb), and longer ones stay as they are.
//! A row's count of events and their time are exact at any grain.

mod item;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::mem::{Discriminant, discriminant};
use std::ops::Range;

use item::put_number;
pub use item::{Item, Kind};

/// As many as a browser reads in a fraction of a second.
pub const MAX_ITEMS: usize = 700_000;
/// Of one process, and of one sort of [`Spot`].
pub const MAX_TRACKS: usize = 128;
/// Of one band.
pub const MAX_ROWS: usize = 128;

/// What a track is of, in the order in which the page has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spot {
    Path,
    Queue {
        gpu: u32,
        id: u64,
    },
    Copies {
        gpu: u32,
    },
    Thread(u32),
    /// Of a thread. They are often deep, and would part its calls from the other threads'.
    Samples(u32),
}

/// The rows of a track that have one sort of event, from the top.
#[derive(Clone, Copy, Debug)]
pub enum Band {
    StartedRanges,
    Ranges,
    Frames,
    /// Calls, kernels, copies, or the steps of the critical path.
    Work,
    /// Marks, and kernels that were only queued.
    Instants,
    /// When the critical path runs through the track.
    Path,
}

const BANDS: usize = Band::Path as usize + 1;

pub type TrackId = usize;

pub struct Track {
    pub name: String,
    bands: [Vec<Vec<Item>>; BANDS],
}

impl Track {
    /// Those that have anything, without that of [`Band::Path`].
    pub fn rows(&self) -> impl Iterator<Item = &Vec<Item>> {
        self.bands[..Band::Path as usize].iter().flatten().filter(|row| !row.is_empty())
    }

    fn on_path(&self) -> &[Item] {
        self.bands[Band::Path as usize].first().map_or(&[], |row| row)
    }
}

pub struct Lanes {
    tracks: Vec<Track>,
    /// By the position of the process, which the critical path has none of.
    ids: BTreeMap<(Option<usize>, Spot), TrackId>,
    track_counts: HashMap<(Option<usize>, Discriminant<Spot>), usize>,
    items: usize,
    max_items: usize,
    grain_ns: u64,
    /// The events for which there was no track or no row.
    pub left_out: u64,
}

impl Lanes {
    pub fn new(max_items: usize) -> Self {
        let (tracks, ids, track_counts) = Default::default();
        Self { tracks, ids, track_counts, items: 0, max_items, grain_ns: 0, left_out: 0 }
    }

    /// `None` if the process has too many.
    pub fn track(
        &mut self,
        process: Option<usize>,
        spot: Spot,
        name: impl FnOnce() -> String,
    ) -> Option<TrackId> {
        if let Some(&id) = self.ids.get(&(process, spot)) {
            return Some(id);
        }
        let count = self.track_counts.entry((process, discriminant(&spot))).or_default();
        (*count < MAX_TRACKS).then(|| {
            *count += 1;
            self.ids.insert((process, spot), self.tracks.len());
            self.tracks.push(Track { name: name(), bands: Default::default() });
            self.tracks.len() - 1
        })
    }

    /// Puts it in the first row from `depth` on that is free by then.
    #[inline]
    pub fn add(&mut self, track: Option<TrackId>, band: Band, depth: usize, item: Item) {
        let Some(track) = track else { return self.left_out += 1 };
        let rows = &mut self.tracks[track].bands[band as usize];
        let is_free = |row: &Vec<Item>| row.last().is_none_or(|last| last.end_ns <= item.begin_ns);
        let Some(at) = (depth..MAX_ROWS).find(|&at| rows.get(at).is_none_or(is_free)) else {
            return self.left_out += 1;
        };
        if at >= rows.len() {
            rows.resize_with(at + 1, Vec::new);
        }
        if !rows[at].last_mut().is_some_and(|last| last.absorb(&item, self.grain_ns)) {
            rows[at].push(item);
            self.items += 1;
        }
        while self.items > self.max_items && self.coarsen() {}
    }

    /// Marks the kernel or copy that ends then, unless it has become part of a block.
    pub fn mark_critical(&mut self, track: TrackId, name: u32, end_ns: u64) {
        for row in &mut self.tracks[track].bands[Band::Work as usize] {
            let at = row.partition_point(|item| item.end_ns < end_ns);
            let is_it = |it: &&mut Item| (it.end_ns, it.name, it.count) == (end_ns, name, 1);
            if let Some(item) = row.get_mut(at).filter(is_it) {
                return item.is_critical = true;
            }
        }
    }

    /// Says whether there was a coarser grain.
    #[cold]
    fn coarsen(&mut self) -> bool {
        let Some(grain_ns) = self.grain_ns.max(1).checked_mul(2) else { return false };
        (self.grain_ns, self.items) = (grain_ns, 0);
        for row in self.tracks.iter_mut().flat_map(|track| &mut track.bands).flatten() {
            row.dedup_by(|next, kept| kept.absorb(next, grain_ns));
            row.shrink_to(2 * row.len());
            self.items += row.len();
        }
        true
    }

    /// In the page's order, each with its process.
    pub fn tracks(&self) -> impl Iterator<Item = (Option<usize>, Spot, &Track)> {
        self.ids.iter().map(|(&(process, spot), &id)| (process, spot, &self.tracks[id]))
    }

    /// From the first begin to the last end.
    pub fn span(&self) -> Option<Range<u64>> {
        let rows = || self.tracks.iter().flat_map(|track| &track.bands).flatten();
        let begin_ns = rows().filter_map(|row| row.first()).map(|item| item.begin_ns).min()?;
        Some(begin_ns..rows().filter_map(|row| row.last()).map(|item| item.end_ns).max()?)
    }

    /// The grain and every track's rows, at the finest grain that fits. Times count from `origin_ns`,
    /// which is not after the [span](Self::span)'s start.
    pub fn encode(&mut self, origin_ns: u64, max_bytes: usize) -> Vec<u8> {
        loop {
            let mut out = Vec::new();
            put_number(self.grain_ns, &mut out);
            for (.., track) in self.tracks() {
                for row in track.rows().map(Vec::as_slice).chain([track.on_path()]) {
                    put_number(row.len() as u64, &mut out);
                    row.iter().fold(origin_ns, |last_end_ns, item| {
                        item.encode(last_end_ns, &mut out);
                        item.end_ns
                    });
                }
            }
            if out.len() <= max_bytes || !self.coarsen() {
                return out;
            }
        }
    }
}
