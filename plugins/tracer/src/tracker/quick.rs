//! The entry and the exit of a function in the usual cases, with no call.
//!
//! A `try_` does all that [`Tracker::apply`] would, or changes nothing. Skipped and timed calls have
//! separate steps, so that the first kind need not pay for the registers of the second.

use roctap_recording::tree::OPEN;

use super::{Known, Tracker};
use crate::event::Hook;
use crate::{generation, liveness};

impl Tracker {
    /// The hook's slot need not be known.
    #[inline(always)]
    pub fn recognize_latest(&self, hook: &Hook) -> Option<Known> {
        self.is_ready().then(|| self.edges.find_latest(self.frames.top(), hook).copied())?
    }

    /// The same, among many more calls.
    #[inline(always)]
    pub fn recognize(&mut self, hook: &Hook) -> Option<Known> {
        self.is_ready().then(|| self.edges.find(self.frames.top(), hook))?
    }

    #[inline(always)]
    fn is_ready(&self) -> bool {
        self.generation == generation::current() && !self.frames.is_full()
    }

    #[inline(always)]
    pub fn try_skip(&mut self, hook: &Hook, known: Known) -> bool {
        known.path.pace.skip().then(|| self.push_skipped(hook, known)).is_some()
    }

    #[inline(always)]
    fn push_skipped(&mut self, hook: &Hook, known: Known) {
        self.push_plain(hook, known, 0);
        known.counters.skipped.update(|count| count.wrapping_add(1));
    }

    /// For a call that needs the clock, though it may then be skipped.
    #[inline(always)]
    pub fn try_time(&mut self, hook: &Hook, known: Known, now_ns: u64) -> bool {
        let (Known { path, counters, .. }, site) = (known, known.path.site);
        if site.throttle.is_throttled() {
            let is_skipped = path.pace.stride_on(now_ns, self.plan.limits);
            return is_skipped.then(|| self.push_skipped(hook, known)).is_some();
        }
        let is_timed = self.times_quickly
            && self.timeline.as_mut().is_none_or(|stream| stream.try_enter_frame(site.id, now_ns));
        if is_timed {
            self.push_plain(hook, known, now_ns);
            counters.entered.update(|count| count.wrapping_add(1));
            counters.moment_ns.set(now_ns | OPEN);
        }
        is_timed
    }

    #[inline(always)]
    fn push_plain(&mut self, hook: &Hook, known: Known, start_ns: u64) {
        let (path, slot) = (known.path, hook.stack.wrapping_add(known.frame_bytes));
        self.frames.push_with(|frame| {
            (frame.path, frame.key, frame.call_site) = (path, hook.function, hook.call_site);
            (frame.caller, frame.stack, frame.slot) = (hook.caller, hook.stack, slot);
            (frame.start_ns, frame.flags, frame.run) = (start_ns, 0, 0);
        });
    }

    /// Whether the hook ends the top frame, and that has no flags.
    #[inline(always)]
    pub fn ends_plain_top(&self, hook: &Hook) -> bool {
        self.frames.plain_top().is_some_and(|(frame, parent)| {
            frame.key == hook.function && liveness::is_exit_of(frame, parent, hook)
        })
    }

    /// Only after [`Self::ends_plain_top`], as is the next.
    #[inline(always)]
    pub fn try_end_skipped(&mut self) -> bool {
        let is_skipped = !self.frames.top().is_timed();
        if is_skipped {
            self.frames.pop_plain();
        }
        is_skipped
    }

    #[inline(always)]
    pub fn try_end_timed(&mut self, now_ns: u64) -> bool {
        let frame = self.frames.top();
        let (throttle, counters) = (&frame.path.site.throttle, frame.path.counters);
        let Some(ns) = now_ns.checked_sub(frame.start_ns) else { return false };
        let is_ended = throttle.is_mid_window()
            && self.generation == generation::current()
            && self.timeline.as_mut().is_none_or(|stream| stream.try_exit_frame(now_ns));
        if is_ended {
            self.frames.pop_plain();
            counters.moment_ns.set(now_ns);
            counters.timed.add(ns);
            throttle.count(ns);
        }
        is_ended
    }
}
