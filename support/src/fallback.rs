//! The program's `malloc`, with a little in reserve.
//!
//! A failed allocation aborts a Rust library, and a program may run out of memory and still end in
//! good order. The reserve carries the library through that exit. It is never reused.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};

static RESERVE: [AtomicU8; 512 << 10] = [const { AtomicU8::new(0) }; _];
static USED: AtomicUsize = AtomicUsize::new(0);

/// A global allocator for a library that may call `malloc`.
pub struct MallocWithReserve;

/// Zeroed memory, or null.
fn or_reserve(block: *mut u8, layout: Layout) -> *mut u8 {
    if !block.is_null() {
        return block;
    }
    let padded = layout.size() + layout.align();
    let take = |used: usize| used.checked_add(padded).filter(|&end| end <= RESERVE.len());
    USED.fetch_update(Relaxed, Relaxed, take).map_or(ptr::null_mut(), |used| {
        let start = RESERVE.as_ptr().cast::<u8>().cast_mut().wrapping_add(used);
        start.map_addr(|address| address.next_multiple_of(layout.align()))
    })
}

fn is_reserved(block: *mut u8) -> bool {
    RESERVE.as_ptr_range().contains(&block.cast_const().cast())
}

// SAFETY: a block is the system's, or a part of the reserve that fits and is given out once.
unsafe impl GlobalAlloc for MallocWithReserve {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: here and below, the caller vouches for the arguments.
        or_reserve(unsafe { System.alloc(layout) }, layout)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_reserve(unsafe { System.alloc_zeroed(layout) }, layout)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !is_reserved(block) {
            // SAFETY: as above.
            unsafe { System.dealloc(block, layout) };
        }
    }
}
