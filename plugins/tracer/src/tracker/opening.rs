//! Opens frames: for a new call, or for one that goes on under another caller.

use roctap_recording::tree::{OPEN, Role};

use super::{CLOCK_READINGS, Frame, MAX_OPEN_REGIONS, Now, Tracker, limits_of};
use crate::event::{Callee, Drawing, Hook, Name, Operation};
use crate::liveness;
use crate::tree::Path;

impl Tracker {
    pub(super) fn enter(&mut self, hook: &Hook, now: &Now) {
        let Hook { function, call_site, caller, stack, slot } = *hook;
        let known = self.edges.find(self.frames.top(), hook).map(|known| known.path);
        let path = known.or_else(|| {
            self.abandon(liveness::dead_at_entry(&self.frames, hook), now);
            let path = self.path_for(Callee::Function(function))?;
            if path.scope().role == Role::Exact {
                self.edges.insert(self.frames.top(), hook, path);
            }
            Some(path)
        });
        let frame = Frame::new(self.tree.root(), 0, function);
        self.begin(Frame { call_site, caller, stack, slot, ..frame }, path, Drawing::Usual, now);
    }

    pub(super) fn push(
        &mut self,
        flag: u32,
        callee: Callee,
        name: Name,
        may_throttle: bool,
        now: &Now,
    ) {
        let path = self.path_for(callee);
        if self.open_regions >= MAX_OPEN_REGIONS {
            self.unstacked.add(flag, name.address());
            path.inspect(|path| path.counters.skipped.update(|count| count + 1));
            return;
        }
        if let Some(path) = path.filter(|path| !may_throttle && !path.is_hidden())
            && path.site.may_throttle.replace(false)
        {
            self.tree.restart(path.site, limits_of(self.plan, path.site));
        }
        self.begin(Frame::new(self.tree.root(), flag, name.address()), path, Drawing::Usual, now);
    }

    pub(super) fn call(
        &mut self,
        operation: Operation,
        correlation_id: u64,
        drawing: Drawing,
        now: &Now,
    ) {
        let path = self.path_for(Callee::Call(operation));
        let frame = Frame::new(self.tree.root(), Frame::CALL, correlation_id as usize);
        self.begin(frame, path, drawing, now);
    }

    /// Counts a call, and times it unless it is throttled. With no path it is lost.
    fn begin(&mut self, frame: Frame, path: Option<&'static Path>, drawing: Drawing, now: &Now) {
        let drawing = if self.is_ours_to_draw(&frame) { drawing } else { Drawing::Never };
        let Some(path) = self.place(frame, path) else { return };
        let (pace, throttle) = (&path.pace, &path.site.throttle);
        let strides_on = || {
            pace.is_in_run()
                && throttle.is_throttled()
                && pace.stride_on(now.get(), self.plan.limits)
        };
        if (drawing != Drawing::Always || path.is_hidden()) && (pace.skip() || strides_on()) {
            path.counters.open_skipped.update(|open| open + u64::from(frame.has(Frame::CALL)));
            return path.counters.skipped.update(|count| count.wrapping_add(1));
        }
        let timing = throttle.begin(pace, &mut self.dice, || now.get());
        let is_late = timing.is_probe || self.plan.min_duration_ns > 0;
        let is_drawn_now = match drawing {
            Drawing::Usual => !is_late,
            Drawing::AtEntry => !timing.is_probe,
            Drawing::Always => true,
            Drawing::Never => false,
        };
        let waits = drawing == Drawing::Usual && is_late;
        let flags = flag(Frame::WAITS, waits) | flag(Frame::PROBE, timing.is_probe);
        let flags = flags | flag(Frame::MEASURED, self.start_measuring());
        path.counters.entered.update(|count| count.wrapping_add(1));
        if timing.run > 0 {
            self.time_the_clock(now);
        }
        self.start_top(flags, now.afresh()).run = timing.run;
        if is_drawn_now {
            self.draw_top(false);
        }
    }

    /// The API tracer, if it is loaded, has the calls and the ranges.
    fn is_ours_to_draw(&self, frame: &Frame) -> bool {
        self.plan.owns_api || !frame.has(Frame::CALL | Frame::RANGE)
    }

    /// A probe includes a reading of the clock, which the calls that it stands for do not.
    fn time_the_clock(&mut self, now: &Now) {
        const INTERRUPTED_NS: u64 = 200;
        let before_ns = now.afresh();
        let ns = (now.afresh() - before_ns).min(INTERRUPTED_NS);
        self.clock_cost = self.clock_cost - self.clock_cost / CLOCK_READINGS + ns;
    }

    /// Opens again a frame that was suspended, under what is now the top one.
    pub(super) fn resume(&mut self, old: Frame, was_drawn: bool, now_ns: u64) {
        let path =
            if old.path.is_hidden() { self.hidden_path() } else { self.path_to(old.path.site) };
        self.go_on(old, path, was_drawn, now_ns);
    }

    /// Opens the frames that the thread had in the parent of a `fork`. They were counted there.
    pub fn inherit(&mut self, parents: &Self, forked_ns: u64) {
        for old in &parents.frames[1..] {
            let callee = match old.path.site.callee {
                Callee::Function(_) => Callee::Function(old.key),
                other => other,
            };
            let path = match old.path.is_hidden() {
                true => self.hidden_path(),
                false => self.site_for(callee).and_then(|site| self.path_to(site)),
            };
            let flags = old.flags & Frame::KINDS | Frame::CONTINUED;
            // Even one that was skipped is timed here, where nothing could estimate it.
            let start_ns = if old.path.is_hidden() { 0 } else { forked_ns };
            let is_drawn = !old.has(Frame::CALL) && self.is_ours_to_draw(old);
            let frame = Frame { flags, start_ns, run: 0, home: None, earlier_ns: 0, ..*old };
            self.go_on(frame, path, is_drawn, forked_ns);
        }
        self.unstacked = parents.unstacked;
    }

    fn go_on(&mut self, old: Frame, path: Option<&'static Path>, is_drawn: bool, now_ns: u64) {
        let flags = old.flags & !Frame::FOLDED | Frame::CONTINUED;
        let Some(path) = self.place(Frame { flags, start_ns: 0, ..old }, path) else { return };
        path.counters.continued.update(|count| count.wrapping_add(1));
        if !old.is_timed() {
            path.counters.continued_skipped.update(|count| count.wrapping_add(1));
        } else if !path.is_hidden() {
            self.start_top(0, now_ns);
            if is_drawn {
                self.draw_top(true);
            }
        }
    }

    /// Pushes a frame that is not timed yet, and gives the path that it is on.
    fn place(&mut self, mut frame: Frame, path: Option<&'static Path>) -> Option<&'static Path> {
        let frames = &mut self.frames;
        let has_room = !frames.is_full() || self.careful.attempt(|| frames.grow()).is_some();
        if path.is_none() || !has_room {
            self.careful.run(|| self.recorder.count_lost());
        }
        // A frame is kept even so, or its exit would end another.
        frame.path = path.or_else(|| self.hidden_path()).filter(|_| has_room)?;
        if !frame.is_function() {
            (frame.stack, frame.slot) = (self.frames.top().stack, self.frames.top().slot);
        }
        if frame.path.role != Role::Exact {
            frame.flags |= Frame::FOLDED;
            frame.path.site.open_folded.update(|open| open + 1);
        }
        self.open_regions += u32::from(frame.has(Frame::OPEN_ENDED));
        self.frames.push_with(|next| *next = frame);
        Some(frame.path)
    }

    fn start_top(&mut self, flags: u32, now_ns: u64) -> &mut Frame {
        let index = self.frames.len() - 1;
        let frame = &mut self.frames[index];
        (frame.start_ns, frame.flags) = (now_ns, frame.flags | flags | Frame::UNDRAWN);
        let path = frame.path;
        if !frame.has(Frame::FOLDED) || path.open.replace(path.open.get() + 1) == 0 {
            path.counters.moment_ns.set(now_ns | OPEN);
        }
        frame
    }
}

fn flag(flag: u32, is_set: bool) -> u32 {
    if is_set { flag } else { 0 }
}
