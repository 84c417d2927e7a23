//! Shared mappings of a file that the program knows nothing about and may close.
//!
//! Where the file system has none, private memory stands in and each change is also written.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::{FromRawFd, IntoRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU32, Ordering::Relaxed};

use roctap_support::thread_id;

use crate::format::chunk;

/// Programs and shells assume that low descriptors are theirs to number.
const LOWEST_DESCRIPTOR: RawFd = 512;

/// The thread that has a descriptor table of its own, or zero.
static THREAD_APART: AtomicU32 = AtomicU32::new(0);

/// Says that the calling thread no longer shares the program's descriptors or, with `false`, that no
/// thread is so any more. There may be one such thread at a time.
pub fn note_own_descriptors(has_own: bool) {
    THREAD_APART.store(if has_own { thread_id() } else { 0 }, Relaxed);
}

/// Which descriptor table the calling thread has.
fn table() -> usize {
    let apart = THREAD_APART.load(Relaxed);
    usize::from(apart != 0 && apart == thread_id())
}

/// Part of the file, mapped until this is dropped.
pub(super) struct Mapping {
    start: NonNull<u32>,
    bytes: usize,
    /// For private memory, the place in the file that it stands for.
    stands_for: Option<u64>,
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
                Ok(Self { start: first, bytes, stands_for: None, is_alias: false })
            }
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Zeros that stand for the file at `offset`. See [`Backing::write_through`].
    pub fn private(offset: u64, bytes: usize) -> io::Result<Self> {
        let mut mapping = Self::new(bytes, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)?;
        mapping.stands_for = Some(offset);
        Ok(mapping)
    }

    /// # Safety
    /// These are those of a mapping that is never dropped.
    pub unsafe fn alias(start: NonNull<u32>, stands_for: Option<u64>, bytes: usize) -> Self {
        Self { start, bytes, stands_for, is_alias: true }
    }

    /// For private memory, its place in the file.
    pub fn stands_for(&self) -> Option<u64> {
        self.stands_for
    }

    /// Keeps the memory mapped for good, and gives two handles on it.
    pub fn leak(mut self) -> [Self; 2] {
        self.is_alias = true;
        [Self { ..self }, self]
    }

    /// Replaces the memory with private zeros.
    pub fn forsake(&self) {
        let (access, start) = (libc::PROT_READ | libc::PROT_WRITE, self.start().cast());
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the range is ours, and stays readable and writable.
        unsafe { libc::mmap(start, self.bytes, access, flags, -1, 0) };
    }

    pub fn is_private(&self) -> bool {
        self.stands_for.is_some()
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

    /// # Safety
    /// `start` is null, or came from `into_raw` on a shared mapping of `bytes` and is not used again.
    pub unsafe fn from_raw(start: *mut u32, bytes: usize) -> Option<Self> {
        NonNull::new(start).map(|start| Self { start, bytes, stands_for: None, is_alias: false })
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

/// The file of this process image. Its descriptor is never closed, as it may no longer be ours.
pub(super) struct Backing {
    path: CString,
    identity: (u64, u64),
    /// One for each [`table`].
    descriptors: [AtomicI32; 2],
}

impl Backing {
    pub fn new(file: File, path: &Path) -> io::Result<Self> {
        Ok(Self {
            path: CString::new(path.as_os_str().as_bytes())?,
            identity: identity(&file)?,
            descriptors: [move_up(file); 2].map(AtomicI32::new),
        })
    }

    /// Maps part of the file that has already been written.
    pub fn map(&self, offset: u64, bytes: usize) -> io::Result<Mapping> {
        Mapping::new(bytes, libc::MAP_SHARED, self.descriptor()?, offset)
    }

    pub fn file(&self) -> io::Result<ManuallyDrop<File>> {
        self.descriptor().map(borrow)
    }

    /// Copies a range of a private mapping to the file. A shared one needs nothing.
    pub fn write_through(&self, mapping: &Mapping, range: Range<usize>) -> bool {
        let Some(offset) = mapping.stands_for.filter(|_| range.end <= mapping.bytes) else {
            return true;
        };
        let Ok(fd) = self.descriptor() else { return false };
        let (start, offset) =
            (mapping.start().wrapping_byte_add(range.start), offset + range.start as u64);
        // SAFETY: the range is inside the mapping, and only the kernel reads it.
        unsafe { libc::pwrite(fd, start.cast(), range.len(), offset as _) == range.len() as isize }
    }

    /// Writes zeros to a new part of the file and maps it, or private memory for it.
    ///
    /// Writing makes a full disk an error here and not a `SIGBUS` later. It also fills the page
    /// cache at half the cost of `fallocate` followed by page faults.
    pub fn extend(&self, offset: u64, bytes: usize, is_private: bool) -> io::Result<Mapping> {
        // Atomics keep the array out of the library's file.
        static ZEROS: [AtomicU8; chunk::MAX_BYTES] = [const { AtomicU8::new(0) }; chunk::MAX_BYTES];
        // SAFETY: `AtomicU8` is laid out as `u8`, and nothing ever writes to the array.
        let zeros: &[u8; chunk::MAX_BYTES] = unsafe { &*ZEROS.as_ptr().cast() };

        check_size_limit(offset + bytes as u64)?;
        self.file()?.write_all_at(&zeros[..bytes], offset)?;
        if is_private {
            return Mapping::private(offset, bytes);
        }
        let mapping = self.map(offset, bytes)?;
        // SAFETY: the range is ours. Kernels before 5.14 refuse, and pages then fault on use.
        unsafe { libc::madvise(mapping.start().cast(), bytes, libc::MADV_POPULATE_WRITE) };
        Ok(mapping)
    }

    /// Reopens the file if the program closed our descriptor, and perhaps reused its number.
    fn descriptor(&self) -> io::Result<RawFd> {
        let descriptor = &self.descriptors[table()];
        let known = descriptor.load(Relaxed);
        if identity(&borrow(known)).is_ok_and(|found| found == self.identity) {
            return Ok(known);
        }
        let flags = libc::O_RDWR | libc::O_CLOEXEC | libc::O_NOFOLLOW;
        // SAFETY: the path is NUL-terminated.
        let opened = unsafe { libc::open64(self.path.as_ptr(), flags) };
        if opened < 0 {
            return Err(io::Error::last_os_error());
        }
        let file = ManuallyDrop::into_inner(borrow(opened));
        if identity(&file)? != self.identity {
            return Err(io::ErrorKind::NotFound.into());
        }
        let reopened = move_up(file);
        descriptor.store(reopened, Relaxed);
        Ok(reopened)
    }
}

/// Growing a file past `RLIMIT_FSIZE` raises `SIGXFSZ`, which would kill the program.
pub(super) fn check_size_limit(file_bytes: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if file_bytes > limit.rlim_cur {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    Ok(())
}

fn borrow(descriptor: RawFd) -> ManuallyDrop<File> {
    // SAFETY: the file is not dropped, and a stale number only makes its system calls fail.
    ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) })
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|found| (found.dev(), found.ino()))
}

fn move_up(file: File) -> RawFd {
    let low = file.into_raw_fd();
    // SAFETY: `low` is ours, and is closed only once it has a duplicate.
    unsafe {
        let high = libc::fcntl(low, libc::F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
        if high < 0 {
            return low;
        }
        libc::close(low);
        high
    }
}
