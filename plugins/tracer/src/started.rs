//! The ROCTx ranges that have been started, and that any thread may stop.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use crate::event::Name;
use crate::tree::Position;

/// A range between `roctxRangeStartA` and `roctxRangeStop`.
#[derive(Clone, Copy)]
pub struct StartedRange {
    pub parent: Position,
    pub name: Name,
    pub start_ns: u64,
    /// Whether the timeline has its start, and so needs its stop.
    pub is_drawn: bool,
}

struct Entry {
    /// The range's id inverted, or one of the constants.
    id: AtomicU64,
    parent: AtomicU64,
    name: AtomicPtr<roctap_support::names::Name>,
    /// With `is_drawn` in its lowest bit.
    start: AtomicU64,
}

const FREE: u64 = 0;
const FILLING: u64 = 1;

/// The open ranges, each at the first free place from that of its id.
static STARTED: [Entry; 1 << 16] = [const {
    let name = AtomicPtr::new(ptr::null_mut());
    Entry { id: AtomicU64::new(FREE), parent: AtomicU64::new(0), name, start: AtomicU64::new(0) }
}; _];

/// The most places that a range has had to try.
static FURTHEST: AtomicUsize = AtomicUsize::new(0);

fn places(id: u64) -> impl Iterator<Item = &'static Entry> {
    (0..STARTED.len()).map(move |step| &STARTED[(id as usize).wrapping_add(step) % STARTED.len()])
}

impl StartedRange {
    /// Gives `false` if too many are open.
    pub fn keep(self, id: u64) -> bool {
        let claim =
            |entry: &Entry| entry.id.compare_exchange(FREE, FILLING, Acquire, Relaxed).is_ok();
        let Some((step, entry)) = places(id).enumerate().find(|(_, entry)| claim(entry)) else {
            return false;
        };
        if FURTHEST.load(Relaxed) <= step {
            FURTHEST.fetch_max(step + 1, Relaxed);
        }
        entry.parent.store(self.parent.to_word(), Relaxed);
        entry.name.store(ptr::from_ref(self.name.0).cast_mut(), Relaxed);
        entry.start.store(self.start_ns << 1 | u64::from(self.is_drawn), Relaxed);
        entry.id.store(!id, Release);
        true
    }

    pub fn take(id: u64) -> Option<Self> {
        let claim =
            |entry: &&Entry| entry.id.compare_exchange(!id, FILLING, Acquire, Relaxed).is_ok();
        let entry =
            places(id).take(FURTHEST.load(Relaxed)).filter(|_| !id > FILLING).find(claim)?;
        let (start, parent) =
            (entry.start.load(Relaxed), Position::from_word(entry.parent.load(Relaxed)));
        // SAFETY: a filled entry has a name, and names are never freed.
        let name = Name(unsafe { &*entry.name.load(Relaxed) });
        entry.id.store(FREE, Release);
        Some(Self { parent, name, start_ns: start >> 1, is_drawn: start & 1 == 1 })
    }
}

/// The open ranges are the parent's.
pub fn after_fork() {
    if FURTHEST.load(Relaxed) > 0 {
        let open = STARTED.iter().filter(|entry| entry.id.load(Relaxed) != FREE);
        open.for_each(|entry| entry.id.store(FREE, Relaxed));
    }
}
