//! Passes boxes between threads with no lock and no allocation.

use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::atomics::{AtomicBool, AtomicPtr};

/// A value with room for the stack's link.
#[repr(C)]
pub struct Node<T> {
    next: *mut Node<T>,
    value: T,
}

// SAFETY: the link means something only while a stack owns the node.
unsafe impl<T: Send> Send for Node<T> {}

impl<T> Node<T> {
    pub fn into_value(self) -> T {
        self.value
    }
}

impl<T> Deref for Node<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Node<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// Any thread may push. One at a time removes, so a node cannot leave and return unseen.
pub struct Stack<T: Send> {
    top: AtomicPtr<Node<T>>,
    removing: AtomicBool,
}

impl<T: Send> Stack<T> {
    pub const fn new() -> Self {
        Self { top: AtomicPtr::new(ptr::null_mut()), removing: AtomicBool::new(false) }
    }

    pub fn node(value: T) -> Box<Node<T>> {
        Box::new(Node { next: ptr::null_mut(), value })
    }

    pub fn push(&self, node: Box<Node<T>>) {
        let node = Box::into_raw(node);
        let _ = self.top.fetch_update(Release, Relaxed, |top| {
            // SAFETY: the node is still ours until the update succeeds.
            unsafe { (*node).next = top };
            Some(node)
        });
    }

    /// The newest node. Gives `None` too if another thread is removing one.
    pub fn pop(&self) -> Option<Box<Node<T>>> {
        if self.removing.swap(true, Acquire) {
            return None;
        }
        // SAFETY: only this thread removes, so the top node stays alive and keeps its link.
        let popped =
            self.top.fetch_update(Acquire, Acquire, |top| Some(unsafe { top.as_ref() }?.next));
        self.removing.store(false, Release);
        // SAFETY: it came from `Box::into_raw`, and has just left the stack.
        popped.ok().map(|node| unsafe { Box::from_raw(node) })
    }

    /// Has the processor fetch the first `bytes` of the newest value, which will soon be written.
    #[inline]
    pub fn prefetch(&self, bytes: usize) {
        const LINE_BYTES: usize = 64;
        let top = self.top.load(Relaxed).addr();
        let end = if top == 0 { 0 } else { top + std::mem::offset_of!(Node<T>, value) + bytes };
        for line in (top & !(LINE_BYTES - 1)..end).step_by(LINE_BYTES) {
            // SAFETY: a prefetch cannot fault, even if the node has gone.
            unsafe {
                std::arch::asm!("prefetchw [{}]", in(reg) line, options(nostack, preserves_flags, readonly));
            }
        }
    }

    /// Empties the stack, oldest node first. Gives nothing if another thread is removing one.
    pub fn drain(&self, mut take: impl FnMut(Box<Node<T>>)) {
        if self.removing.swap(true, Acquire) {
            return;
        }
        let (mut newest, mut oldest) = (self.top.swap(ptr::null_mut(), Acquire), ptr::null_mut());
        self.removing.store(false, Release);
        // SAFETY: the swap made this thread the only owner of the chain of boxes.
        unsafe {
            while !newest.is_null() {
                let older = std::mem::replace(&mut (*newest).next, oldest);
                (oldest, newest) = (newest, older);
            }
            while !oldest.is_null() {
                let node = Box::from_raw(oldest);
                oldest = node.next;
                take(node);
            }
        }
    }
}

impl<T: Send> Drop for Stack<T> {
    fn drop(&mut self) {
        self.drain(drop);
    }
}
