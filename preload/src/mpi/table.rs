//! What is kept for each of the program's handles.

use std::cell::UnsafeCell;

use roctap_support::trie::{Trie, mix};

/// It takes no lock, and memory only for a handle that it has never seen. MPI reuses its handles.
pub struct Table<T: 'static>(Trie<(u64, T)>);

impl<T: Default + Sync> Table<T> {
    pub const fn new() -> Self {
        Self(Trie::new())
    }

    #[inline]
    pub fn get(&self, handle: u64) -> Option<&'static T> {
        self.0.find(mix(handle), |it| it.0 == handle).map(|it| &it.1)
    }

    /// `None` only if memory has run out.
    pub fn get_or_add(&self, handle: u64) -> Option<&'static T> {
        let make = || Some((handle, T::default()));
        self.0.find_or_add(mix(handle), |it| it.0 == handle, make).map(|it| &it.1)
    }
}

/// A value that changes only in calls which MPI forbids while another thread uses the same handle.
pub struct Owned<T>(UnsafeCell<Option<T>>);

// SAFETY: the program orders each change with every other use, as it must for MPI's own state.
unsafe impl<T: Send> Sync for Owned<T> {}

impl<T> Default for Owned<T> {
    fn default() -> Self {
        Self(UnsafeCell::new(None))
    }
}

impl<T: Copy> Owned<T> {
    pub fn get(&self) -> Option<T> {
        // SAFETY: no reference to the value is ever made, and no other thread is changing it.
        unsafe { *self.0.get() }
    }

    pub fn set(&self, value: Option<T>) {
        // SAFETY: as above, and none is reading it.
        unsafe { *self.0.get() = value };
    }
}
