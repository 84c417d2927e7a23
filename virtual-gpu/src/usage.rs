//! What each process does with the GPUs, where every process on the same `VKFD_ROOT` can see it.
//!
//! A process keeps its account in a mapped file of its own, so a kernel costs no system call. It
//! holds a lock on the file, which the kernel drops however the process ends. A reader adds
//! up the accounts that are still locked, removes the others, and waits for nobody.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, PoisonError};
use std::{array, ptr, thread};

use roctap_support::private;

use crate::clock::Time;
use crate::gpu::{Gpu, MAX_GPUS, VRAM_BYTES};
use crate::log::warn;
use crate::sysfs;

/// Under `VKFD_ROOT`.
const DIRECTORY: &str = "usage";

/// Time is cut into slices. A GPU is as busy as it was in the last few whole ones.
const SLICE_NS: u64 = 10_000_000;
const WINDOW_SLICES: usize = 10;
const KEPT_SLICES: u64 = 16;

/// One process's use of one GPU.
#[repr(C)]
#[derive(Default)]
struct Account {
    vram_bytes: AtomicU64,
    /// Odd while the fields below change.
    version: AtomicU64,
    /// The latest span of overlapping kernels. Its end may be in the future.
    start_ns: AtomicU64,
    end_ns: AtomicU64,
    /// A slice's number, and how much of it earlier spans covered.
    slices: [[AtomicU64; 2]; KEPT_SLICES as usize],
}

type Accounts = [Account; MAX_GPUS as usize];

fn overlap_ns(slice: u64, start_ns: u64, end_ns: u64) -> u64 {
    end_ns.min((slice + 1) * SLICE_NS).saturating_sub(start_ns.max(slice * SLICE_NS))
}

impl Account {
    /// For one thread at a time.
    fn add_kernel(&self, start_ns: u64, end_ns: u64) {
        self.version.fetch_add(1, SeqCst);
        let (from, to) = (self.start_ns.load(SeqCst), self.end_ns.load(SeqCst));
        if start_ns > to {
            let last = to / SLICE_NS;
            for slice in (from / SLICE_NS).max(last.saturating_sub(KEPT_SLICES - 1))..=last {
                let [number, busy_ns] = &self.slices[(slice % KEPT_SLICES) as usize];
                let before =
                    if number.swap(slice, SeqCst) == slice { busy_ns.load(SeqCst) } else { 0 };
                busy_ns.store(before + overlap_ns(slice, from, to), SeqCst);
            }
            self.start_ns.store(start_ns, SeqCst);
        }
        self.end_ns.store(end_ns.max(to), SeqCst);
        self.version.fetch_add(1, SeqCst);
    }

    /// The busy time in each slice of the window before `now_ns`.
    fn window(&self, now_ns: u64) -> [u64; WINDOW_SLICES] {
        let read = || {
            array::from_fn(|back| {
                let slice = (now_ns / SLICE_NS).saturating_sub(back as u64 + 1);
                let [number, busy_ns] = &self.slices[(slice % KEPT_SLICES) as usize];
                let earlier = if number.load(SeqCst) == slice { busy_ns.load(SeqCst) } else { 0 };
                earlier + overlap_ns(slice, self.start_ns.load(SeqCst), self.end_ns.load(SeqCst))
            })
        };
        // The writer may have been stopped half way, so the tries are limited.
        for _ in 0..100 {
            let (version, window) = (self.version.load(SeqCst), read());
            if version % 2 == 0 && self.version.load(SeqCst) == version {
                return window;
            }
            thread::yield_now();
        }
        read()
    }
}

/// A file of [`Accounts`].
struct Mapping {
    accounts: *const Accounts,
    /// On overlayfs, a mapping alone would not keep the lock.
    _file: File,
}

// SAFETY: it points at atomics.
unsafe impl Send for Mapping {}

impl Mapping {
    fn new(file: File, access: libc::c_int) -> io::Result<Self> {
        let (bytes, fd) = (size_of::<Accounts>(), file.as_raw_fd());
        if file.metadata()?.len() != bytes as u64 {
            return Err(io::ErrorKind::InvalidData.into());
        }
        // SAFETY: the kernel chooses a free address.
        let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, libc::MAP_SHARED, fd, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { accounts: start.cast(), _file: file })
    }

    fn of(&self, gpu: Gpu) -> &Account {
        // SAFETY: the file has that size, and any bytes are valid.
        unsafe { &(*self.accounts)[gpu.0 as usize] }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's.
        unsafe { libc::munmap(self.accounts.cast_mut().cast(), size_of::<Accounts>()) };
    }
}

/// This process's accounts.
pub struct Usage(Option<Mutex<Mapping>>);

impl Usage {
    /// If the file cannot be made, this says so, and the device works without it.
    pub fn open(root: &Path) -> Self {
        let directory = root.join(DIRECTORY);
        let create = || {
            private::create_directory(root)?;
            private::create_folder(&directory)?;
            living(root).for_each(drop);
            let name = sysfs::unique_name();
            // A reader would take it for a dead process's until it is locked.
            let draft = directory.join(format!(".{name}"));
            let mut file =
                File::options().read(true).write(true).create_new(true).mode(0o600).open(&draft)?;
            // A hole could not be filled on a full disk.
            file.write_all(&[0; size_of::<Accounts>()])?;
            file.lock()?;
            let mapping = Mapping::new(file, libc::PROT_READ | libc::PROT_WRITE)?;
            fs::rename(draft, directory.join(name)).map(|()| Mutex::new(mapping))
        };
        let complain = |error: &io::Error| {
            warn(format_args!(
                "the busy and memory files leave this process out: cannot write in {directory:?}: \
                 {error}; set VKFD_ROOT to a local directory that you can write"
            ));
        };
        Self(create().inspect_err(complain).ok())
    }

    pub fn add_kernel(&self, gpu: Gpu, start: Time, end: Time) {
        self.with(|mapping| mapping.of(gpu).add_kernel(start.ns(), end.ns()));
    }

    /// `bytes` is asked under the lock, so that the last of several callers leaves the latest value.
    pub fn set_vram(&self, gpu: Gpu, bytes: impl FnOnce() -> u64) {
        self.with(|mapping| mapping.of(gpu).vram_bytes.store(bytes(), SeqCst));
    }

    fn with(&self, change: impl FnOnce(&Mapping)) {
        self.0.as_ref().inspect(|it| change(&it.lock().unwrap_or_else(PoisonError::into_inner)));
    }
}

/// The accounts of the processes that live.
fn living(root: &Path) -> impl Iterator<Item = Mapping> {
    // The files of the dead are removed, so this must not be led elsewhere.
    let directory = root.join(DIRECTORY);
    let is_ours = private::check_path(root).and_then(|()| private::has_folder(&directory));
    let entries = is_ours.and_then(|_| fs::read_dir(directory)).into_iter().flatten().flatten();
    let entries = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.filter_map(|entry| {
        let file = File::open(entry.path()).ok()?;
        if file.try_lock_shared().is_ok() {
            let _ = fs::remove_file(entry.path());
            return None;
        }
        Mapping::new(file, libc::PROT_READ).ok()
    })
}

/// The memory that all processes have allocated on a GPU.
pub fn vram_bytes(root: &Path, gpu: Gpu) -> u64 {
    living(root).map(|it| it.of(gpu).vram_bytes.load(SeqCst)).sum::<u64>().min(VRAM_BYTES)
}

/// The share of the window in which a GPU ran a kernel.
pub fn busy_percent(root: &Path, gpu: Gpu) -> u64 {
    let now_ns = Time::now().ns();
    percent(&living(root).map(|it| it.of(gpu).window(now_ns)).collect::<Vec<_>>())
}

/// It is rounded up, so that any work shows.
fn percent(windows: &[[u64; WINDOW_SLICES]]) -> u64 {
    let slice_ns = |at| windows.iter().map(|window| window[at]).sum::<u64>().min(SLICE_NS);
    let busy_ns: u64 = (0..WINDOW_SLICES).map(|at: usize| slice_ns(at)).sum();
    (busy_ns * 100).div_ceil(WINDOW_SLICES as u64 * SLICE_NS)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const MS: u64 = 1_000_000;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn busy_is_the_share_of_the_window_that_any_kernel_covers(
            steps in prop::collection::vec((0..60_u64, prop_oneof![9 => 0..25_u64, 1 => 0..400_u64]), 1..30),
            idle_ms in 0..130_u64,
        ) {
            let (account, mut kernels, mut now_ms) = (Account::default(), Vec::new(), 1000);
            for (gap_ms, length_ms) in steps {
                now_ms += gap_ms;
                account.add_kernel(now_ms * MS, (now_ms + length_ms) * MS);
                kernels.push(now_ms..now_ms + length_ms);
            }
            now_ms += idle_ms;
            let end_ms = now_ms / 10 * 10;
            let covered = (end_ms - 100..end_ms).filter(|ms| kernels.iter().any(|it| it.contains(ms)));
            prop_assert_eq!(percent(&[account.window(now_ms * MS)]), covered.count() as u64);
        }
    }

    #[test]
    fn processes_add_up_to_no_more_than_the_whole() {
        assert_eq!(percent(&[[2 * MS; _], [3 * MS; _]]), 50);
        assert_eq!(percent(&[[8 * MS; _], [8 * MS; _]]), 100);
        assert_eq!((percent(&[[1; _]]), percent(&[])), (1, 0));
    }
}
