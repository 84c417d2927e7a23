//! Remembers where recent calls of functions led, so that the next such call needs no search.
//!
//! An edge is known by the calling path, the hook's return address and its distance from the caller's
//! slot. The same again is sure to be a call from a frame that is still open.
//!
//! A small table stands in front. Its index comes from the hook's arguments alone, so one call's
//! lookup need not wait for the last one's result, which takes a third off a skipped call.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use roctap_plugin_common::memory;
use roctap_recording::tree::Counters;

use super::Frame;
use crate::event::Hook;
use crate::tree::Path;

const ALL_BITS: u32 = 12;
const LATEST_BITS: u32 = 8;

/// Where a call goes that has been seen before.
#[derive(Clone, Copy)]
pub struct Known {
    pub path: &'static Path,
    /// The path's, which saves a load that a store would wait for.
    pub counters: &'static Counters<Cell<u64>>,
    /// From the hook's stack pointer to the function's slot.
    pub frame_bytes: usize,
}

#[derive(Clone, Copy)]
struct Edge {
    parent: *const Path,
    signature: usize,
    function: usize,
    known: MaybeUninit<Known>,
}

/// Zeros are an empty table.
pub struct Edges {
    latest: [Edge; 1 << LATEST_BITS],
    all: [Edge; 1 << ALL_BITS],
    /// Those of `all` that are in use, so that clearing touches no other page.
    used: [u16; 1 << ALL_BITS],
    used_count: usize,
}

impl Edge {
    #[inline(always)]
    fn leads(&self, parent: &Frame, hook: &Hook) -> Option<&Known> {
        let is_it = ptr::eq(self.parent, parent.path)
            && self.signature == signature(parent, hook)
            && self.function == hook.function;
        // SAFETY: an edge gets its parent only when the rest is filled.
        is_it.then(|| unsafe { self.known.assume_init_ref() })
    }

    /// A signal handler may jump away at any point.
    #[inline(always)]
    fn set(&mut self, new: Self) {
        self.parent = ptr::null();
        compiler_fence(SeqCst);
        *self = Self { parent: ptr::null(), ..new };
        compiler_fence(SeqCst);
        self.parent = new.parent;
    }
}

impl Edges {
    pub fn new() -> Option<Box<Self>> {
        // SAFETY: zeros are valid for every field.
        Some(unsafe { memory::try_zeroed()?.assume_init() })
    }

    #[inline(always)]
    pub fn find_latest(&self, parent: &Frame, hook: &Hook) -> Option<&Known> {
        self.latest[latest_index(hook)].leads(parent, hook)
    }

    /// What this finds, [`Self::find_latest`] then does too.
    #[inline(always)]
    pub fn find(&mut self, parent: &Frame, hook: &Hook) -> Option<Known> {
        let edge = &self.all[index(parent, hook)];
        let known = *edge.leads(parent, hook)?;
        self.latest[latest_index(hook)].set(*edge);
        Some(known)
    }

    pub fn insert(&mut self, parent: &Frame, hook: &Hook, path: &'static Path) {
        let index = index(parent, hook);
        if self.all[index].parent.is_null() && self.used_count < self.used.len() {
            self.used[self.used_count] = index as u16;
            self.used_count += 1;
        }
        let frame_bytes = hook.slot.wrapping_sub(hook.stack);
        let known = MaybeUninit::new(Known { path, counters: path.counters, frame_bytes });
        let (signature, function) = (signature(parent, hook), hook.function);
        self.all[index].set(Edge { parent: parent.path, signature, function, known });
    }

    pub fn clear(&mut self) {
        if self.used_count > 0 {
            self.latest.iter_mut().for_each(|edge| edge.parent = ptr::null());
        }
        for &index in self.used.iter().take(self.used_count) {
            self.all[usize::from(index) % (1 << ALL_BITS)].parent = ptr::null();
        }
        self.used_count = 0;
    }
}

#[inline(always)]
fn signature(parent: &Frame, hook: &Hook) -> usize {
    hook.caller ^ parent.slot.wrapping_sub(hook.stack).rotate_right(24)
}

#[inline(always)]
fn index(parent: &Frame, hook: &Hook) -> usize {
    scatter(signature(parent, hook) ^ ptr::from_ref(parent.path).addr(), ALL_BITS)
}

#[inline(always)]
fn latest_index(hook: &Hook) -> usize {
    scatter(hook.call_site.wrapping_add(hook.stack).wrapping_add(hook.caller), LATEST_BITS)
}

#[inline(always)]
fn scatter(word: usize, bits: u32) -> usize {
    word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - bits)
}
