//! The file of one process image, and the header through which its writers share it.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{self, Path};
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::time::Duration;

use roctap_support::{clock_ns, thread_id};

use super::mapping::{Backing, Mapping, check_size_limit};
use super::pager::Pager;
use crate::Process;
use crate::format::{PAGE_BYTES, chunk, header};

/// One plugin's handle on the file of this process image.
///
/// Plugins link separate copies of this code. The copies share only the mapped header.
pub struct Recorder {
    backing: Backing,
    header: Mapping,
    pid: u32,
    finished: AtomicBool,
    rewritten: AtomicPtr<Rewritten>,
    pub(super) plugin: u32,
    pub(super) pager: Pager,
}

/// A list of the chunks that change in place and stand for a file that cannot be mapped.
struct Rewritten(Mapping, *const Rewritten);

impl Recorder {
    /// Creates the image's file in `directory`, or joins it if another plugin already has.
    ///
    /// `plugin` is a four-letter tag for this writer's chunks. The recorder is never freed,
    /// because threads may record until the very end of the process.
    pub fn open(
        directory: &Path,
        mut process: Process,
        plugin: [u8; 4],
    ) -> io::Result<&'static Self> {
        let directory = path::absolute(directory)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
        check_size_limit(PAGE_BYTES as u64)?;
        let (file, path, joined) = loop {
            let path = directory.join(process.file_name());
            match publish(&path, &process.to_header(), plugin) {
                Ok(()) => break (options().open(&path)?, path, false),
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                Err(_) => match options().open(&path) {
                    Ok(file) if image_of(&file) == Some(process.image_id) => {
                        break (file, path, true);
                    }
                    _ => process.exec_count += 1,
                },
            }
        };
        let backing = Backing::new(file, &path)?;
        let recorder = Self {
            header: backing.map(0, PAGE_BYTES).or_else(|_| shadow_header(&backing))?,
            backing,
            pid: std::process::id(),
            finished: AtomicBool::new(false),
            rewritten: AtomicPtr::default(),
            plugin: u32::from_le_bytes(plugin),
            pager: Pager::default(),
        };
        recorder.add(header::WRITERS_AT, joined.into());
        recorder.sign_in();
        Ok(Box::leak(Box::new(recorder)))
    }

    /// Notes that this writer ended in good order. The file is complete once all have.
    ///
    /// This is async-signal-safe, and does nothing in a child process.
    pub fn finish(&self) {
        if std::process::id() == self.pid && !self.finished.swap(true, Relaxed) {
            let mut link = self.rewritten.load(Acquire).cast_const();
            // SAFETY: the entries are leaked, and do not change once they are in the list.
            while let Some(Rewritten(chunk, next)) = unsafe { link.as_ref() } {
                self.write_through(chunk, 0..chunk.bytes());
                link = *next;
            }
            self.counter(header::END_AT).store(clock_ns(libc::CLOCK_BOOTTIME), Relaxed);
            self.add(header::WRITERS_AT, 1u64.wrapping_neg());
        }
    }

    /// Counts an event that could not be written.
    pub fn count_lost(&self) {
        self.add(header::LOST_AT, 1);
    }

    /// How many events the writers of this file could not write.
    pub fn lost_events(&self) -> u64 {
        self.counter(header::LOST_AT).load(Relaxed)
    }

    /// Whether any writer of this file has started a stream.
    pub fn has_streams(&self) -> bool {
        self.counter(header::STREAMS_AT).load(Relaxed) > 0
    }

    /// `false` where the file system has no shared mappings, and every event is a system call.
    pub fn is_mapped(&self) -> bool {
        !self.header.is_private()
    }

    pub(super) fn write_through(&self, chunk: &Mapping, range: Range<usize>) {
        if !self.backing.write_through(chunk, range) {
            self.count_lost();
        }
    }

    /// Notes a chunk whose records change after they are written.
    pub(super) fn rewrite_at_finish(&self, chunk: Mapping) -> Mapping {
        if self.is_mapped() {
            return chunk;
        }
        let [listed, chunk] = chunk.leak();
        let entry = Box::into_raw(Box::new(Rewritten(listed, ptr::null())));
        let _ = self.rewritten.fetch_update(Release, Relaxed, |first| {
            // SAFETY: the entry is not shared until the update succeeds.
            unsafe { (*entry).1 = first };
            Some(entry)
        });
        chunk
    }

    pub(super) fn new_stream_id(&self) -> u32 {
        self.add(header::STREAMS_AT, 1) as u32
    }

    pub(super) fn count_chunk(&self) {
        self.add(header::CHUNKS_AT, 1);
    }

    /// Claims and maps a chunk of zeros.
    pub(super) fn claim(&self, bytes: usize) -> Option<Mapping> {
        // The page cache holds an aligned chunk in one piece, which is much cheaper to fill.
        let alignment = if bytes == chunk::MAX_BYTES { bytes } else { PAGE_BYTES } as u64;
        let end_from = |claimed: u64| claimed.next_multiple_of(alignment) + bytes as u64;
        let claimed = self.counter(header::CLAIMED_AT);
        let before = claimed.fetch_update(Relaxed, Relaxed, |at| Some(end_from(at))).ok()?;
        let end = end_from(before);
        let mapping = self.backing.extend(end - bytes as u64, bytes, !self.is_mapped());
        if mapping.is_err() {
            // Give the range back if it is still the last, so that retries leave no holes.
            let _ = claimed.compare_exchange(end, before, Relaxed, Relaxed);
        }
        mapping.ok()
    }

    /// Shows that the plugin was there, even if it never has anything to write.
    fn sign_in(&self) {
        let mut places = (header::PLUGINS_AT..header::PROCESS_AT).step_by(8);
        let tag = self.plugin.into();
        places.any(|at| self.counter(at).compare_exchange(0, tag, Relaxed, Relaxed).is_ok());
        self.backing.write_through(&self.header, header::PLUGINS_AT..header::PROCESS_AT);
    }

    /// Gives the value before.
    fn add(&self, offset: usize, amount: u64) -> u64 {
        let before = self.counter(offset).fetch_add(amount, Release);
        self.backing.write_through(&self.header, header::CLAIMED_AT..header::SHADOW_AT);
        before
    }

    fn counter(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the offsets are aligned and inside the header, which is mapped as long as
        // `self`. Every writer reaches these words through atomics.
        unsafe { AtomicU64::from_ptr(self.header.start().byte_add(offset).cast()) }
    }
}

fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    options
}

/// Makes a file that has its header from the moment it has its name. Another plugin cannot wait for
/// the header if it is in a signal handler that has interrupted this one.
fn publish(path: &Path, header: &[u8], plugin: [u8; 4]) -> io::Result<()> {
    if path.exists() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    let draft =
        path.with_extension(format!("{:x}-{}.new", u32::from_le_bytes(plugin), thread_id()));
    // An earlier image may have called `exec` at just this point.
    let _ = fs::remove_file(&draft);
    create(&draft, header)?;
    let linked = fs::hard_link(&draft, path);
    let _ = fs::remove_file(&draft);
    match linked {
        // The file system has no hard links.
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => create(path, header),
        linked => linked,
    }
}

/// Leaves no file if it fails.
fn create(path: &Path, header: &[u8]) -> io::Result<()> {
    let written = options().create_new(true).open(path)?.write_all(header);
    written.inspect_err(|_| _ = fs::remove_file(path))
}

/// Private memory for the header of a file that cannot be mapped. The first writer makes it, and
/// leaves its address in the file for the others, which are in the same process image.
fn shadow_header(backing: &Backing) -> io::Result<Mapping> {
    let (file, mut address) = (backing.file()?, [0; 8]);
    file.read_exact_at(&mut address, header::SHADOW_AT as u64)?;
    if let Some(start) = NonNull::new(usize::from_le_bytes(address) as *mut u32) {
        // SAFETY: the file is this image's own, so a recorder here wrote the address, and
        // recorders are never dropped.
        return Ok(unsafe { Mapping::alias(start, 0, PAGE_BYTES) });
    }
    let shadow = Mapping::private(0, PAGE_BYTES)?;
    // SAFETY: the page is mapped and not yet shared.
    file.read_exact_at(unsafe { slice::from_raw_parts_mut(shadow.start().cast(), PAGE_BYTES) }, 0)?;
    file.write_all_at(&(shadow.start() as usize).to_le_bytes(), header::SHADOW_AT as u64)?;
    Ok(shadow)
}

/// The image that a file belongs to. Without hard links, the header may be yet to come.
fn image_of(file: &File) -> Option<u64> {
    let mut page = [0; PAGE_BYTES];
    for _ in 0..50 {
        if file.read_exact_at(&mut page, 0).is_ok() {
            return Process::from_header(&page).map(|process| process.image_id);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    None
}
