//! Shared mappings of a file.
//!
//! Where the file system has none, private memory stands in and each change is also written.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::{AsRawFd, RawFd};
use std::ptr::{self, NonNull};

/// Part of the file, mapped until this is dropped.
pub(super) struct Mapping {
    start: NonNull<u32>,
    bytes: usize,
    offset: u64,
    is_private: bool,
    is_alias: bool,
}

// SAFETY: a mapping belongs to the process, not to a thread, and this only hands out its address.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    fn new(bytes: usize, flags: libc::c_int, fd: RawFd, offset: u64) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel chooses the address, so no existing memory is affected.
        let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, fd, offset as _) };
        match NonNull::new(start.cast()) {
            Some(first) if start != libc::MAP_FAILED => {
                let is_private = flags & libc::MAP_PRIVATE != 0;
                Ok(Self { start: first, bytes, offset, is_private, is_alias: false })
            }
            _ => Err(io::Error::last_os_error()),
        }
    }

    pub fn shared(file: &File, offset: u64, bytes: usize) -> io::Result<Self> {
        Self::new(bytes, libc::MAP_SHARED, file.as_raw_fd(), offset)
    }

    /// Zeros that stand for the file at `offset`, to which each change must be written through.
    pub fn private(offset: u64, bytes: usize) -> io::Result<Self> {
        let mut mapping = Self::new(bytes, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)?;
        mapping.offset = offset;
        Ok(mapping)
    }

    /// # Safety
    /// These are those of a mapping that is never dropped.
    pub unsafe fn alias(start: NonNull<u32>, stands_for: Option<u64>, bytes: usize) -> Self {
        let (offset, is_private) = (stands_for.unwrap_or(0), stands_for.is_some());
        Self { start, bytes, offset, is_private, is_alias: true }
    }

    /// For private memory, its place in the file.
    pub fn stands_for(&self) -> Option<u64> {
        self.is_private.then_some(self.offset)
    }

    /// Gives the part of the file that it had.
    pub fn unmap(self) -> Range<u64> {
        self.offset..self.offset + self.bytes as u64
    }

    /// Keeps the memory mapped for good, and gives two handles on it.
    pub fn leak(mut self) -> [Self; 2] {
        self.is_alias = true;
        [Self { ..self }, self]
    }

    /// Spares these pages their faults. Kernels before 5.14 refuse, and pages then fault on use.
    pub fn populate(&self, pages: Range<usize>) {
        let start = self.start().wrapping_byte_add(pages.start).cast();
        // SAFETY: this changes no contents.
        unsafe { libc::madvise(start, pages.len(), libc::MADV_POPULATE_WRITE) };
    }

    /// Replaces the memory with private zeros.
    pub fn forsake(&self) {
        let (access, start) = (libc::PROT_READ | libc::PROT_WRITE, self.start().cast());
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the range is ours, and stays readable and writable.
        unsafe { libc::mmap(start, self.bytes, access, flags, -1, 0) };
    }

    pub fn is_private(&self) -> bool {
        self.is_private
    }

    pub fn start(&self) -> *mut u32 {
        self.start.as_ptr()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn into_raw(self) -> *mut u32 {
        ManuallyDrop::new(self).start()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if !self.is_alias {
            // SAFETY: this owns the range, and nothing uses it after the drop.
            unsafe { libc::munmap(self.start().cast(), self.bytes) };
        }
    }
}
