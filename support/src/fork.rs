//! State that a child does not inherit, even where no `pthread_atfork` handler runs.

use std::ptr;

/// Words that the kernel clears in the child of any kind of `fork`, once [`Self::watch`] has run.
/// As a static it must start as zeros, since only memory that no file backs is cleared.
#[repr(align(4096))]
pub struct ClearedByFork<T>(pub T);

impl<T> ClearedByFork<T> {
    /// Kernels before 4.14 refuse, and then a child has its parent's words.
    ///
    /// # Safety
    /// Zeros are a valid `T`, and it can change through a shared reference.
    pub unsafe fn watch(&'static self) {
        let pages = ptr::from_ref(self).cast_mut().cast();
        // SAFETY: the pages hold nothing else.
        unsafe { libc::madvise(pages, size_of::<Self>(), libc::MADV_WIPEONFORK) };
    }
}
