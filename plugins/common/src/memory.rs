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
