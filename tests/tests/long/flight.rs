//! The flight recorder.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use roctap_recording::Record;
use roctap_recording::links::{Act, Link, Object};
use roctap_recording::read::{Event, ProcessFile};
use roctap_tests::{counts, csv_rows, program, run};
use serde_json::{Value, json};

use crate::driven::{ALL_FOUR, Driven, c_program, calls, has_note};

pub const ONE_MEGABYTE: &str = "flight_recorder.megabytes=1";

/// With room for the header and the definitions.
const BOUND: u64 = (1 << 20) + (128 << 10);

/// The numbers of each thread's marks, which must have no gap.
#[track_caller]
pub fn tails(report: &Value) -> BTreeMap<u64, Range<u64>> {
    let mut numbers = BTreeMap::<_, Vec<u64>>::new();
    for (name, count) in counts(report, "ranges").into_iter().filter(|row| row.0 != "brief") {
        let (thread, number) = name.split_once(':').unwrap_or_else(|| panic!("{name:?} is torn"));
        assert_eq!(count, 1, "{name}");
        numbers.entry(thread.parse().unwrap()).or_default().push(number.parse().unwrap());
    }
    let span = |(thread, numbers): (u64, Vec<u64>)| {
        let span = *numbers.iter().min().unwrap()..numbers.iter().max().unwrap() + 1;
        assert_eq!(span.end - span.start, numbers.len() as u64, "thread {thread} has a gap");
        (thread, span)
    };
    numbers.into_iter().map(span).collect()
}

#[track_caller]
pub fn assert_nothing_lost(report: &Value) {
    let process = &report["processes"][0];
    assert_eq!((&process["lost_events"], &process["damaged_chunks"]), (&json!(0), &json!(0)));
    for table in ["api", "kernels", "functions"] {
        let rows = counts(report, table);
        assert!(rows.iter().all(|row| row.1 > 0 && !row.0.contains("unknown")), "{rows:?}");
    }
}

fn dropped_bytes(report: &Value) -> u64 {
    report["processes"][0]["flight_recorder"]["dropped_bytes"].as_u64().unwrap()
}

fn visit(driven: &Driven, mut each: impl FnMut(Record)) {
    let file = ProcessFile::open(&driven.file()).unwrap();
    for stream in &file.streams {
        let read = file.read(stream, |event| {
            if let Event::Record(record) = event {
                each(record);
            }
        });
        assert_eq!(read.unwrap(), 0);
    }
}

/// How many threads the critical trace saw being made.
pub fn thread_starts(driven: &Driven) -> usize {
    let mut starts = 0;
    visit(driven, |record| {
        let is_it = matches!(
            record,
            Record::Link(Link { act: Act::Post { on: Object::Start, .. }, .. }, _)
        );
        starts += usize::from(is_it);
    });
    starts
}

#[test]
fn each_thread_keeps_its_exact_tail_through_a_kill() {
    let unmappable = program("no_shared_mappings.c").shared().compile().unwrap();
    for (preload, marks) in [(PathBuf::new(), 40_000), (unmappable, 10_000)] {
        let preload = |command: &mut std::process::Command| _ = command.env("LD_PRELOAD", preload);
        let mut driven = Driven::start_with(&[ONE_MEGABYTE], &c_program(), preload);
        driven.tell(&format!("idle quiet 20, count first {marks}, count second {marks}"));
        driven.signal(libc::SIGKILL);
        driven.wait();
        let report = driven.place.report();
        let tails = tails(&report);
        assert!((0..20).all(|thread| tails[&thread] == (0..3)), "{tails:?}");
        // The first keeps only its open chunk, which has no whole mark if its last began in the one before.
        let first = tails.get(&20).cloned().unwrap_or(marks..marks);
        assert!(first.end == marks && tails[&21].end == marks && tails[&21].start > 0);
        // A mark takes under 230 bytes, and idle threads hold a sixth of the limit.
        assert!(marks - tails[&21].start > 3_400 && driven.file_bytes() < BOUND, "{tails:?}");
        assert!(dropped_bytes(&report) > 200 * (first.start + tails[&21].start));
        assert!(has_note(&report, "on purpose") && report["processes"][0]["running"] == false);
        assert_nothing_lost(&report);
        let mut names = Vec::new();
        visit(&driven, |record| names.push(record == Record::ThreadName(b"first")));
        assert!(names.contains(&true));
    }
}

#[test]
fn a_kill_in_mid_flight_leaves_no_gap() {
    for _ in 0..3 {
        let mut driven = Driven::start(&[ONE_MEGABYTE]);
        driven.tell("flood busy 8000");
        driven.signal(libc::SIGKILL);
        driven.wait();
        let report = driven.place.report();
        assert!(tails(&report).values().all(|tail| tail.end >= 8000) && dropped_bytes(&report) > 0);
        assert_nothing_lost(&report);
    }
}

#[test]
fn more_threads_than_chunks_each_keep_theirs() {
    let mut driven = Driven::start(&[ONE_MEGABYTE]);
    driven.tell("idle quiet 200, count busy 10000");
    let report = driven.finish();
    let tails = tails(&report);
    assert!((0..200).all(|thread| tails[&thread] == (0..3)) && tails[&200].end == 10_000);
    assert!(
        10_000 - tails[&200].start > 1000 && driven.file_bytes() < 2 << 20,
        "{:?}",
        tails[&200]
    );
    assert_nothing_lost(&report);
}

#[test]
fn short_lived_threads_leave_with_their_trees_and_the_main_threads_stays() {
    let mut driven = Driven::start(&[ONE_MEGABYTE, ALL_FOUR]);
    driven.tell("spin seen 5, brief x 600, spin seen 50");
    let report = driven.finish();
    assert!(driven.file_bytes() < BOUND, "{}", driven.file_bytes());
    assert!((10..128).contains(&calls(&report, "ranges", "brief")));
    assert!((10..128).contains(&calls(&report, "functions", "leaf")));
    assert_eq!(calls(&report, "functions", "spin_seen"), 2);
    assert_nothing_lost(&report);
    assert!(fs::read_to_string(driven.place.export("folded")).unwrap().contains("main;spin_seen"));
    driven.place.export("perfetto");
}

#[test]
fn a_timeline_that_has_lost_its_beginning_keeps_its_names() {
    let mut driven = Driven::start(&[ONE_MEGABYTE, "plugins=tracer", "tracer.throttle_count=0"]);
    driven.tell("enter outer, mark brief 150000, leave outer, enter late, mark brief, leave late");
    let report = driven.finish();
    assert_eq!(
        ["late", "leaf", "outer"].map(|it| calls(&report, "functions", it)),
        [1, 150_001, 1]
    );
    assert!(has_note(&report, "cover each thread's whole life") && driven.file_bytes() < BOUND);
    let chain = fs::read_to_string(driven.place.export("call-chain")).unwrap();
    assert!(chain.contains("\"late\""), "{}", &chain[..2000]);
    let marks = csv_rows(&driven.place.export("csv").join("marker_api_trace.csv"));
    assert!(
        marks.len() > 10_000 && marks.iter().all(|row| row["Function"] == "brief"),
        "{:?}",
        marks[0]
    );
    assert!(!chain.contains("\"outer\"") && !chain.contains("unknown"));
}

#[test]
fn kernels_keep_their_names_and_the_critical_path_covers_what_is_whole() {
    let mut driven = Driven::on_gpu(&[ONE_MEGABYTE, "plugins=api-trace,critical-trace"]);
    driven.tell("early x 5, sync x 1, fill x 1000, step late 4, sync x 1");
    let report = driven.finish();
    assert_eq!(calls(&report, "kernels", "timed_late(unsigned int)"), 4);
    assert_eq!(report["open_kernels"], json!([]));
    assert_nothing_lost(&report);
    let (mut gpus, mut streams) = (0, 0);
    visit(&driven, |record| match record {
        Record::Agent(agent, _) => gpus += u32::from(agent.is_gpu),
        Record::Link(Link { act: Act::NewStream { .. }, .. }, _) => streams += 1,
        _ => {}
    });
    assert!(gpus > 0 && streams == 1 && dropped_bytes(&report) > 0);
    driven.place.export("perfetto");
    let answer = run(&mut driven.place.roctap(&["critical-path", "run", "--json"])).success();
    let answer: Value = serde_json::from_str(&answer.stdout).unwrap();
    assert!(answer["by_name"].to_string().contains("timed_late"), "{answer}");
    let path = answer["path"].as_array().unwrap();
    assert_eq!(path[0]["begin_ns"], report["processes"][0]["flight_recorder"]["whole_since_ns"]);
    assert!(
        answer["caveats"].as_array().unwrap().iter().any(|it| it["code"] == "dropped"),
        "{answer}"
    );
}

#[test]
fn only_a_flight_recorders_file_has_the_new_version() {
    for (settings, version) in [(&[][..], 1), (&[ONE_MEGABYTE], 2)] {
        let mut driven = Driven::start(settings);
        driven.tell("mark seen 3");
        let report = driven.finish();
        assert_eq!(fs::read(driven.file()).unwrap()[8..12], [version, 0, 0, 0]);
        assert_eq!((counts(&report, "ranges"), &report["notes"]), (vec![("seen", 3)], &json!([])));
    }
}
