//! Closes frames.
//!
//! A region need not nest. When a frame ends under others that go on, those are suspended, and
//! opened again under its caller. So each instant is on one path, and the timeline nests.

use roctap_support::say;

use super::{CLOCK_READINGS, Frame, Now, Tracker, limits_of};
use crate::event::Callee;
use crate::throttle::{Ended, Verdict};
use crate::tree::{Path, Site};
use crate::{liveness, modules};

impl Tracker {
    /// Ends the frame at `index`. The calls that a function or an API call made end with it.
    pub(super) fn close(&mut self, index: Option<usize>, now: &Now) {
        let Some(index) = index else { return };
        let is_region = self.frames.get(index).is_some_and(|frame| frame.has(Frame::OPEN_ENDED));
        self.unwind(index, now, |at, frame| {
            at > index && (is_region || frame.has(Frame::OPEN_ENDED))
        });
    }

    /// Ends the latest region of that name, or the latest range.
    pub(super) fn pop(&mut self, kind: u32, key: Option<usize>, now: &Now) {
        if !self.unstacked.take(kind, key) {
            self.close(self.latest(kind, key), now);
        }
    }

    /// Ends the calls that an exception has left, going by the stack of the code that is running.
    ///
    /// # Safety
    /// `stack` is the calling thread's stack pointer, now or a few calls ago.
    pub unsafe fn abandon_overwritten(&mut self, stack: usize, now: &Now) {
        // SAFETY: the caller vouches for it.
        self.abandon(unsafe { liveness::overwritten(&self.frames, stack) }, now);
    }

    /// Ends the calls from `first` on, which will never return.
    pub(super) fn abandon(&mut self, first: Option<usize>, now: &Now) {
        let is_call = |&at: &usize| !self.frames[at].has(Frame::OPEN_ENDED);
        let first_call = first.and_then(|first| (first..self.frames.len()).find(is_call));
        self.close(first_call, now);
    }

    /// Ends every frame of these kinds.
    pub(super) fn close_all(&mut self, kinds: u32, now: &Now) {
        if let Some(first) = (1..self.frames.len()).find(|&at| self.frames[at].has(kinds)) {
            self.unwind(first, now, |_, frame| !frame.has(kinds));
        }
    }

    /// For the end of the thread.
    pub fn close_everything(&mut self, now: &Now) {
        self.unwind(1, now, |_, _| false);
        self.settle();
    }

    /// Takes the frames from `first` on off the stack, and puts back those that go on.
    fn unwind(&mut self, first: usize, now: &Now, goes_on: impl Fn(usize, &Frame) -> bool) {
        let len = self.frames.len();
        for index in (first..len).rev() {
            if goes_on(index, self.frames.top()) {
                self.suspend_top(now)
            } else {
                self.end_top(now)
            }
            self.frames.truncate(index);
        }
        for index in first..len {
            let frame = self.frames.left_at(index);
            if goes_on(index, &frame) {
                self.move_readings(index);
                // An API call cannot be drawn in pieces.
                let was_drawn = frame.is_drawn() && !frame.has(Frame::CALL);
                self.resume(frame, was_drawn, now.get());
            }
        }
    }

    fn end_top(&mut self, now: &Now) {
        let frame = *self.frames.top();
        let Some(ns) = self.leave_top(false, now) else { return };
        let Some(home) = frame.counted_on() else { return shift(frame.path, ns) };
        let mut whole_ns = ns;
        if frame.has(Frame::CONTINUED) {
            whole_ns = frame.earlier_ns.saturating_add(ns);
            shift(frame.path, ns);
            shift(home, whole_ns.wrapping_neg());
        }
        home.counters.timed.add(whole_ns);
        if frame.has(Frame::MEASURED) {
            self.end_measuring(self.frames.len() - 1, home);
        }
        let call = Ended { run: frame.run, ns: whole_ns, end_ns: now.get() };
        let limits = limits_of(self.plan, home.site);
        let Some(verdict) = home.site.throttle.end(&home.pace, call, limits, &mut self.dice) else {
            return;
        };
        match verdict {
            Verdict::Throttled(_) => home.counters.throttlings.update(|count| count + 1),
            Verdict::Resumed(_) => home.counters.resumptions.update(|count| count + 1),
        }
        if self.plan.is_logging {
            self.careful.run(|| explain(home.site, verdict));
        }
    }

    fn suspend_top(&mut self, now: &Now) {
        let ns = self.leave_top(true, now).unwrap_or(0);
        let index = self.frames.len() - 1;
        let frame = &mut self.frames[index];
        shift(frame.path, ns);
        if !frame.has(Frame::CONTINUED) {
            (frame.home, frame.earlier_ns) = (Some(frame.path), 0);
        }
        frame.earlier_ns = frame.earlier_ns.saturating_add(ns);
    }

    /// Takes the top frame off its path and out of the timeline. Gives its time there, if it is timed.
    fn leave_top(&mut self, is_suspended: bool, now: &Now) -> Option<u64> {
        let frame = *self.frames.top();
        let path = frame.path;
        self.open_regions = self.open_regions.saturating_sub(frame.has(Frame::OPEN_ENDED).into());
        if frame.has(Frame::FOLDED) {
            path.site.open_folded.update(|open| open.saturating_sub(1));
        }
        if !frame.is_timed() {
            let is_call = frame.has(Frame::CALL);
            path.counters.open_skipped.update(|open| open.saturating_sub(is_call.into()));
            return None;
        }
        let now_ns = now.get().max(frame.start_ns);
        if frame.has(Frame::FOLDED) {
            path.open.update(|open| open.saturating_sub(1));
        }
        if path.open.get() == 0 {
            path.counters.moment_ns.set(now_ns);
        }
        self.draw_end_of_top(is_suspended, now_ns);
        let ns = now_ns - frame.start_ns;
        if let Some(home) = frame.counted_on().filter(|_| frame.run > 0) {
            let each_ns = ns.saturating_sub(self.clock_cost / CLOCK_READINGS);
            let total_ns = path.estimate.add(&home.pace, frame.run, each_ns, self.plan.limits);
            path.counters.sampled_ns.set(total_ns);
            path.counters.sampled.update(|count| count.wrapping_add(frame.run.into()));
        }
        Some(ns)
    }
}

fn shift(path: &Path, ns: u64) {
    path.counters.shifted_ns.update(|shifted| shifted.wrapping_add(ns));
}

fn explain(site: &Site, verdict: Verdict) {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let name = match site.callee {
        Callee::Function(address) | Callee::Parallel(address) => match modules::locate(address) {
            Some((module, offset)) => format!("{}+{offset:#x}", text(module.path)),
            None => format!("{address:#x}"),
        },
        Callee::Named(_, name) => text(name.0.bytes()),
        Callee::Call(call) => roctap_plugin_common::calls::with_name(call.kind, call.number, text),
        Callee::Numbered(..) => return,
    };
    let (what, mean_ns) = match verdict {
        Verdict::Throttled(mean_ns) => ("throttled", mean_ns),
        Verdict::Resumed(mean_ns) => ("timing again", mean_ns),
    };
    say!("{what} {name} on thread {}, as its mean is {mean_ns} ns", roctap_support::thread_id());
}
