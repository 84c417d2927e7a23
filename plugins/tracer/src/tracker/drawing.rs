//! Writes timed calls to the thread's timeline.
//!
//! A call is usually drawn at its entry. One that may turn out too short waits until its end, and
//! then the waiting calls around it are drawn first.

use roctap_plugin_common::calls;
use roctap_recording::Record;
use roctap_recording::write::Stream;

use super::{Frame, Tracker};
use crate::event::Callee;

/// More than any operation's name takes.
const NAME_BYTES: usize = 512;

impl Tracker {
    pub(super) fn draw_top(&mut self, is_continued: bool) {
        let top = self.frames.len() - 1;
        if self.plan.min_duration_ns > 0 && self.timeline.is_some() {
            let first = self.frames[..top].iter().rposition(Frame::is_drawn).map_or(0, |at| at + 1);
            for index in first..top {
                if self.may_draw_late(&self.frames[index]) {
                    self.draw(index, false);
                }
            }
        }
        self.draw(top, is_continued);
    }

    pub(super) fn draw_end_of_top(&mut self, is_suspended: bool, now_ns: u64) {
        let frame = self.frames.top();
        let slow_ns = if frame.has(Frame::PROBE) { self.plan.limits.mean_ns } else { 0 };
        let is_long = now_ns - frame.start_ns >= self.plan.min_duration_ns.max(slow_ns);
        if is_long && self.may_draw_late(frame) {
            self.draw_top(false);
        }
        let frame = *self.frames.top();
        if frame.is_drawn() {
            self.with_timeline(0, |stream| {
                let now_ns = now_ns.max(stream.time_ns());
                match frame.has(Frame::CALL) {
                    true => stream.exit(stream.depth(), now_ns),
                    false => stream.exit_frame(is_suspended, now_ns),
                }
            });
        }
    }

    /// Adds to the API call that is the top frame, and gives `false` if that is not in the timeline.
    pub fn annotate(&mut self, record: &Record) -> bool {
        let is_drawn = self.frames.top().has(Frame::CALL) && self.frames.top().is_drawn();
        let bytes = if let Record::Message(text) = record { text.len() } else { 0 };
        is_drawn && self.with_timeline(bytes, |stream| stream.write(record))
    }

    /// Nothing can be put before what the timeline already has.
    fn may_draw_late(&self, frame: &Frame) -> bool {
        let is_last = |stream: &Stream| stream.time_ns() <= frame.start_ns;
        frame.has(Frame::WAITS) && frame.is_timed() && self.timeline.as_ref().is_some_and(is_last)
    }

    fn draw(&mut self, index: usize, is_continued: bool) {
        let Frame { path, key, start_ns, .. } = self.frames[index];
        let text_bytes = if matches!(path.site.callee, Callee::Call(_)) { NAME_BYTES } else { 0 };
        self.with_timeline(text_bytes, |stream| {
            let start_ns = start_ns.max(stream.time_ns());
            let Callee::Call(operation) = path.site.callee else {
                return stream.enter_frame(path.site.id, is_continued, start_ns);
            };
            if !stream.knows(operation.id) {
                let define = |name: &[u8]| stream.name(operation.id, name);
                calls::with_name(operation.kind, operation.number, define);
            }
            stream.enter(operation.id, key as u64, start_ns);
        });
        self.frames[index].flags &= !(Frame::UNDRAWN | Frame::WAITS | Frame::PROBE);
    }

    /// Gives `false` if there is none.
    pub(super) fn with_timeline(
        &mut self,
        text_bytes: usize,
        write: impl FnOnce(&mut Stream),
    ) -> bool {
        let Some(stream) = &mut self.timeline else { return false };
        if stream.needs_only_stores(text_bytes) {
            write(stream);
        } else {
            self.careful.run(|| write(stream));
        }
        true
    }
}
