//! Windows that the settings and the program choose.

use roctap_tests::{Place, counts, run};
use serde_json::json;

use crate::driven::{ALL_FOUR, Driven, c_program, calls};

#[test]
fn instances_of_a_range_count_from_zero_by_prefix_under_each_tracer() {
    for plugins in ["plugins=api-trace", "plugins=tracer", ALL_FOUR] {
        let mut driven = Driven::start(&[plugins, "window.range=step#1-3", "domains=roctx"]);
        driven.tell("mark step, push other, push step0, mark before, pop, mark before");
        driven.tell("push step1, push inner, pop, mark inside, pop, mark between");
        driven.tell("start step2, push step3, pop, mark inside, stop, mark after");
        driven.tell("push step4, mark after, pop, pop");
        let report = driven.finish();
        let expected =
            [("between", 1), ("inner", 1), ("inside", 2), ("step1", 1), ("step2", 1), ("step3", 1)];
        assert_eq!(counts(&report, "ranges"), expected, "{plugins}");
        assert_eq!(
            calls(&report, "functions", "leaf"),
            if plugins.ends_with("api-trace") { 0 } else { 3 }
        );
        assert_eq!(report["open_ranges"], json!([]));
        let process = &report["processes"][0];
        assert_eq!(
            (&process["window_count"], &process["paused_by"]),
            (&json!(1), &json!(["range"]))
        );
    }
}

#[test]
fn a_name_alone_records_during_each_region_of_that_name() {
    let mut driven = Driven::start(&["plugins=api-trace,tracer", "window.range=solve"]);
    for _ in 0..30 {
        driven.tell(
            "mark outside, enter solve, enter solve, leave solve, mark inside 2, leave solve",
        );
    }
    let report = driven.finish();
    assert_eq!(counts(&report, "ranges"), [("inside", 60)]);
    assert_eq!(["leaf", "solve"].map(|name| calls(&report, "functions", name)), [60, 60]);
    let process = &report["processes"][0];
    let windows = process["windows"].as_array().unwrap();
    let edges =
        windows.iter().flat_map(|it| ["begin_ns", "end_ns"].map(|edge| it[edge].as_u64().unwrap()));
    assert!(edges.is_sorted() && windows.len() == 24 && process["window_count"] == 30, "{process}");
    let text = run(&mut driven.place.roctap(&["report", "run"])).success().stdout;
    let row = text.lines().skip_while(|line| !line.starts_with("Recorded spans")).nth(2).unwrap();
    assert!(row.contains(" 30 ") && row.ends_with("range"), "{text}");
}

#[test]
fn a_kernel_belongs_to_the_window_that_launched_it() {
    let mut driven = Driven::on_gpu(&["--profile=critical-path", "window.range=step#2-4"]);
    driven.tell("early x 3, step step 7, early x 3, sync x 1");
    let report = driven.finish();
    assert_eq!(counts(&report, "kernels"), [("timed_late(unsigned int)", 3)]);
    assert_eq!(counts(&report, "ranges"), [("step", 3)]);
    let answer = run(&mut driven.place.roctap(&["critical-path", "run", "--json"])).success();
    let answer: serde_json::Value = serde_json::from_str(&answer.stdout).unwrap();
    let opened_ns = report["processes"][0]["windows"][0]["begin_ns"].as_u64();
    assert!(answer["path"][0]["begin_ns"].as_u64() >= opened_ns, "{answer}");
    assert_eq!((&report["open_kernels"], &report["open_calls"]), (&json!([]), &json!([])));
}

#[test]
fn a_delay_opens_the_window_and_a_duration_closes_it() {
    let mut driven = Driven::start(&["window.delay_s=0.2"]);
    driven.wait_for_pause(&[]);
    driven.tell("mark inside 3");
    assert_eq!(counts(&driven.finish(), "ranges"), [("inside", 3)]);

    let mut driven = Driven::start(&["window.delay_s=0.2", "window.duration_s=0.1", ALL_FOUR]);
    driven.wait_for_pause(&["duration"]);
    driven.tell("mark after, resume, mark after");
    let report = driven.finish();
    assert_eq!((counts(&report, "ranges"), calls(&report, "functions", "leaf")), (vec![], 0));
    let [window] = &report["processes"][0]["windows"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    assert!(
        window["end_ns"].as_u64().unwrap() - window["begin_ns"].as_u64().unwrap() >= 100_000_000
    );
}

#[test]
fn the_duration_counts_from_the_first_moment_of_recording() {
    let mut driven = Driven::start(&["api_trace.start_paused=true", "window.duration_s=0.01"]);
    driven.order("stop");
    driven.wait_for_pause(&["start_paused", "ctl"]);
    for windows in 1..=2 {
        driven.order("start");
        driven.wait_for_pause(&["duration"]);
        assert_eq!(driven.status()["processes"][0]["windows"], windows);
    }
    driven.finish();
}

#[test]
fn a_recording_that_stayed_paused_says_why() {
    for (setting, why) in [
        ("api_trace.start_paused=true", "`api_trace.start_paused` is on"),
        ("window.delay_s=1e9", "`window.delay_s` had not passed"),
        ("window.range=step#1", "no range that `window.range` chooses had begun"),
    ] {
        let mut driven = Driven::start(&[setting, ALL_FOUR, "quiet=false"]);
        driven.tell("push step, mark unseen, pop, spin unseen 10");
        let stderr = driven.wait().success().stderr;
        assert!(stderr.contains(&format!("stayed paused: {why}")), "{stderr}");
        assert_eq!(driven.place.report()["processes"][0]["windows"], json!([]));
    }
}

#[test]
fn a_bad_window_is_refused_before_the_program_runs() {
    for (setting, cure) in [
        ("window.range=step#5-3", "put the lower number first"),
        ("window.range=step#3..5", "NAME#3-5"),
        ("window.duration_s=-1", "write 0 or more"),
        ("window.poll_s=1e-9", "from 0.001 to 3600"),
        ("flight_recorder.megabytes=20000", "from 0 to 16384"),
    ] {
        let refused = run(&mut Place::new().record(&["--set", setting], &c_program(), &["ran"]));
        assert!(refused.stderr.contains(cure) && refused.stdout.is_empty(), "{refused:?}");
    }
}
