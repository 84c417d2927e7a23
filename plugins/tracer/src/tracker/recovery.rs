//! Puts a tracker right after a signal handler has jumped out of the middle of it.
//!
//! The frames are taken as the truth. A timed call that has lost its frame becomes a skipped one.

use roctap_recording::tree::{OPEN, Role};
use roctap_recording::write::Depth;

use super::{Frame, Tracker};

impl Tracker {
    pub fn recover(&mut self, now_ns: u64) {
        self.recount_calls();
        self.recount_frames();
        let drawn = self.frames.iter().filter(|frame| frame.is_drawn());
        let calls = drawn.clone().filter(|frame| frame.has(Frame::CALL)).count() as u32;
        let frames = drawn.count() as u32 - calls;
        self.with_timeline(0, |stream| {
            stream.restate(Depth(calls), frames, now_ns.max(stream.time_ns()));
        });
    }

    /// Borrows each path's count of open frames, and leaves it at zero.
    fn recount_calls(&self) {
        self.tree.paths().for_each(|path| path.open.set(0));
        let timed = self.frames.iter().filter(|frame| frame.is_timed());
        timed.filter_map(Frame::counted_on).for_each(|path| path.open.update(|open| open + 1));
        for path in self.tree.paths() {
            let (counters, open) = (path.counters, u64::from(path.open.take()));
            let (entered, ended) = (counters.entered.get(), counters.timed.count.get());
            match entered.checked_sub(ended + open) {
                Some(0) => {}
                Some(lost) => {
                    counters.entered.set(entered - lost);
                    counters.skipped.update(|skipped| skipped + lost);
                }
                None if entered >= open => counters.timed.count.set(entered - open),
                None => counters.entered.set(ended + open),
            }
            counters.timed.trim();
            if counters.moment_ns.get() & OPEN != 0 {
                counters.moment_ns.update(|moment| moment & !OPEN);
            }
            path.site.open_folded.set(0);
        }
    }

    fn recount_frames(&mut self) {
        self.open_regions = 0;
        // The outermost frame on a path comes last, and so sets its moment.
        for frame in self.frames.iter().rev() {
            let (path, is_folded) = (frame.path, u32::from(frame.path.role != Role::Exact));
            self.open_regions += u32::from(frame.has(Frame::OPEN_ENDED));
            path.site.open_folded.update(|open| open + is_folded);
            if frame.is_timed() {
                path.open.update(|open| open + is_folded);
                path.counters.moment_ns.set(frame.start_ns | OPEN);
            }
        }
    }
}
