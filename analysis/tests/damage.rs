//! Whatever happens to a file, reading it neither panics nor breaks the visitor's contract.

mod synthetic;

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use roctap_analysis::{
    Call, Frame, FrameEnd, Outcome, Range, RangeKind, Recording, Summary, Visitor,
};
use roctap_recording::read::process_files;
use tempfile::tempdir;

#[derive(Default)]
struct Nesting {
    calls: Vec<u64>,
    frames: Vec<(usize, u64)>,
    pushed: u64,
    returned: u64,
}

impl Visitor for Nesting {
    fn call_entered(&mut self, call: &Call) {
        self.calls.push(call.correlation_id);
    }

    fn call_ended(&mut self, call: &Call, outcome: Outcome, _message: &[u8]) {
        assert_eq!(self.calls.pop(), Some(call.correlation_id));
        if let Outcome::Returned(end_ns) | Outcome::Abandoned(end_ns) = outcome {
            assert!(end_ns >= call.start_ns);
        }
        self.returned += u64::from(matches!(outcome, Outcome::Returned(_)));
    }

    fn frame_entered(&mut self, frame: &Frame) {
        assert!(frame.call_start_ns.is_none_or(|ns| ns <= frame.start_ns));
        self.frames.push((frame.callee.index, frame.start_ns));
    }

    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {
        assert_eq!(self.frames.pop(), Some((frame.callee.index, frame.start_ns)));
        if let FrameEnd::Ended(end_ns) | FrameEnd::Suspended(end_ns) | FrameEnd::Lost(end_ns) = end
        {
            assert!(end_ns >= frame.start_ns);
        }
    }

    fn range_pushed(&mut self, _range: &Range) {
        self.pushed += 1;
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        assert!(end_ns.is_none_or(|end_ns| end_ns >= range.start_ns));
        self.pushed -= u64::from(range.kind == RangeKind::Pushed);
    }
}

#[test]
fn overwritten_records_give_a_consistent_answer() {
    let directory = tempdir().unwrap();
    synthetic::sample(directory.path(), synthetic::process(100));
    overwrite(directory.path(), 2000, |summary, returned| summary.api.total().calls == returned);
}

#[test]
fn overwritten_trees_and_timelines_give_a_consistent_answer() {
    let directory = tempdir().unwrap();
    synthetic::tree::traced_sample(
        directory.path(),
        synthetic::process(100),
        synthetic::tree::ALONE,
        &["step"],
    );
    overwrite(directory.path(), 600, |summary, _| summary.processes.len() == 1);
}

/// `holds` is given a summary, and how many calls returned.
fn overwrite(directory: &Path, cases: u32, holds: fn(&Summary, u64) -> bool) {
    let path = process_files(directory).unwrap().remove(0);
    let intact = fs::read(&path).unwrap();
    // Most of the file is padding, and its first page is the header.
    let used: Vec<_> = (4096..intact.len()).filter(|&at| intact[at] != 0).collect();
    let byte = prop_oneof![any::<u8>(), Just(0xff)];
    let edits = prop::collection::vec((prop::sample::select(used), byte, 1..10usize), 1..5);

    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&edits, |edits| {
        let mut damaged = intact.clone();
        for (at, byte, length) in edits {
            damaged[at..][..length].fill(byte);
        }
        fs::write(&path, damaged)?;
        let recording = Recording::open(&path)?;
        let mut nesting = Nesting::default();
        recording.images().next().unwrap()?.visit(&mut nesting)?;
        prop_assert_eq!((nesting.calls.len(), nesting.frames.len(), nesting.pushed), (0, 0, 0));
        prop_assert!(holds(&Summary::of(&recording), nesting.returned));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn endless_entries_are_all_counted_and_some_listed() {
    let directory = tempdir().unwrap();
    let recorder = synthetic::image(directory.path(), synthetic::process(100));
    synthetic::thread(recorder, "t", |t| {
        for id in 0..150_000 {
            t.enter("hipInit", id, id);
        }
    });
    let summary = Summary::of(&Recording::open(directory.path()).unwrap());
    assert_eq!((summary.processes[0].open_calls, summary.open_calls.len()), (150_000, 100_000));
}
