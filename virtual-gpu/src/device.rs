//! One process's device: its state, and the file that stands for `/dev/kfd` and the render nodes.
//!
//! Every device node opens as a duplicate of one memfd, whose content is the doorbell page. The
//! inode identifies these descriptors, so `close` and `dup` need no hooks. The rest of the file is
//! a hole as long as the address space. It backs the buffers where our `mmap` is passed by, as it
//! is once OpenMPI has patched it.

use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::path::Path;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::{io, process, ptr};

use crate::events::Events;
use crate::gpu::{Gpu, VRAM_BYTES};
use crate::kfd::Errno;
use crate::log::Log;
use crate::memory::{Buffer, Memory};
use crate::queue::Queues;
use crate::smi::Readers;
use crate::usage::Usage;
use crate::{clock, sysfs};

/// The runtime expects a page of 8 KiB, with 8 bytes for each queue.
type Doorbells = [AtomicU64; 1024];

const ADDRESS_SPACE_BYTES: u64 = 1 << 47;

/// Never freed, and set without a lock, which a `fork` could leave held.
static CURRENT: AtomicPtr<Device> = AtomicPtr::new(ptr::null_mut());

pub struct Device {
    pub memory: Memory,
    pub events: Events,
    pub queues: Queues,
    pub readers: Readers,
    pub log: Log,
    pub usage: Usage,
    pub doorbells: &'static Doorbells,
    pub namespace_offset_ns: i64,
    gpu_count: u32,
    file: File,
    inode: Inode,
    pid: u32,
}

pub type Inode = (libc::dev_t, libc::ino_t);

impl Device {
    /// Opens a device node. The first call in a process starts the device.
    pub fn open(root: &Path) -> Result<RawFd, Errno> {
        let errno = |error: io::Error| error.raw_os_error().unwrap_or(libc::EIO);
        loop {
            let seen = CURRENT.load(Acquire);
            // A program may close every descriptor before it starts the runtime.
            let is_usable = |it: &&Self| it.is_ours() && inode(it.fd()) == Some(it.inode);
            // SAFETY: a published device is never freed.
            if let Some(device) = unsafe { seen.as_ref() }.filter(is_usable) {
                return Ok(device.file.try_clone().map_err(errno)?.into_raw_fd());
            }
            if !sysfs::prepare(root) {
                return Err(libc::ENODEV);
            }
            let new = Box::into_raw(Box::new(Self::new(root).map_err(errno)?));
            if CURRENT.compare_exchange(seen, new, AcqRel, Acquire).is_err() {
                // SAFETY: another thread won, so nothing else has seen `new`.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }

    /// The device, once it has started.
    pub fn current() -> Option<&'static Self> {
        // SAFETY: a published device is never freed.
        unsafe { CURRENT.load(Acquire).as_ref() }
    }

    /// The device, if `fd` is one of its nodes. This does not allocate, but may change `errno`.
    pub fn behind(fd: RawFd) -> Option<&'static Self> {
        Self::current().filter(|device| fd >= 0 && inode(fd) == Some(device.inode))
    }

    /// False in the child of a `fork`, which has the state but not the threads.
    pub fn is_ours(&self) -> bool {
        self.pid == process::id()
    }

    /// A device node that stays open.
    pub fn fd(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    pub fn gpus(&self) -> impl ExactSizeIterator<Item = Gpu> {
        (0..self.gpu_count).map(Gpu)
    }

    pub fn gpu(&self, kfd_id: u32) -> Result<Gpu, Errno> {
        self.gpus().find(|gpu| gpu.kfd_id() == kfd_id).ok_or(libc::EINVAL)
    }

    pub fn free(&self, handle: u64) -> Result<(), Errno> {
        self.memory.remove(handle)?.into_iter().for_each(|buffer| self.unback(buffer));
        Ok(())
    }

    /// Gives back what backed a buffer and is not the runtime's to unmap.
    pub fn unback(&self, Buffer { address, bytes, host_address, vram_of }: Buffer) {
        if address == 0 {
            return;
        }
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the first takes no pointer. The second's range was mapped for this buffer alone.
        unsafe {
            libc::fallocate(self.fd(), mode, address as i64, bytes as i64);
            if vram_of.is_some() && host_address != address {
                libc::munmap(host_address as _, bytes as usize);
            }
        }
    }

    /// Brings what other processes see of the memory up to date.
    pub fn publish_memory(&self) {
        for gpu in self.gpus() {
            self.usage.set_vram(gpu, || VRAM_BYTES - self.memory.free_vram(gpu));
        }
    }

    fn new(root: &Path) -> io::Result<Self> {
        let file = memory_file()?;
        let fd = file.as_raw_fd();
        let (bytes, access) = (size_of::<Doorbells>(), libc::PROT_READ | libc::PROT_WRITE);
        file.set_len(if has_file_size_limit() { bytes as u64 } else { ADDRESS_SPACE_BYTES })?;
        // SAFETY: the kernel chooses a free address.
        let page = unsafe { libc::mmap(ptr::null_mut(), bytes, access, libc::MAP_SHARED, fd, 0) };
        if page == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            memory: Memory::default(),
            events: Events::default(),
            queues: Queues::default(),
            readers: Readers::default(),
            log: Log::open(),
            usage: Usage::open(root),
            // SAFETY: the mapping is aligned, of the right size, and never removed.
            doorbells: unsafe { &*page.cast() },
            namespace_offset_ns: clock::namespace_offset_ns().unwrap_or(0),
            gpu_count: sysfs::gpu_count(root),
            file,
            inode: inode(fd).ok_or_else(io::Error::last_os_error)?,
            pid: process::id(),
        })
    }
}

/// To grow a file past one would raise `SIGXFSZ`.
fn has_file_size_limit() -> bool {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur < ADDRESS_SPACE_BYTES
}

/// A new, empty file that is in no directory.
pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    let fd = unsafe { libc::memfd_create(c"vkfd".as_ptr(), libc::MFD_CLOEXEC) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(fd) })
}

pub fn inode(fd: RawFd) -> Option<Inode> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: `fstat` initialises `status` when it succeeds.
    let status =
        unsafe { (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init()) };
    status.map(|status| (status.st_dev, status.st_ino))
}
