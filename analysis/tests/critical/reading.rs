//! Links are read apart from the rest of an image, and must come to the same.

use std::fs;

use roctap_analysis::Recording;
use roctap_analysis::critical::{Question, ask_image};
use roctap_recording::Record;
use roctap_recording::links::{Act, CRITICAL_TAG, Link};
use roctap_recording::write::{Recorder, Stream};

use crate::script::*;
use crate::synthetic::process;

/// More than two chunks hold.
const LINKS: u64 = 150_000;

/// Only links, one each microsecond, on a thread that only their stream names.
fn long() -> Run {
    let mut s = Script::new();
    s.stream_of(CRITICAL_TAG).write(&Record::ThreadName(b"solver"));
    (0..LINKS).for_each(|time| _ = s.at(time, Act::Arm { signal: 1 }));
    s.at(LINKS, Act::Exit).run()
}

#[test]
fn every_chunk_of_links_is_read_and_the_first_names_the_thread() {
    let answer = long().whole();
    assert_eq!((path(&answer), caveats(&answer)), (format!("thread 1 (solver) {LINKS}"), vec![]));
}

#[test]
fn a_damaged_first_chunk_of_links_counts_once_and_hides_no_other() {
    let run = long();
    let file = run.0.path().join(format!("{MAIN}.roctap"));
    let mut bytes = fs::read(&file).unwrap();
    let name_at = bytes.windows(6).position(|it| it == b"solver").unwrap();
    // The record's length, which comes before its count of numbers, now reaches past any chunk.
    bytes[name_at - 2..][..4].copy_from_slice(&[0xff, 0xff, 0xff, 0x7f]);
    fs::write(&file, bytes).unwrap();
    let answer = run.whole();
    assert_eq!((answer.end_ns, caveats(&answer)), (ns(LINKS), vec!["lost", "damaged"]));
    assert!(answer.caveats[0].text.contains(" 1 damaged chunk,"), "{:?}", answer.caveats);
}

#[test]
fn links_that_come_after_an_image_was_opened_are_not_in_its_answer() {
    let directory = tempfile::tempdir().unwrap();
    let mut stream =
        Stream::for_frames(Recorder::open(directory.path(), process(7), CRITICAL_TAG).unwrap());
    let mut arm = |time| {
        let (act, begin_ns, end_ns) = (Act::Arm { signal: 1 }, ns(time), ns(time));
        let link = Link { act, correlation_id: 0, begin_ns, end_ns, is_inferred: false };
        stream.write(&Record::Link(link, &[]));
    };
    [0, 10].into_iter().for_each(&mut arm);
    let open = || {
        let recording = Recording::open(directory.path()).unwrap();
        let image = recording.images().next().unwrap().unwrap();
        (recording, image)
    };
    let early = open();
    arm(20);
    let end_ns =
        |(recording, image)| ask_image(&recording, &image, &Question::default()).unwrap().end_ns;
    assert_eq!([early, open()].map(end_ns), [ns(10), ns(20)]);
}
