//! Counts what runs beside the call that began it: kernels, copies and started ROCTx ranges.
//!
//! Any thread may see such work end, even after the one that began it has. So it is counted in
//! trees that belong to no thread, and that name its place in the other's. A thread borrows one.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use roctap_plugin_common::{memory, output};
use roctap_recording::tree::{COPIED_BYTES, Role};
use roctap_support::guard;

use crate::event::Callee;
use crate::plan;
use crate::tree::{Position, Tree};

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

/// The trees are the parent's.
pub fn after_fork() {
    IDLE_TREES.iter().for_each(|place| place.store(ptr::null_mut(), Relaxed));
}
