//! Remembers where recent calls of functions led, so that the next such call needs no search.
//!
//! An edge is known by the calling path, the hook's return address and its distance from the caller's
//! slot. The same again is sure to be a call from a frame that is still open.

use std::ptr;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use super::Frame;
use crate::event::Hook;
use crate::memory;
use crate::tree::Path;

const INDEX_BITS: u32 = 12;
const COUNT: usize = 1 << INDEX_BITS;

#[derive(Clone, Copy)]
struct Edge {
    parent: *const Path,
    signature: usize,
    function: usize,
    path: Option<&'static Path>,
    /// From the hook's stack pointer to the function's slot.
    frame_bytes: usize,
}

/// Zeros are an empty table.
pub struct Edges {
    edges: [Edge; COUNT],
    /// The edges that are in use, so that clearing touches no other page.
    used: [u16; COUNT],
    used_count: usize,
}

impl Edges {
    pub fn new() -> Option<Box<Self>> {
        // SAFETY: zeros are valid for every field.
        Some(unsafe { memory::try_zeroed()?.assume_init() })
    }

    /// The callee's path and slot.
    #[inline(always)]
    pub fn find(&self, parent: &Frame, hook: &Hook) -> Option<(&'static Path, usize)> {
        let (index, signature) = place(parent, hook);
        let edge = &self.edges[index];
        let is_it = ptr::eq(edge.parent, parent.path)
            && edge.signature == signature
            && edge.function == hook.function;
        if !is_it {
            return None;
        }
        // SAFETY: an edge that has a parent has a path.
        Some((unsafe { edge.path.unwrap_unchecked() }, hook.stack.wrapping_add(edge.frame_bytes)))
    }

    pub fn insert(&mut self, parent: &Frame, hook: &Hook, path: &'static Path) {
        let (index, signature) = place(parent, hook);
        let edge = &mut self.edges[index];
        if edge.path.is_none() && self.used_count < COUNT {
            self.used[self.used_count] = index as u16;
            self.used_count += 1;
        }
        // A signal handler may jump away at any point, so the parent goes first and comes last.
        edge.parent = ptr::null();
        compiler_fence(SeqCst);
        let frame_bytes = hook.slot.wrapping_sub(hook.stack);
        *edge = Edge { signature, function: hook.function, path: Some(path), frame_bytes, ..*edge };
        compiler_fence(SeqCst);
        edge.parent = parent.path;
    }

    pub fn clear(&mut self) {
        for &index in self.used.iter().take(self.used_count) {
            let edge = &mut self.edges[usize::from(index) % COUNT];
            edge.parent = ptr::null();
            compiler_fence(SeqCst);
            edge.path = None;
        }
        self.used_count = 0;
    }
}

#[inline(always)]
fn place(parent: &Frame, hook: &Hook) -> (usize, usize) {
    let signature = hook.caller ^ parent.slot.wrapping_sub(hook.stack).rotate_right(24);
    let mixed = (signature ^ ptr::from_ref(parent.path).addr()).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed >> (usize::BITS - INDEX_BITS), signature)
}
