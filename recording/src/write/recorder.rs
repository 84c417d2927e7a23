//! The file of one process image, and the header through which its writers share it.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{self, Path};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use roctap_support::clock_ns;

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
    pub(super) plugin: u32,
    pub(super) pager: Pager,
}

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
        let mut options = OpenOptions::new();
        options.read(true).write(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        let (file, path, joined) = loop {
            let path = directory.join(process.file_name());
            match options.clone().create_new(true).open(&path) {
                Ok(mut file) => {
                    file.write_all(&process.to_header())?;
                    break (file, path, false);
                }
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                Err(_) => match options.open(&path) {
                    Ok(file) if image_of(&file) == Some(process.image_id) => {
                        break (file, path, true);
                    }
                    _ => process.exec_count += 1,
                },
            }
        };
        let backing = Backing::new(file, &path)?;
        let recorder = Self {
            header: backing.map(0, PAGE_BYTES)?,
            backing,
            pid: std::process::id(),
            finished: AtomicBool::new(false),
            plugin: u32::from_le_bytes(plugin),
            pager: Pager::default(),
        };
        recorder.counter(header::WRITERS_AT).fetch_add(joined.into(), Relaxed);
        Ok(Box::leak(Box::new(recorder)))
    }

    /// Notes that this writer ended in good order. The file is complete once all have.
    ///
    /// This is async-signal-safe, and does nothing in a child process.
    pub fn finish(&self) {
        if std::process::id() == self.pid && !self.finished.swap(true, Relaxed) {
            self.counter(header::END_AT).store(clock_ns(libc::CLOCK_BOOTTIME), Relaxed);
            self.counter(header::WRITERS_AT).fetch_sub(1, Relaxed);
        }
    }

    /// Counts an event that could not be written.
    pub fn count_lost(&self) {
        self.counter(header::LOST_AT).fetch_add(1, Relaxed);
    }

    /// How many events the writers of this file could not write.
    pub fn lost_events(&self) -> u64 {
        self.counter(header::LOST_AT).load(Relaxed)
    }

    pub(super) fn new_stream_id(&self) -> u32 {
        self.counter(header::STREAMS_AT).fetch_add(1, Relaxed) as u32
    }

    pub(super) fn count_chunk(&self) {
        self.counter(header::CHUNKS_AT).fetch_add(1, Release);
    }

    /// Claims and maps a chunk of zeros.
    pub(super) fn claim(&self, bytes: usize) -> Option<Mapping> {
        // The page cache holds an aligned chunk in one piece, which is much cheaper to fill.
        let alignment = if bytes == chunk::MAX_BYTES { bytes } else { PAGE_BYTES } as u64;
        let end_from = |claimed: u64| claimed.next_multiple_of(alignment) + bytes as u64;
        let claimed = self.counter(header::CLAIMED_AT);
        let before = claimed.fetch_update(Relaxed, Relaxed, |at| Some(end_from(at))).ok()?;
        let end = end_from(before);
        let mapping = self.backing.extend(end - bytes as u64, bytes);
        if mapping.is_err() {
            // Give the range back if it is still the last, so that retries leave no holes.
            let _ = claimed.compare_exchange(end, before, Relaxed, Relaxed);
        }
        mapping.ok()
    }

    fn counter(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the offsets are aligned and inside the header, which is mapped as long as
        // `self`. Every writer reaches these words through atomics.
        unsafe { AtomicU64::from_ptr(self.header.start().byte_add(offset).cast()) }
    }
}

/// The image that a file belongs to. Its creator may be just about to write the header.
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
