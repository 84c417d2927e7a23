//! Drives a tracker as a program would, by a clock that the test moves, and reads the file back.

mod model;
mod throttling;

use std::collections::BTreeMap;

use roctap_analysis::trees::Totals;
use roctap_analysis::{Recording, Summary};
use roctap_recording::tree::TRACER_TAG;
use roctap_recording::write::current_process;
use tempfile::TempDir;

use super::*;
use crate::event::Hook;

const STACK_TOP: usize = 0x7000_0000;

/// A thread whose function number `n` is named `0xn000`.
struct Program {
    tracker: Tracker,
    /// The calls that have really not returned.
    stack: Vec<Hook>,
    now_ns: u64,
    directory: TempDir,
}

fn name_of(function: usize) -> String {
    format!("{:#x}", function << 12)
}

fn interned(text: &str) -> Name {
    Name(roctap_support::names::intern(text.as_bytes()))
}

fn throttling(count: u64, mean_ns: u64) -> Plan {
    let mut plan = Plan::default();
    (plan.limits, plan.throttles_regions, plan.owns_api) = (Limits { count, mean_ns }, true, true);
    plan
}

impl Program {
    fn new(plan: Plan) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let recorder = Recorder::open(directory.path(), current_process(), TRACER_TAG).unwrap();
        let (plan, careful) = (&*Box::leak(Box::new(plan)), Rc::new(Careful::new().unwrap()));
        let mut tracker = Tracker::new(recorder, plan, careful).unwrap();
        plan.write(&mut tracker.tree.table);
        Self { tracker, stack: Vec::new(), now_ns: 1000, directory }
    }

    fn apply(&mut self, event: Event) {
        let now_ns = self.now_ns;
        self.tracker.apply(&event, &Now::new(&|| now_ns));
    }

    /// Takes the quick ways where the hooks would.
    fn enter(&mut self, function: usize) {
        let caller = self.stack.last();
        let slot = caller.map_or(STACK_TOP, |hook| hook.stack);
        let call_site = caller.map_or(0, |hook| hook.function) + 0x800 + function;
        let (stack, function) = (slot - 16 * (1 + function % 3), function << 12);
        let hook = Hook { function, call_site, caller: function + 20, stack, slot };
        self.stack.push(hook);
        let tracker = &mut self.tracker;
        if !tracker.recognize_latest(&hook).or_else(|| tracker.recognize(&hook)).is_some_and(
            |known| tracker.try_skip(&hook, known) || tracker.try_time(&hook, known, self.now_ns),
        ) {
            self.apply(Event::Enter(hook));
        }
    }

    /// Some functions end by jumping to the hook.
    fn exit(&mut self) {
        let entry = self.stack.pop().unwrap();
        let hook = match entry.function >> 12 & 1 {
            0 => Hook { caller: entry.function + 90, ..entry },
            _ => Hook { caller: entry.call_site, stack: entry.slot, ..entry },
        };
        let tracker = &mut self.tracker;
        if !(tracker.ends_plain_top(&hook)
            && (tracker.try_end_skipped() || tracker.try_end_timed(self.now_ns)))
        {
            self.apply(Event::Exit(hook));
        }
    }

    fn call(&mut self, function: usize, ns: u64) {
        self.enter(function);
        self.now_ns += ns;
        self.exit();
    }

    /// Ends the thread.
    fn recording(&mut self) -> Recording {
        let now_ns = self.now_ns;
        self.tracker.close_everything(&Now::new(&|| now_ns));
        Recording::open(self.directory.path()).unwrap()
    }

    fn functions(&mut self) -> BTreeMap<String, Totals> {
        let summary = Summary::of(&self.recording());
        assert_eq!(summary.sum(|process| process.lost_events + process.damaged_chunks), 0);
        let rows = summary.functions.rows().into_iter();
        rows.map(|(callee, totals)| (callee.name.clone(), totals.clone())).collect()
    }
}
