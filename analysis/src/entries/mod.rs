//! An image's functions, regions, ranges, calls, kernels and copies as one list, to be searched by
//! time and predicate.
//!
//! Unlike a [`Visitor`](crate::Visitor), the list is held in memory, at about 110 bytes an entry.
//!
//! ```no_run
//! use roctap_analysis::entries::Entries;
//! use roctap_analysis::{Kind, Recording};
//!
//! # fn main() -> Result<(), roctap_analysis::Unreadable> {
//! for image in Recording::open("run".as_ref())?.images() {
//!     let image = image?;
//!     let entries = Entries::of(&image)?;
//!     // Which kernels ran one second in, and who launched them?
//!     let time_ns = image.process.start_ns + 1_000_000_000;
//!     for kernel in entries.query(time_ns..=time_ns, |entry| entry.kind == Kind::Kernel) {
//!         let callers: Vec<_> = entries.ancestors(kernel).map(|entry| &*entry.name).collect();
//!         println!("{} from {}", kernel.name, callers.join(" < "));
//!     }
//! }
//! # Ok(())
//! # }
//! ```

mod gather;
mod nesting;

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use crate::{Image, Kind, Unreadable};

/// A search skips this many entries at once, if all of them ended too early.
const BLOCK: usize = 256;

/// Something that took time on a thread or a GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Its position in [`Entries::all`].
    pub id: usize,
    /// What it is. A mark is a range of no length.
    pub kind: Kind,
    /// Demangled.
    pub name: Arc<str>,
    /// Its process.
    pub pid: u32,
    /// The thread that ran it, opened it or launched it.
    pub thread: u32,
    /// For a kernel or copy, its device's position among the GPUs, if that was recorded.
    pub gpu: Option<u32>,
    /// A kernel's hardware queue.
    pub queue: Option<u64>,
    /// How many ancestors it has.
    pub depth: u32,
    /// The id of the innermost entry of its thread that contains it, or of the call that launched
    /// it. A range from `roctxRangeStartA` neither has a parent nor is one.
    pub parent: Option<usize>,
    /// That of the API call which it is, or which opened or launched it, or 0.
    pub correlation_id: u64,
    /// When it began. For an unfinished kernel, when it was queued.
    pub begin_ns: u64,
    /// When it ended or, if it never did, the last time in the list.
    pub end_ns: u64,
    /// Whether it ended.
    pub is_finished: bool,
}

/// The entries of one image. The ROCTx calls that open and close a range are not among them, as
/// the range stands for them.
#[derive(Debug)]
pub struct Entries {
    entries: Vec<Entry>,
    /// For each block of `entries`.
    latest_end_ns: Vec<u64>,
}

impl Entries {
    /// Reads the image once.
    pub fn of(image: &Image) -> Result<Self, Unreadable> {
        let entries = nesting::arrange(gather::read(image)?);
        let blocks = entries.chunks(BLOCK);
        let latest_end_ns = blocks.filter_map(|it| it.iter().map(|it| it.end_ns).max()).collect();
        Ok(Self { entries, latest_end_ns })
    }

    /// In the order of their begins, with what contains others before them.
    pub fn all(&self) -> &[Entry] {
        &self.entries
    }

    /// Those that `is_wanted` accepts, among the entries that are under way at some instant of
    /// `time_ns`. An entry is under way at both of its ends. The order is that of [`Self::all`].
    pub fn query(
        &self,
        time_ns: impl RangeBounds<u64>,
        mut is_wanted: impl FnMut(&Entry) -> bool,
    ) -> impl Iterator<Item = &Entry> {
        let first_ns = match time_ns.start_bound() {
            Bound::Included(&ns) => Some(ns),
            Bound::Excluded(ns) => ns.checked_add(1),
            Bound::Unbounded => Some(0),
        };
        let last_ns = match time_ns.end_bound() {
            Bound::Included(&ns) => Some(ns),
            Bound::Excluded(ns) => ns.checked_sub(1),
            Bound::Unbounded => Some(u64::MAX),
        };
        let (first_ns, begun) = match first_ns.zip(last_ns) {
            Some((first_ns, last_ns)) if first_ns <= last_ns => {
                (first_ns, self.entries.partition_point(|entry| entry.begin_ns <= last_ns))
            }
            _ => (0, 0),
        };
        let blocks = self.entries[..begun].chunks(BLOCK).zip(&self.latest_end_ns);
        let blocks = blocks.filter(move |&(_, &end_ns)| end_ns >= first_ns);
        let entries = blocks.flat_map(|(block, _)| block);
        entries.filter(move |entry| entry.end_ns >= first_ns && is_wanted(entry))
    }

    /// Its parent, that one's parent, and so on.
    pub fn ancestors(&self, entry: &Entry) -> impl Iterator<Item = &Entry> + use<'_> {
        let parent = |entry: &Entry| self.entries.get(entry.parent?);
        std::iter::successors(parent(entry), move |entry| parent(entry))
    }
}
