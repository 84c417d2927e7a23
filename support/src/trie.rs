//! A set that only grows, for lookups on per-event paths.
//!
//! It takes no lock and lives in the [`arena`], so a signal handler may use it while the thread
//! that it interrupted is doing so. A value never moves.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::{AtomicPtr, arena};

const ROOT_BITS: u32 = 12;
const CHILD_BITS: u32 = 2;

/// Values by their hash, whose high bits must be well mixed.
pub struct Trie<T: 'static> {
    roots: [AtomicPtr<Node<T>>; 1 << ROOT_BITS],
}

struct Node<T> {
    hash: u64,
    value: T,
    children: [AtomicPtr<Node<T>>; 1 << CHILD_BITS],
}

impl<T: Sync> Trie<T> {
    /// An empty one, for a static.
    #[allow(clippy::new_without_default, reason = "it is too large for a stack")]
    pub const fn new() -> Self {
        Self { roots: [const { AtomicPtr::new(ptr::null_mut()) }; _] }
    }

    /// The value with that hash for which `is_it` holds.
    #[inline]
    pub fn find(&self, hash: u64, is_it: impl Fn(&T) -> bool) -> Option<&'static T> {
        self.search(hash, &is_it).ok()
    }

    /// As [`Self::find`], but adds what `make` gives if there is none. If another thread adds an
    /// equal value meanwhile, that one is the result.
    pub fn find_or_add(
        &self,
        hash: u64,
        is_it: impl Fn(&T) -> bool,
        make: impl FnOnce() -> Option<T>,
    ) -> Option<&'static T> {
        if let Some(found) = self.find(hash, &is_it) {
            return Some(found);
        }
        let children = Default::default();
        let node = ptr::from_mut(arena::keep(Node { hash, value: make()?, children })?);
        loop {
            match self.search(hash, &is_it) {
                Ok(found) => return Some(found),
                Err(slot) => _ = slot.compare_exchange(ptr::null_mut(), node, AcqRel, Acquire),
            }
        }
    }

    /// The value, or the empty slot where it belongs.
    #[inline]
    fn search(
        &self,
        hash: u64,
        is_it: &impl Fn(&T) -> bool,
    ) -> Result<&'static T, &AtomicPtr<Node<T>>> {
        let mut path = hash.rotate_left(ROOT_BITS);
        let mut slot = &self.roots[path as usize % self.roots.len()];
        // SAFETY: a slot is null, or holds a node that is complete and never freed.
        while let Some(node) = unsafe { slot.load(Acquire).as_ref::<'static>() } {
            if node.hash == hash && is_it(&node.value) {
                return Ok(&node.value);
            }
            path = path.rotate_left(CHILD_BITS);
            slot = &node.children[path as usize % node.children.len()];
        }
        Err(slot)
    }
}

/// A hash of one word. The constant is 2^64 divided by the golden ratio.
#[inline]
pub fn mix(word: u64) -> u64 {
    let product = u128::from(word) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}
