//! The records of frames: functions, regions and pushed ranges. Each is written with one store.

use super::{CALL_BYTES, Depth, NO_OPERATION, Position, Stream};
use crate::format::tag;

impl Stream {
    /// Records that a frame of a site begins or goes on, or counts that as lost.
    pub fn enter_frame(&mut self, site: u32, is_continued: bool, now_ns: u64) {
        if is_continued || !self.try_enter_frame(site, now_ns) {
            let tag = if is_continued { tag::FRAME_CONTINUE } else { tag::FRAME_ENTER };
            self.put_frame_slowly(u64::from(site) << 8 | u64::from(tag), 32, now_ns);
            self.position.frames = self.position.frames.wrapping_add(1);
        }
    }

    /// Like [`Self::enter_frame`], but makes no call, and so gives `false` where that would have to.
    #[inline(always)]
    pub fn try_enter_frame(&mut self, site: u32, now_ns: u64) -> bool {
        let delta_ns = now_ns.wrapping_sub(self.position.time_ns);
        if !self.is_quick() {
            return false;
        } else if delta_ns < self.short_frame_ns && site >> 16 == 0 {
            self.put_word(site << 8 | u32::from(tag::QUICK_REPEAT + delta_ns as u8), 3, now_ns);
        } else if (delta_ns | u64::from(site)) >> 12 == 0 {
            let word = (delta_ns as u32) << 20 | site << 8 | u32::from(tag::FRAME_QUICK_ENTER);
            self.put_word(word, 4, now_ns);
        } else if delta_ns >> 32 == 0 {
            let word = delta_ns << 32 | u64::from(site << 8 | u32::from(tag::FRAME_ENTER));
            self.put_word(word, 8, now_ns);
        } else {
            return false;
        }
        self.position.frames = self.position.frames.wrapping_add(1);
        true
    }

    /// Records that the innermost frame ends, or stops until it is continued.
    pub fn exit_frame(&mut self, is_suspended: bool, now_ns: u64) {
        if is_suspended || !self.try_exit_frame(now_ns) {
            let tag = if is_suspended { tag::FRAME_SUSPEND } else { tag::FRAME_EXIT };
            self.put_frame_slowly(tag.into(), 8, now_ns);
            self.position.frames = self.position.frames.wrapping_sub(1);
        }
    }

    /// Like [`Self::exit_frame`], but makes no call, and so gives `false` where that would have to.
    #[inline(always)]
    pub fn try_exit_frame(&mut self, now_ns: u64) -> bool {
        let delta_ns = now_ns.wrapping_sub(self.position.time_ns);
        let is_ready = delta_ns >> 24 == 0 && self.is_quick();
        if is_ready {
            let (word, bytes) = match delta_ns < self.short_frame_ns {
                true => (delta_ns as u32 + u32::from(tag::QUICK_EXIT), 1),
                false => ((delta_ns as u32) << 8 | u32::from(tag::FRAME_QUICK_EXIT), 4),
            };
            self.put_word(word, bytes, now_ns);
            self.position.frames = self.position.frames.wrapping_sub(1);
        }
        is_ready
    }

    /// Says what is really open, after a signal handler has jumped out of the middle of a write.
    pub fn restate(&mut self, calls: Depth, frames: u32, now_ns: u64) {
        if self.has_room() {
            // SAFETY: there are that many free bytes, though the cut write may have used some.
            unsafe { self.chunks.next.write_bytes(0, CALL_BYTES) };
        }
        self.last_operation = NO_OPERATION;
        self.sync(Position { time_ns: now_ns, depth: calls.0, frames, ..self.position });
    }

    /// Writes `word` with the time since the last event in its bits from `shift` on.
    fn put_frame_slowly(&mut self, word: u64, shift: u32, now_ns: u64) {
        if now_ns.wrapping_sub(self.position.time_ns) >> (64 - shift) != 0 || !self.has_room() {
            self.sync(Position { time_ns: now_ns, ..self.position });
        }
        let start = self.chunks.next;
        if self.has_room() {
            self.put_word(now_ns.wrapping_sub(self.position.time_ns) << shift | word, 8, now_ns);
            self.chunks.write_through(start);
        } else {
            self.chunks.recorder.count_lost();
        }
    }

    /// Writes a record of `bytes`, and any zeros after it, with one store. There must be `CALL_BYTES` free.
    #[inline(always)]
    fn put_word<Word: Into<u64>>(&mut self, word: Word, bytes: usize, now_ns: u64) {
        let at = self.chunks.next;
        // SAFETY: a word fits in the free bytes, which no other thread writes.
        unsafe { at.cast::<Word>().write_unaligned(word) };
        self.chunks.next = at.wrapping_add(bytes);
        self.position.time_ns = now_ns;
    }
}
