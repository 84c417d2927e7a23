//! The entry and the exit of a function in the usual case, with no call.
//!
//! Each does all that [`Tracker::apply`] would, or changes nothing and gives `false`.

use roctap_recording::tree::OPEN;

use super::Tracker;
use crate::event::Hook;
use crate::tree::Path;
use crate::{liveness, plan};

impl Tracker {
    /// The hook's slot need not be known.
    #[inline(always)]
    pub fn try_enter(&mut self, hook: &Hook, now_ns: impl FnOnce() -> Option<u64>) -> bool {
        let Some((path, slot)) = self.edges.find(self.frames.top(), hook) else { return false };
        if self.frames.is_full() || self.generation != plan::generation() {
            return false;
        }
        let start_ns = if path.pace.skip() {
            path.counters.skipped.update(|count| count.wrapping_add(1));
            0
        } else if let Some(start_ns) = self.try_time(path, now_ns) {
            start_ns
        } else {
            return false;
        };
        self.frames.push_with(|frame| {
            (frame.path, frame.key, frame.call_site) = (path, hook.function, hook.call_site);
            (frame.caller, frame.stack, frame.slot) = (hook.caller, hook.stack, slot);
            (frame.start_ns, frame.flags, frame.run) = (start_ns, 0, 0);
        });
        true
    }

    #[inline(always)]
    fn try_time(&mut self, path: &Path, now_ns: impl FnOnce() -> Option<u64>) -> Option<u64> {
        if !self.times_quickly || path.site.throttle.is_throttled() {
            return None;
        }
        let now_ns = now_ns()?;
        if let Some(stream) = &mut self.timeline {
            stream.try_enter_frame(path.site.id, now_ns).then_some(())?;
        }
        path.counters.entered.update(|count| count.wrapping_add(1));
        path.counters.moment_ns.set(now_ns | OPEN);
        Some(now_ns)
    }

    #[inline(always)]
    pub fn try_exit(&mut self, hook: &Hook, now_ns: impl FnOnce() -> Option<u64>) -> bool {
        let Some((frame, parent)) = self.frames.plain_top() else { return false };
        if frame.key != hook.function || !liveness::is_exit_of(frame, parent, hook) {
            return false;
        }
        let (path, start_ns) = (frame.path, frame.start_ns);
        if start_ns == 0 {
            self.frames.pop_plain();
            return true;
        }
        let throttle = &path.site.throttle;
        let Some(now_ns) = now_ns().filter(|_| throttle.is_mid_window()) else { return false };
        let Some(ns) = now_ns.checked_sub(start_ns) else { return false };
        if self.timeline.as_mut().is_some_and(|stream| !stream.try_exit_frame(now_ns)) {
            return false;
        }
        self.frames.pop_plain();
        path.counters.moment_ns.set(now_ns);
        path.counters.timed.add(ns);
        throttle.count(ns);
        true
    }
}
