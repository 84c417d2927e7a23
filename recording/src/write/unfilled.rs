//! The end of a chunk that is mapped, but has no room on the disk yet and so must not be touched.
//!
//! Filling a whole chunk takes milliseconds where its pages are new to a virtual machine, and the
//! file's other writers wait meanwhile. So it is filled a step at a time.

use std::ops::Range;

/// Smaller steps cost much more for each byte. The page cache holds an aligned one in one piece.
const STEP_BYTES: u64 = 64 << 10;

/// Its place in the file.
#[derive(Default)]
pub(super) struct Unfilled(pub Range<u64>);

impl Unfilled {
    pub fn bytes(&self) -> usize {
        (self.0.end - self.0.start) as usize
    }

    /// Takes `least_bytes` off its front, and what is left of the step that they end in.
    pub fn take_step(&mut self, least_bytes: usize) -> Range<u64> {
        let Range { start, end } = self.0;
        // So a small chunk is never split.
        let least_bytes = (least_bytes as u64).max(STEP_BYTES / 4);
        self.0.start = (start + least_bytes).next_multiple_of(STEP_BYTES).min(end);
        start..self.0.start
    }
}
