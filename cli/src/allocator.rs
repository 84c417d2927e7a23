//! Asks for huge pages behind large blocks.
//!
//! A dependency graph fills a gigabyte, and taking that from the kernel 4 KiB at a time is a good
//! part of the time to build it.

use std::alloc::{GlobalAlloc, Layout, System};

const PAGE_BYTES: usize = 4096;
const LARGE_BYTES: usize = 4 << 20;

struct Advising;

#[global_allocator]
static ALLOCATOR: Advising = Advising;

/// All its pages are advised, as a mapping that is split could not be grown in place.
fn advise(block: *mut u8, bytes: usize) -> *mut u8 {
    if bytes >= LARGE_BYTES && !block.is_null() {
        let before = block.addr() % PAGE_BYTES;
        // SAFETY: the pages hold the block, and this advice changes no contents.
        unsafe {
            libc::madvise(block.wrapping_sub(before).cast(), before + bytes, libc::MADV_HUGEPAGE)
        };
    }
    block
}

// SAFETY: every call is passed on unchanged.
unsafe impl GlobalAlloc for Advising {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller vouches for the layout.
        advise(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller vouches for the layout.
        advise(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block and the sizes.
        advise(unsafe { System.realloc(block, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller vouches for the block.
        unsafe { System.dealloc(block, layout) }
    }
}
