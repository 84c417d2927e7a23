//! Allocations that give `None` where the usual ones would abort the program.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

/// Zeros in the shape of a `T`. The pages of a large one cost nothing until they are used.
pub fn try_zeroed<T>() -> Option<Box<MaybeUninit<T>>> {
    const { assert!(size_of::<T>() > 0) };
    roctap_support::arena::could_give(size_of::<T>()).then_some(())?;
    // SAFETY: the layout has a size, and the memory is then as a box expects.
    unsafe {
        let memory = NonNull::new(alloc::alloc_zeroed(Layout::new::<T>()))?;
        Some(Box::from_raw(memory.as_ptr().cast()))
    }
}

/// Moves `value` to the heap.
pub fn try_box<T>(value: T) -> Option<Box<T>> {
    Some(Box::write(try_zeroed()?, value))
}

/// glibc takes the program's thread-local storage out of each stack, and that may be megabytes.
pub fn least_stack_bytes() -> usize {
    // Asked once, since the child of a `fork` may find the loader's lock held.
    static BYTES: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *BYTES.get_or_init(|| {
        let mut bytes = 0;
        roctap_support::link_map::for_each(|object| bytes += object.thread_local_bytes());
        bytes.next_multiple_of(4096)
    })
}
