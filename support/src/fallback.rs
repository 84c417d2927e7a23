//! The program's `malloc`, with a little in reserve.
//!
//! A failed allocation aborts a Rust library, and a program may run out of memory and still end in
//! good order. It may also call `exit` from a signal handler that has interrupted `malloc`. The reserve
//! carries the library through either exit. It is never reused.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering::Relaxed};

static RESERVE: [AtomicU8; 512 << 10] = [const { AtomicU8::new(0) }; _];
static USED: AtomicUsize = AtomicUsize::new(0);

/// The thread that is ending the process, or zero.
static EXITING: AtomicU64 = AtomicU64::new(0);

/// A global allocator for a library that may call `malloc`.
pub struct MallocWithReserve;

impl MallocWithReserve {
    /// Has the calling thread, which is in `exit`, keep out of `malloc` while half the reserve is left.
    pub fn spare_malloc() {
        // SAFETY: takes no argument.
        EXITING.store(unsafe { libc::pthread_self() }, Relaxed);
    }
}

/// Zeroed memory that ends within the first `limit` bytes of the reserve.
fn reserve(layout: Layout, limit: usize) -> Option<*mut u8> {
    let padded = layout.size() + layout.align();
    let take = |used: usize| used.checked_add(padded).filter(|&end| end <= limit);
    let used = USED.fetch_update(Relaxed, Relaxed, take).ok()?;
    let start = RESERVE.as_ptr().cast::<u8>().cast_mut().wrapping_add(used);
    Some(start.map_addr(|address| address.next_multiple_of(layout.align())))
}

fn if_exiting(layout: Layout) -> Option<*mut u8> {
    let exiting = EXITING.load(Relaxed);
    // SAFETY: takes no argument.
    let is_exiting = exiting != 0 && exiting == unsafe { libc::pthread_self() };
    is_exiting.then(|| reserve(layout, RESERVE.len() / 2))?
}

fn allocate(layout: Layout, system: impl FnOnce() -> *mut u8) -> *mut u8 {
    if_exiting(layout).unwrap_or_else(|| or_reserve(system(), layout))
}

/// Gives zeroed memory, or null, in place of a null block.
pub(crate) fn or_reserve(block: *mut u8, layout: Layout) -> *mut u8 {
    if block.is_null() { reserve(layout, RESERVE.len()).unwrap_or(block) } else { block }
}

pub(crate) fn is_reserved(block: *mut u8) -> bool {
    RESERVE.as_ptr_range().contains(&block.cast_const().cast())
}

// SAFETY: a block is the system's, or a part of the reserve that fits and is given out once.
unsafe impl GlobalAlloc for MallocWithReserve {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: here and below, the caller vouches for the arguments.
        allocate(layout, || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        allocate(layout, || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if is_reserved(block) {
            return;
        }
        // SAFETY: as above, and the place is fresh and fits a pointer.
        unsafe {
            match if_exiting(Layout::new::<*mut u8>()) {
                // A leak checker would fail the program for a block that nothing points to.
                Some(place) => place.cast::<*mut u8>().write_volatile(block),
                None => System.dealloc(block, layout),
            }
        }
    }
}
