//! Sends the full chunks of a long recording on to the disk, and then takes them out of the page cache.
//!
//! There they would push out the program's own files, and count against its job's memory. A page that is
//! used again is also much cheaper than a fresh one in a virtual machine.

use std::collections::VecDeque;
use std::ops::Range;
use std::os::fd::AsRawFd;

use super::backing::Backing;

/// A recording up to this size stays cached, for whoever reads it next.
const CACHED_BYTES: u64 = 64 << 20;
/// So many chunks may be on their way. Dropping one that has not arrived fails, and disturbs every core.
const CHUNKS_IN_FLIGHT: usize = 16;

#[derive(Default)]
pub(super) struct WriteBehind(VecDeque<Range<u64>>);

impl WriteBehind {
    /// `part` is no longer mapped, or writing it would interrupt the program's threads at each page.
    /// All of this is advice, so failures do not matter.
    pub fn add(&mut self, backing: &Backing, part: Range<u64>) {
        let Some(Ok(file)) = (part.start >= CACHED_BYTES).then(|| backing.file()) else { return };
        let place = |part: &Range<u64>| (part.start as i64, (part.end - part.start) as i64);
        let (start, bytes) = place(&part);
        // SAFETY: it takes no pointer, and changes no contents.
        unsafe {
            libc::sync_file_range(file.as_raw_fd(), start, bytes, libc::SYNC_FILE_RANGE_WRITE)
        };
        self.0.push_back(part);
        if self.0.len() > CHUNKS_IN_FLIGHT
            && let Some((start, bytes)) = self.0.pop_front().as_ref().map(place)
        {
            // SAFETY: as above.
            unsafe {
                libc::posix_fadvise(file.as_raw_fd(), start, bytes, libc::POSIX_FADV_DONTNEED)
            };
        }
    }
}
