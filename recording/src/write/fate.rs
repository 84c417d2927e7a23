//! Notes how this image and its children ended, and why events were lost.

use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use roctap_support::clock_ns;

use super::Recorder;
use crate::ending::{Ending, Sighting};
use crate::format::header;
use crate::{Process, Refusal};

/// A thread that is writing the same stream is waited for this many turns. It may be the caller's own.
const TURNS: usize = 200;

impl Recorder {
    /// Notes how this image ends, or with `None` that it has not after all.
    ///
    /// This is async-signal-safe and does nothing in a child process, like the other notes.
    pub fn note_ending(&self, ending: Option<Ending>) {
        if self.is_own() {
            self.store(header::OWN_ENDING_AT, ending.map_or(0, Ending::to_word));
        }
    }

    /// Notes that the image is not over until it has an ending, though its writers may all finish.
    pub fn note_exiting(&self) {
        let (at, word) = (header::OWN_ENDING_AT, self.counter(header::OWN_ENDING_AT));
        if self.is_own() && word.compare_exchange(0, header::EXITING, Relaxed, Relaxed).is_ok() {
            self.write_header_through(at..at + 8);
        }
    }

    /// For a child that can no longer reach the directory, and still has its parent's header.
    pub fn count_lost_child(&self) {
        if self.is_mapped() {
            self.note_refusal(Refusal::DELETED);
            self.count_lost();
        }
    }

    /// Notes how a child ended. A flight recorder, which must not grow, notes only those that were killed.
    pub fn note_childs_ending(&self, pid: u32, ending: Ending) {
        let is_wanted = ending.signal().is_some() || self.ring.get().is_none();
        if !(is_wanted && self.made_file() && self.is_own()) {
            return;
        }
        let sighting = Sighting { ending, time_ns: clock_ns(libc::CLOCK_BOOTTIME) };
        for _ in 0..TURNS {
            if self.with_whereabouts(|it| it.write_childs_ending(pid, sighting)) {
                return self.store(header::HAS_CHILDREN_AT, 1);
            }
            std::thread::yield_now();
        }
    }

    /// Why the system last refused a writer of this file.
    pub fn refusal(&self) -> Option<Refusal> {
        Some(Refusal(self.counter(header::REFUSAL_AT).load(Relaxed) as i32)).filter(|it| it.0 != 0)
    }

    pub(super) fn note_refusal(&self, refusal: Refusal) {
        self.store(header::REFUSAL_AT, refusal.0 as u64);
    }

    fn store(&self, offset: usize, word: u64) {
        self.counter(offset).store(word, Relaxed);
        self.write_header_through(offset..offset + 8);
    }
}

/// Shows readers that a process's events are missing, if the directory allows even that.
///
/// Gives `false` if another plugin already has.
pub fn leave_mark(directory: &Path, process: &Process, refusal: Refusal) -> bool {
    let mark = refusal.mark_for(&directory.join(process.file_name()));
    let Ok(mark) = CString::new(mark.into_os_string().into_vec()) else { return true };
    // SAFETY: the path is NUL-terminated.
    let made = unsafe { libc::syscall(libc::SYS_mknod, mark.as_ptr(), libc::S_IFREG | 0o600, 0) };
    made == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::EEXIST)
}
