//! The descriptors from which the driver's page and queue events are read, as lines of text.
//!
//! The device has no such events of its own: a test injects them. A descriptor is one end of a
//! socket pair. Its reader writes to it a mask of the events it wants, which waits at the other end.

use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, mem};

use crate::device::{Inode, inode};
use crate::gpu::Gpu;
use crate::kfd::Errno;

/// The driver's longest line is 96 bytes. This leaves room for several, or for a malformed one.
const MAX_BYTES: usize = 4096;

#[derive(Default)]
pub struct Readers(Mutex<Vec<Reader>>);

struct Reader {
    gpu: Gpu,
    /// The device's end, which the program may close and reuse like any other descriptor.
    socket: OwnedFd,
    inode: Option<Inode>,
    mask: u64,
}

impl Readers {
    /// A new descriptor. Like the driver's, it never blocks and is not closed by `exec`.
    pub fn open(&self, gpu: Gpu) -> Result<RawFd, Errno> {
        let (mut ends, kind) = ([0; 2], libc::SOCK_STREAM | libc::SOCK_NONBLOCK);
        // SAFETY: the array has room for both descriptors, which nothing else owns.
        let [ours, theirs] = unsafe {
            if libc::socketpair(libc::AF_UNIX, kind, 0, ends.as_mut_ptr()) != 0 {
                return Err(io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO));
            }
            libc::fcntl(ends[0], libc::F_SETFD, libc::FD_CLOEXEC);
            ends.map(|fd| OwnedFd::from_raw_fd(fd))
        };
        self.live().push(Reader { gpu, inode: inode(ours.as_raw_fd()), socket: ours, mask: 0 });
        Ok(theirs.into_raw_fd())
    }

    /// Queues `text` for each reader of `gpu` that wants `event` and has room. Returns how many.
    pub fn inject(&self, gpu: Gpu, event: u32, text: &[u8]) -> Result<usize, Errno> {
        if !(1..=64).contains(&event) || text.len() > MAX_BYTES {
            return Err(libc::EINVAL);
        }
        let readers = self.live();
        let wanting = readers.iter().filter(|r| r.gpu == gpu && r.mask >> (event - 1) & 1 != 0);
        Ok(wanting.filter(|reader| reader.send(text)).count())
    }

    /// Those that are still open, each with its latest mask.
    fn live(&self) -> MutexGuard<'_, Vec<Reader>> {
        let mut readers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_lost = |reader: &mut Reader| inode(reader.socket.as_raw_fd()) != reader.inode;
        readers.extract_if(.., is_lost).for_each(mem::forget);
        readers.retain_mut(Reader::take_masks);
        readers
    }
}

impl Reader {
    /// Returns whether the other end is still open.
    fn take_masks(&mut self) -> bool {
        loop {
            let mut mask = 0_u64;
            // SAFETY: the pointer and length are those of `mask`.
            match unsafe { libc::recv(self.socket.as_raw_fd(), (&raw mut mask).cast(), 8, 0) } {
                8 => self.mask = mask,
                bytes => return bytes != 0,
            }
        }
    }

    fn send(&self, text: &[u8]) -> bool {
        let fd = self.socket.as_raw_fd();
        // SAFETY: the pointer and length are those of `text`.
        unsafe { libc::send(fd, text.as_ptr().cast(), text.len(), libc::MSG_NOSIGNAL) >= 0 }
    }
}
