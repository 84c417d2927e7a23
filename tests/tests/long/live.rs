//! Recordings that are still being written.

use roctap_recording::read::{ProcessFile, Snapshot};
use roctap_tests::{counts, run};

use crate::driven::{ALL_FOUR, Driven, calls, has_note};
use crate::flight::{ONE_MEGABYTE, assert_nothing_lost, tails};

fn events(file: &ProcessFile) -> Vec<String> {
    let mut all = Vec::new();
    for stream in &file.streams {
        assert_eq!(file.read(stream, |event| all.push(format!("{event:?}"))).unwrap(), 0);
    }
    all
}

#[test]
fn a_running_process_is_reported_as_far_as_it_has_come() {
    let mut driven = Driven::start(&[ALL_FOUR]);
    for total in [5, 10] {
        driven.tell("mark seen 5, spin seen 20");
        let report = driven.place.report();
        assert_eq!(counts(&report, "ranges"), [("seen", total)]);
        assert_eq!(calls(&report, "functions", "leaf"), total);
        let process = &report["processes"][0];
        assert!(process["complete"] == false && process["running"] == true, "{process}");
        assert!(has_note(&report, "1 process is still running") && !has_note(&report, "killed"));
    }
    for format in ["perfetto", "csv", "folded", "pprof", "firefox", "call-chain"] {
        driven.place.export(format);
    }
    let text = run(&mut driven.place.roctap(&["critical-path", "run"])).success().stdout;
    assert!(!text.is_empty());
    assert_eq!(driven.finish()["processes"][0]["running"], false);
}

#[test]
fn every_pass_sees_what_the_first_saw() {
    for settings in [&["plugins=api-trace,tracer"][..], &["plugins=api-trace,tracer", ONE_MEGABYTE]]
    {
        let mut driven = Driven::start(settings);
        driven.tell("mark before 2000");
        let (snapshot, path) = (Snapshot::default(), driven.file());
        let first = snapshot.open(&path).unwrap();
        let seen = events(&first);
        driven.tell("mark after 200000");
        assert!(seen.len() > 6000 && events(&first) == seen);
        assert!(events(&snapshot.open(&path).unwrap()) == seen);
        driven.finish();
    }
}

#[test]
fn a_flight_recorder_is_read_whole_while_its_chunks_are_reused() {
    let mut driven = Driven::start(&[ONE_MEGABYTE, "plugins=api-trace,sampler"]);
    driven.tell("idle quiet 1, flood busy 8000");
    let mut busy_tails = 0;
    for format in ["perfetto", "csv", "pprof"] {
        let report = driven.place.report();
        let tails = tails(&report);
        assert!(tails[&0] == (0..3) && report["processes"][0]["running"] == true);
        assert_nothing_lost(&report);
        busy_tails += tails.values().filter(|tail| tail.start > 0).count();
        driven.place.export(format);
    }
    assert!(busy_tails > 0);
    driven.finish();
}
