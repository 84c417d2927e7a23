//! The file of one process image, and the header through which its writers share it.

use std::io::{self};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64};

use roctap_support::clock_ns;

use super::backing::Backing;
use super::mapping::Mapping;
use super::naming::open_or_join;
use super::pager::Pager;
use super::ring::Ring;
use super::timekeeping::Timekeeper;
use super::unfilled::Unfilled;
use crate::ending::Ending;
use crate::format::{PAGE_BYTES, header};
use crate::{Process, Refusal};

/// One plugin's handle on the file of this process image.
///
/// Plugins link separate copies of this code. The copies share only the mapped header.
pub struct Recorder {
    pub(super) backing: Backing,
    header: Mapping,
    pid: u32,
    state: AtomicU8,
    rewritten: AtomicPtr<Rewritten>,
    /// Set in a flight recorder.
    pub(super) ring: OnceLock<Ring>,
    pub(super) plugin: u32,
    pub(super) pager: Pager,
    pub(super) timekeeper: Timekeeper,
}

/// Values of [`Recorder::state`].
const WRITING: u8 = 0;
const IN_EXEC: u8 = 1;
const FINISHED: u8 = 2;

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
        let (file, path, joined) = open_or_join(directory, &mut process, plugin)?;
        let backing = Backing::new(file, &path)?;
        let recorder = Self {
            header: backing.map(0, PAGE_BYTES).or_else(|_| shadow_header(&backing))?,
            backing,
            pid: std::process::id(),
            state: AtomicU8::new(WRITING),
            rewritten: AtomicPtr::default(),
            ring: OnceLock::new(),
            plugin: u32::from_le_bytes(plugin),
            pager: Pager::default(),
            timekeeper: Timekeeper::new(&process, !joined),
        };
        recorder.add(header::WRITERS_AT, joined.into());
        recorder.sign_in();
        Ok(Box::leak(Box::new(recorder)))
    }

    /// Notes that this writer ended in good order. The file is complete once all have.
    ///
    /// This is async-signal-safe, and does nothing in a child process.
    pub fn finish(&self) {
        if self.is_own() && self.state.swap(FINISHED, Relaxed) == WRITING {
            self.sign_out();
        }
    }

    /// Like [`Self::finish`] before a call of `exec`, and takes that back if the call has failed.
    pub fn follow_exec(&self, has_failed: bool) {
        let change = |from, to| {
            self.is_own() && self.state.compare_exchange(from, to, Relaxed, Relaxed).is_ok()
        };
        if !has_failed && change(WRITING, IN_EXEC) {
            self.note_ending(Some(Ending::Exec));
            self.sign_out();
        } else if has_failed && change(IN_EXEC, WRITING) {
            self.note_ending(None);
            self.add(header::WRITERS_AT, 1);
        }
    }

    /// For a child of `fork`, which may need the descriptor of its parent's file for its own.
    pub fn close_in_child(&self) {
        if !self.is_own() {
            self.backing.let_go();
        }
    }

    /// Whether the file has lost its name, and so will go with the process.
    pub fn is_deleted(&self) -> bool {
        self.backing.is_deleted()
    }

    /// `false` in a child process.
    pub(super) fn is_own(&self) -> bool {
        std::process::id() == self.pid
    }

    fn sign_out(&self) {
        self.write_last_whereabouts();
        let mut link = self.rewritten.load(Acquire).cast_const();
        // SAFETY: the entries are leaked, and do not change once they are in the list.
        while let Some(Rewritten(chunk, next)) = unsafe { link.as_ref() } {
            self.write_through(chunk, 0..chunk.bytes());
            link = *next;
        }
        self.ring.get().filter(|_| !self.is_mapped()).map(Ring::write_all_through);
        self.counter(header::END_AT).store(clock_ns(libc::CLOCK_BOOTTIME), Relaxed);
        self.add(header::WRITERS_AT, 1u64.wrapping_neg());
    }

    /// Notes the rank that MPI gave, which a reader prefers to the launcher's.
    pub fn set_rank(&self, rank: u32) {
        // The word's low half is the version.
        let with_rank = |word| Some(u64::from(rank.wrapping_add(1)) << 32 | word & 0xffff_ffff);
        let _ = self.counter(header::VERSION_AT).fetch_update(Relaxed, Relaxed, with_rank);
        self.write_header_through(header::RANK_AT..header::CLAIMED_AT);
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
        if let Err(error) = self.backing.write_through(chunk, range) {
            self.note_refusal(Refusal::of(&error));
            self.count_lost();
        }
    }

    /// Sends the header to the file's server, so that other hosts see it. It may wait for that.
    pub fn send_header(&self) {
        if self.is_mapped() {
            // SAFETY: the header is mapped, and is only read.
            unsafe {
                libc::syscall(libc::SYS_msync, self.header.start(), PAGE_BYTES, libc::MS_SYNC)
            };
        } else {
            let _ = self.backing.file().and_then(|file| file.sync_data());
        }
    }

    pub(super) fn write_header_through(&self, range: Range<usize>) {
        let _ = self.backing.write_through(&self.header, range);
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

    /// Claims and maps a chunk of zeros, of which at least `ready_bytes` may be written at once.
    pub(super) fn claim(&self, bytes: usize, ready_bytes: usize) -> Option<(Mapping, Unfilled)> {
        let claimed = self.counter(header::CLAIMED_AT);
        let start = claimed.fetch_add(bytes as u64, Relaxed);
        let mut rest = Unfilled(start..start + bytes as u64);
        // Private memory is written through as a whole.
        let filled = rest.take_step(if self.is_mapped() { ready_bytes } else { bytes }).end;
        let mapping = self.backing.extend(start..rest.0.end, filled, !self.is_mapped());
        if let Err(error) = &mapping {
            self.note_refusal(Refusal::of(error));
            // Give the range back if it is still the last, so that retries leave no holes.
            let _ = claimed.compare_exchange(rest.0.end, start, Relaxed, Relaxed);
        }
        Some((mapping.ok()?, rest))
    }

    /// Makes at least `bytes` more of a chunk ready. After a failure, the rest is not to be used.
    pub(super) fn fill(&self, chunk: &Mapping, rest: &mut Unfilled, bytes: usize) -> bool {
        let ready_bytes = chunk.bytes() - rest.bytes();
        // A child would wipe out what its parent has written there since.
        let is_filled = self.is_own() && self.backing.fill(rest.take_step(bytes)).is_ok();
        if is_filled {
            chunk.populate(ready_bytes..chunk.bytes() - rest.bytes());
        }
        is_filled
    }

    /// Shows that the plugin was there, even if it never has anything to write.
    fn sign_in(&self) {
        let mut places = (header::PLUGINS_AT..header::PROCESS_AT).step_by(8);
        let tag = self.plugin.into();
        places.any(|at| self.counter(at).compare_exchange(0, tag, Relaxed, Relaxed).is_ok());
        self.write_header_through(header::PLUGINS_AT..header::PROCESS_AT);
    }

    /// Gives the value before.
    fn add(&self, offset: usize, amount: u64) -> u64 {
        let before = self.counter(offset).fetch_add(amount, Release);
        self.write_header_through(header::CLAIMED_AT..header::SHADOW_AT);
        before
    }

    pub(super) fn counter(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the offsets are aligned and inside the header, which is mapped as long as
        // `self`. Every writer reaches these words through atomics.
        unsafe { AtomicU64::from_ptr(self.header.start().byte_add(offset).cast()) }
    }
}

/// Private memory for the header of a file that cannot be mapped. The first writer makes it, and
/// leaves its address in the file for the others, which are in the same process image.
fn shadow_header(backing: &Backing) -> io::Result<Mapping> {
    let (file, mut address) = (backing.file()?, [0; 8]);
    file.read_exact_at(&mut address, header::SHADOW_AT as u64)?;
    if let Some(start) = NonNull::new(usize::from_le_bytes(address) as *mut u32) {
        // SAFETY: the file is this image's own, so a recorder here wrote the address, and
        // recorders are never dropped.
        return Ok(unsafe { Mapping::alias(start, Some(0), PAGE_BYTES) });
    }
    let shadow = Mapping::private(0, PAGE_BYTES)?;
    // SAFETY: the page is mapped and not yet shared.
    file.read_exact_at(unsafe { slice::from_raw_parts_mut(shadow.start().cast(), PAGE_BYTES) }, 0)?;
    file.write_all_at(&(shadow.start() as usize).to_le_bytes(), header::SHADOW_AT as u64)?;
    Ok(shadow)
}
