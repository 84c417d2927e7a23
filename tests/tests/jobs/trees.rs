//! Each process image has one file, with its own events, ids and end.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use roctap_tests::{Place, Running, release, run};
use serde_json::Value;

use crate::{busy, family, number};

/// The id, the parent and the calls that each image has printed.
fn said(command: &mut Command) -> Vec<[i64; 3]> {
    let row = |line: &str| {
        let numbers: Vec<i64> = line.split(' ').map(|word| word.parse().unwrap()).collect();
        numbers.try_into().unwrap()
    };
    let mut rows: Vec<_> = run(command).success().stdout.lines().map(row).collect();
    rows.sort();
    rows
}

#[track_caller]
fn assert_whole(report: &Value) {
    for process in report["processes"].as_array().unwrap() {
        let state = ["complete", "lost_events", "damaged_chunks"].map(|it| number(&process[it]));
        assert_eq!(state, [1, 0, 0], "{process}");
    }
}

#[test]
fn every_way_to_start_a_process_gives_it_its_own_calls_under_each_plugin() {
    for plugins in
        ["api-trace", "tracer", "critical-trace", "api-trace,tracer,sampler,critical-trace"]
    {
        let (place, plugins) = (Place::new(), format!("plugins={plugins}"));
        let settings = [&*plugins, "processes.exclude=unrecorded", "tracer.throttle_count=0"];
        let expected =
            said(&mut place.record_with("default", &settings, &family(), &["every_way"]));
        let report = place.report();
        assert_eq!(expected.len(), 36);
        assert_eq!(busy(&report, ["pid", "parent_pid", "calls"]), expected);
        assert_whole(&report);
    }
}

#[test]
fn the_sampler_alone_gives_each_process_its_ids() {
    let (place, settings) = (Place::new(), ["plugins=sampler", "processes.exclude=unrecorded"]);
    let mut record = place.record_with("default", &settings, &family(), &["every_way"]);
    let spun = said(record.env("SPIN", "1")).into_iter().filter(|it| it[2] != 2 && it[2] != 50001);
    let expected: BTreeSet<_> = spun.map(|[pid, parent, _]| [pid, parent]).collect();
    let report = place.report();
    let sampled = report["processes"].as_array().unwrap().iter().filter(|it| it["samples"] != 0);
    let found: BTreeSet<_> =
        sampled.map(|it| [&it["pid"], &it["parent_pid"]].map(number)).collect();
    assert_eq!((expected.len(), expected.difference(&found).next()), (15, None));
    assert_whole(&report);
}

#[test]
fn an_exec_that_failed_is_no_end() {
    let place = Place::new();
    run(&mut place.record(&["--profile", "full"], &family(), &["killed_after_failure"]));
    assert_eq!(busy(&place.report(), ["calls", "complete"]), [[1, 0]]);
}

#[test]
fn pythons_three_start_methods_give_each_worker_its_own_calls() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/programs/jobs/workers.py");
    for profile in ["default", "functions", "full"] {
        let place = Place::new();
        let expected = said(&mut place.record_with(profile, &[], "python3".as_ref(), &[script]));
        assert_eq!(expected.len(), 7);
        assert_eq!(busy(&place.report(), ["pid", "parent_pid", "calls"]), expected);
    }
}

#[test]
fn containers_with_one_host_name_and_one_pid_keep_apart() {
    let place = Place::new();
    let expected = said(&mut place.record(&[], &family(), &["containers"]));
    assert_eq!(expected.iter().map(|row| row[0]).collect::<Vec<_>>(), [1; 8]);
    let report = place.report();
    assert_eq!(busy(&report, ["pid", "parent_pid", "calls"]), expected);
    assert_whole(&report);

    // Nor is one that was killed taken for an earlier image of the next.
    let place = Place::new();
    let script = "for role in killed_after_failure 'work 2' killed_after_failure 'work 3'; do \
        unshare -Urpuf --mount-proc sh -c '\"$0\" $1; :' \"$0\" \"$role\" & done; wait";
    run(place.record(&[], "sh".as_ref(), &["-c", script]).arg(family())).success();
    let found = busy(&place.report(), ["calls", "complete", "pid", "parent_pid"]);
    assert_eq!(found, [[1, 0, 2, 1], [1, 0, 2, 1], [2, 1, 2, 1], [3, 1, 2, 1]]);
}

#[test]
fn a_record_inside_another_leaves_no_killed_process() {
    let (place, roctap) = (Place::new(), release().join("roctap"));
    let inner = ["record", "-o", "inner", "sleep", "0.1"];
    run(&mut place.record(&["--profile", "sampling"], &roctap, &inner)).success();
    assert_whole(&place.report());
}

#[test]
fn record_does_not_wait_for_a_daemon_which_goes_on_recording() {
    let place = Place::new();
    let mut record = place.record(&[], &family(), &["leave_daemon"]);
    let mut running = Running::start(record.stdin(Stdio::piped()));
    let input = running.child().stdin.take();
    let stderr = running.wait().success().stderr;
    assert!(stderr.contains("1 process is still running"), "{stderr}");
    let state = || busy(&place.report(), ["calls", "complete"]);
    assert_eq!(state(), [[2, 0]]);
    drop(input);
    crate::until(|| state()[0][1] == 1);
    assert_eq!(state(), [[5, 1]]);
}
