//! Asks for huge pages behind large blocks, and explains a lack of memory.
//!
//! A dependency graph fills a gigabyte, and taking that from the kernel 4 KiB at a time is a good
//! part of the time to build it.

use std::alloc::{GlobalAlloc, Layout, System};

const PAGE_BYTES: usize = 4096;
const LARGE_BYTES: usize = 4 << 20;

struct Advising;

#[global_allocator]
static ALLOCATOR: Advising = Advising;

/// Keeps freed memory for the next process of a job. Otherwise each has its buffers faulted in anew,
/// which is a sixth of the time of a report.
pub fn keep_freed_blocks() {
    // SAFETY: these only tune `malloc`.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BYTES as libc::c_int);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 32 << 20);
    }
}

/// In place of Rust's abort, which would dump as much core as there is memory.
#[cold]
fn give_up() -> ! {
    const MESSAGE: &str = "roctap: out of memory; raise `ulimit -v` or the job's limit, or read a part \
        of the input, such as one rank's file\n";
    // SAFETY: the text is readable.
    unsafe { libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len()) };
    crate::launch::ending::end_now()
}

/// All its pages are advised, as a mapping that is split could not be grown in place.
fn advise(block: *mut u8, bytes: usize) -> *mut u8 {
    if block.is_null() {
        give_up();
    } else if bytes >= LARGE_BYTES {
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
