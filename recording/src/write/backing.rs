//! The file of this process image, which the program knows nothing about and may close.

use std::ffi::CString;
use std::fs::{File, Metadata};
use std::io;
use std::mem::ManuallyDrop;
use std::ops::{Deref, Range};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU32, Ordering::Relaxed};

use roctap_support::{thread_id, without_signal};

use super::mapping::Mapping;
use crate::format::chunk;

/// Programs and shells assume that low descriptors are theirs to number.
const LOWEST_DESCRIPTOR: u64 = 512;
/// Under a lower limit, ours are among the last so many.
const LAST_DESCRIPTORS: u64 = 16;
/// A program that may have fewer cannot spare any.
const LEAST_LIMIT: u64 = 64;

const NOT_HELD: RawFd = -1;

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

/// A descriptor is held only where it is out of the program's way, and checked before each use.
pub(super) struct Backing {
    path: CString,
    identity: (u64, u64),
    /// One for each [`table`].
    descriptors: [AtomicI32; 2],
}

/// The file, for a moment.
pub(super) enum Handle {
    Held(ManuallyDrop<File>),
    Passing(File),
}

impl Deref for Handle {
    type Target = File;

    fn deref(&self) -> &File {
        match self {
            Self::Held(file) => file,
            Self::Passing(file) => file,
        }
    }
}

impl Handle {
    fn held(&self) -> RawFd {
        if let Self::Held(file) = self { file.as_raw_fd() } else { NOT_HELD }
    }
}

impl Backing {
    pub fn new(file: File, path: &Path) -> io::Result<Self> {
        Ok(Self {
            path: CString::new(path.as_os_str().as_bytes())?,
            identity: identity(&file.metadata()?),
            descriptors: [move_up(file).held(); 2].map(AtomicI32::new),
        })
    }

    /// Maps part of the file that has already been written.
    pub fn map(&self, offset: u64, bytes: usize) -> io::Result<Mapping> {
        Mapping::shared(&*self.file()?, offset, bytes)
    }

    /// Copies a range of a private mapping to the file. A shared one needs nothing.
    pub fn write_through(&self, mapping: &Mapping, range: Range<usize>) -> io::Result<()> {
        let Some(offset) = mapping.stands_for().filter(|_| range.end <= mapping.bytes()) else {
            return Ok(());
        };
        let start = mapping.start().wrapping_byte_add(range.start).cast();
        let (file, at) = (self.file()?, offset as i64 + range.start as i64);
        // SAFETY: the range is inside the mapping, and only the kernel reads it.
        let write = || unsafe { libc::pwrite(file.as_raw_fd(), start, range.len(), at) };
        write_up_to(offset + range.end as u64, || match write() {
            ..0 => Err(io::Error::last_os_error()),
            written if written as usize == range.len() => Ok(()),
            _ => Err(io::Error::from_raw_os_error(libc::ENOSPC)),
        })
    }

    /// Maps a new part of the file, or private memory for it, and [fills](Self::fill) it up to `filled`.
    pub fn extend(&self, part: Range<u64>, filled: u64, is_private: bool) -> io::Result<Mapping> {
        let (file, bytes) = (self.named_file()?, (part.end - part.start) as usize);
        write_zeros(&file, part.start..filled)?;
        if filled < part.end {
            // A reader takes a file that ends inside a chunk for one that was cut.
            write_zeros(&file, part.end - 1..part.end)?;
        }
        if is_private {
            return Mapping::private(part.start, bytes);
        }
        let mapping = Mapping::shared(&file, part.start, bytes)?;
        mapping.populate(0..(filled - part.start) as usize);
        Ok(mapping)
    }

    /// Writes zeros to a part of the file that nothing has used yet.
    ///
    /// Writing makes a full disk an error here and not a `SIGBUS` later. It also fills the page
    /// cache at half the cost of `fallocate` followed by page faults.
    pub fn fill(&self, part: Range<u64>) -> io::Result<()> {
        write_zeros(&*self.named_file()?, part)
    }

    /// Without a name nobody could read it, or see what fills the disk.
    fn named_file(&self) -> io::Result<Handle> {
        match self.open()? {
            (_, found) if self.has_no_name(&found) => {
                Err(io::Error::from_raw_os_error(libc::ENOENT))
            }
            (file, _) => Ok(file),
        }
    }

    pub fn is_deleted(&self) -> bool {
        self.held().is_some_and(|(_, found)| self.has_no_name(&found))
    }

    /// Closes the descriptor, if it is still ours.
    pub fn let_go(&self) {
        if let Some((file, _)) = self.held() {
            self.descriptors[table()].store(NOT_HELD, Relaxed);
            drop(ManuallyDrop::into_inner(file));
        }
    }

    pub fn file(&self) -> io::Result<Handle> {
        self.open().map(|(file, _)| file)
    }

    /// Some file systems count no links at all.
    fn has_no_name(&self, found: &Metadata) -> bool {
        // SAFETY: the path is NUL-terminated.
        found.nlink() == 0
            && unsafe { libc::syscall(libc::SYS_access, self.path.as_ptr(), libc::F_OK) } != 0
    }

    /// `None` too if the program has closed it, and perhaps reused its number.
    fn held(&self) -> Option<(ManuallyDrop<File>, Metadata)> {
        let known = self.descriptors[table()].load(Relaxed);
        let file = (known != NOT_HELD).then(|| borrow(known))?;
        let found = file.metadata().ok().filter(|found| identity(found) == self.identity)?;
        Some((file, found))
    }

    fn open(&self) -> io::Result<(Handle, Metadata)> {
        if let Some((file, found)) = self.held() {
            return Ok((Handle::Held(file), found));
        }
        let flags = libc::O_RDWR | libc::O_CLOEXEC | libc::O_NOFOLLOW;
        // SAFETY: the path is NUL-terminated.
        let opened = unsafe { libc::open64(self.path.as_ptr(), flags) };
        if opened < 0 {
            return Err(io::Error::last_os_error());
        }
        let file = ManuallyDrop::into_inner(borrow(opened));
        let found = file.metadata()?;
        if identity(&found) != self.identity {
            return Err(io::Error::from_raw_os_error(libc::ENOENT));
        }
        let handle = move_up(file);
        self.descriptors[table()].store(handle.held(), Relaxed);
        Ok((handle, found))
    }
}

/// The part is no longer than a chunk.
fn write_zeros(file: &File, part: Range<u64>) -> io::Result<()> {
    // Atomics keep the array out of the library's file.
    static ZEROS: [AtomicU8; chunk::MAX_BYTES] = [const { AtomicU8::new(0) }; chunk::MAX_BYTES];
    // SAFETY: `AtomicU8` is laid out as `u8`, and nothing ever writes to the array.
    let zeros: &[u8; chunk::MAX_BYTES] = unsafe { &*ZEROS.as_ptr().cast() };
    let zeros = &zeros[..(part.end - part.start) as usize];
    write_up_to(part.end, || file.write_all_at(zeros, part.start))
}

/// Runs a write that ends at this offset. Passing `RLIMIT_FSIZE` would raise `SIGXFSZ` and kill the
/// program, which may lower that limit at any moment.
pub(super) fn write_up_to(end: u64, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    if end > limit(libc::RLIMIT_FSIZE) {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    without_signal(write)
}

fn limit(resource: libc::__rlimit_resource_t) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(resource, &mut limit) };
    limit.rlim_cur
}

fn borrow(descriptor: RawFd) -> ManuallyDrop<File> {
    // SAFETY: the file is not dropped, and a stale number only makes its system calls fail.
    ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) })
}

fn identity(found: &Metadata) -> (u64, u64) {
    (found.dev(), found.ino())
}

fn move_up(file: File) -> Handle {
    let limit @ LEAST_LIMIT.. = limit(libc::RLIMIT_NOFILE) else { return Handle::Passing(file) };
    let lowest = LOWEST_DESCRIPTOR.min(limit - LAST_DESCRIPTORS) as RawFd;
    if file.as_raw_fd() >= lowest {
        return Handle::Held(borrow(file.into_raw_fd()));
    }
    // SAFETY: no memory is involved.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest) } {
        ..0 => Handle::Passing(file),
        high => Handle::Held(borrow(high)),
    }
}
