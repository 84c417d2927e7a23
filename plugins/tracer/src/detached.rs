//! Counts what runs beside the call that began it: kernels, copies and started ROCTx ranges.
//!
//! Any thread may see such work end, even after the one that began it has. So it is counted in
//! trees that belong to no thread, and that name its place in the other's. A thread borrows one.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use roctap_plugin_common::output;
use roctap_recording::tree::{COPIED_BYTES, Role};
use roctap_support::guard;

use crate::event::{Callee, Name};
use crate::tree::{Position, Tree};
use crate::{memory, plan};

static IDLE_TREES: [AtomicPtr<Tree>; 64] = [const { AtomicPtr::new(ptr::null_mut()) }; _];

/// Counts one piece of work. A copy also has a size.
pub fn count(parent: Position, callee: Callee, ns: u64, bytes: Option<u64>) {
    guard(|| {
        let recorder = output::recorder()?;
        let mut tree = borrow().or_else(|| {
            let mut tree = memory::try_box(Tree::new(recorder)?)?;
            plan::begin().write_once(&mut tree.table);
            output::note_event();
            Some(tree)
        })?;
        if add(&mut tree, parent, callee, ns, bytes).is_none() {
            recorder.count_lost();
        }
        give_back(tree);
        Some(())
    });
}

fn add(
    tree: &mut Tree,
    parent: Position,
    callee: Callee,
    ns: u64,
    bytes: Option<u64>,
) -> Option<()> {
    let site = tree.find_site(callee).or_else(|| tree.add_site(callee, |_| ()))?;
    let known = tree.find_path(parent, site, Role::Exact);
    let path = known.or_else(|| tree.add_path(parent, site, (Role::Exact, 0)))?;
    path.counters.timed.add(ns);
    path.counters.entered.update(|count| count + 1);
    if let Some(bytes) = bytes {
        let known = tree.find_measurement(path, COPIED_BYTES);
        known.or_else(|| tree.add_measurement(path, COPIED_BYTES))?.add(bytes);
    }
    Some(())
}

fn borrow() -> Option<Box<Tree>> {
    let mut taken = IDLE_TREES.iter().map(|place| place.swap(ptr::null_mut(), AcqRel));
    // SAFETY: it is a box from `give_back`, and the swap made this its only owner.
    taken.find(|tree| !tree.is_null()).map(|tree| unsafe { Box::from_raw(tree) })
}

fn give_back(tree: Box<Tree>) {
    let tree = Box::into_raw(tree);
    let fill =
        |place: &AtomicPtr<_>| place.compare_exchange(ptr::null_mut(), tree, AcqRel, Relaxed);
    if !IDLE_TREES.iter().any(|place| fill(place).is_ok()) {
        // SAFETY: it is the box above, which nothing else has seen.
        drop(unsafe { Box::from_raw(tree) });
    }
}

/// The trees and the places in them are the parent's.
pub fn after_fork() {
    IDLE_TREES.iter().for_each(|place| place.store(ptr::null_mut(), Relaxed));
    if FURTHEST.load(Relaxed) > 0 {
        let open = STARTED.iter().filter(|entry| entry.id.load(Relaxed) != FREE);
        open.for_each(|entry| entry.id.store(FREE, Relaxed));
    }
}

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
