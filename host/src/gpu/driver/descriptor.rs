//! The descriptors, one for each GPU, from which the driver's events are read.
//!
//! The program may close one and get its number back for a file of its own, so each use first
//! checks that it is still ours. The inode cannot tell: it is that of every eventfd and epoll too.

use std::fs::File;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::event::MASK;

const DEVICE: &str = "/dev/kfd";
const GET_VERSION: libc::Ioctl = libc::_IOR::<[u32; 2]>(b'K' as u32, 0x01);
const SMI_EVENTS: libc::Ioctl = libc::_IOWR::<[u32; 2]>(b'K' as u32, 0x1f);

/// The first version of the driver's interface with page and queue events.
const MIN_VERSION: [u32; 2] = [1, 10];

/// A file's I/O signal is never sent without `O_ASYNC`, so it can serve as a mark.
const F_SETSIG: libc::c_int = 10;
const F_GETSIG: libc::c_int = 11;
const MARK: libc::c_int = 61;

pub struct Descriptor {
    fd: RawFd,
    identity: Identity,
    is_lost: AtomicBool,
}

type Identity = (libc::dev_t, libc::ino_t, libc::c_int);

/// Subscribes to the events of these GPUs, or says why that cannot be done.
pub fn open_all(gpu_ids: &[u32]) -> Result<Vec<Descriptor>, String> {
    let driver = File::options().read(true).write(true).open(DEVICE).map_err(|error| {
        format!(
            "cannot open {DEVICE}: {error}; load amdgpu, and join the group that owns that file"
        )
    })?;
    let request = |request, mut words: [u32; 2]| {
        // SAFETY: both requests take two 32-bit words.
        match unsafe { libc::ioctl(driver.as_raw_fd(), request, &mut words) } {
            0 => Ok(words),
            _ => Err(io::Error::last_os_error()),
        }
    };
    let refused = |error| format!("the driver refuses them: {error}");
    let [major, minor] = request(GET_VERSION, [0; 2]).map_err(refused)?;
    if [major, minor] < MIN_VERSION {
        return Err(format!(
            "the driver's interface is {major}.{minor}; update it to 1.10 or later"
        ));
    }
    let subscribe = |&gpu_id: &u32| {
        let [_, fd] = request(SMI_EVENTS, [gpu_id, 0])?;
        // SAFETY: the driver has just made the descriptor.
        let mut file = unsafe { File::from_raw_fd(fd as RawFd) };
        file.write_all(&MASK.to_ne_bytes())?;
        // The copy is closed by `exec`, and cannot take the place of a closed stdin or stdout.
        Descriptor::new(file.try_clone()?)
    };
    gpu_ids.iter().map(subscribe).collect::<io::Result<_>>().map_err(refused)
}

impl Descriptor {
    fn new(file: File) -> io::Result<Self> {
        // SAFETY: the command takes a number.
        unsafe { libc::fcntl(file.as_raw_fd(), F_SETSIG, MARK) };
        let identity = identity(file.as_raw_fd()).ok_or_else(io::Error::last_os_error)?;
        Ok(Self { fd: file.into_raw_fd(), identity, is_lost: AtomicBool::new(false) })
    }

    /// Its number, unless the program has closed it.
    pub fn get(&self) -> Option<RawFd> {
        Some(self.fd)
            .filter(|&fd| !self.is_lost.load(Relaxed) && identity(fd) == Some(self.identity))
    }

    /// Never waits. The result is empty if nothing is queued, and `None` if nothing ever will be.
    pub fn read<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        // SAFETY: the pointer and length are those of `buffer`.
        match unsafe { libc::read(self.get()?, buffer.as_mut_ptr().cast(), buffer.len()) } {
            0 => {
                self.close();
                None
            }
            bytes => Some(&buffer[..bytes.max(0) as usize]),
        }
    }

    pub fn close(&self) {
        // SAFETY: the descriptor is ours.
        self.get().map(|fd| unsafe { libc::close(fd) });
        self.is_lost.store(true, Relaxed);
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        self.close();
    }
}

fn identity(fd: RawFd) -> Option<Identity> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: `fstat` initializes `status` when it succeeds, and the command takes no argument.
    unsafe {
        let status = (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init())?;
        Some((status.st_dev, status.st_ino, libc::fcntl(fd, F_GETSIG)))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_file_with_the_same_number_and_inode_is_neither_read_nor_closed() {
        // SAFETY: the descriptor is new.
        let counter =
            |value| unsafe { File::from_raw_fd(libc::eventfd(value, libc::EFD_NONBLOCK)) };
        let (ours, mut buffer) = (Descriptor::new(counter(1)).unwrap(), [0; 8]);
        assert_eq!(ours.read(&mut buffer), Some(&1_u64.to_ne_bytes()[..]));
        assert_eq!(ours.read(&mut buffer), Some(&[][..]));
        // SAFETY: this test owns both descriptors.
        let mut theirs = unsafe { File::from_raw_fd(libc::dup2(counter(2).as_raw_fd(), ours.fd)) };
        assert_eq!(ours.read(&mut buffer), None);
        drop(ours);
        theirs.read_exact(&mut buffer).unwrap();
        assert_eq!(buffer, 2_u64.to_ne_bytes());
    }
}
