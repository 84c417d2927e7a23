//! What `record` says after a run, and device memory, on the real runtimes.

use std::path::PathBuf;

use roctap_tests::{Place, program, run};
use serde_json::{Value, json};

const MIB: u64 = 1 << 20;

fn habits() -> PathBuf {
    program("habits.hip").compile().unwrap()
}

/// What `record` said, and the report.
fn recorded(options: &[&str], args: &[&str]) -> (String, Value, Place) {
    let place = Place::new();
    let options = [&["--virtual-gpu"], options].concat();
    let finished = run(&mut place.record(&options, &habits(), args));
    assert_eq!(finished.stdout, "");
    (finished.stderr, place.report(), place)
}

/// Checks both builds of a habit, and gives the finding's count.
fn count_of_finding(habit: &str, code: &str, title: &str) -> u64 {
    let (said, report, _) = recorded(&[], &[habit, "without"]);
    assert_eq!(report["findings"], json!([]), "{said}");
    assert!(said.contains("GPU busy:") && !said.contains("finding"), "{said}");

    let (said, report, place) = recorded(&[], &[habit, "with"]);
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{said}") };
    assert_eq!((&finding["code"], &finding["pid"]), (&json!(code), &report["processes"][0]["pid"]));
    let [evidence, suggestion] = ["evidence", "suggestion"].map(|it| finding[it].as_str().unwrap());
    let lines =
        format!("roctap: finding: {title}. {evidence}\nroctap:   suggestion: {suggestion}\n");
    assert!(said.contains(&lines), "{said}");
    let text = run(&mut place.roctap(&["report", "run"])).success().stdout;
    let joined = text.replace("\n  ", " ");
    assert!(joined.contains(&format!("Finding: {title} {evidence} Suggestion: {suggestion}\n")));
    finding["count"].as_u64().unwrap()
}

#[test]
fn tiny_kernels_are_launch_bound_and_long_ones_are_not() {
    let kernels = count_of_finding("launches", "launch_bound", "launch-bound stretches");
    assert!((100..=2000).contains(&kernels), "{kernels}");
}

#[test]
fn a_wait_after_each_launch_is_needless_and_one_at_the_end_is_not() {
    assert_eq!(count_of_finding("syncs", "needless_sync", "needless synchronisation"), 60);
}

#[test]
fn copies_of_plain_memory_are_pageable_and_of_pinned_or_registered_memory_are_not() {
    assert_eq!(count_of_finding("copies", "pageable_copies", "pageable copies"), 8);
}

#[test]
fn an_allocation_in_each_step_is_named_and_one_before_the_loop_is_not() {
    assert_eq!(
        count_of_finding("allocations", "allocation_in_loop", "allocation in a hot loop"),
        39
    );
}

#[test]
fn the_summary_has_the_answer_in_order_unless_quiet_is_asked_for() {
    let (said, report, _) = recorded(&[], &["syncs", "without"]);
    let labels =
        said.lines().map(|line| line["roctap: ".len()..].trim().split(':').next().unwrap());
    let expected = [
        "simulated",
        "time",
        "kernels",
        "HIP calls",
        "GPU busy",
        "critical path",
        "left out",
        "overhead",
        "next",
        "next",
    ];
    assert_eq!(Vec::from_iter(labels.skip(1).filter(|&it| it != "GPU memory")), expected);
    assert!(said.contains(" 12.00 ms, led by timed_step(unsigned int) 100%\n"), "{said}");
    assert!(said.contains(" no event lost, nothing throttled\n"), "{said}");
    assert!(said.ends_with("next: roctap report run\nroctap: next: roctap critical-path run\n"));
    assert_eq!(report["gpus"][0]["busy_ns"], 60 * 200_000);

    let (said, ..) = recorded(&["--set", "quiet=true"], &["syncs", "with"]);
    assert_eq!(said.lines().count(), 3, "{said}");
}

#[test]
fn the_peak_of_device_memory_has_what_was_live_even_after_a_kill() {
    for (ending, final_mib) in [("without", 72), ("with", 112)] {
        let (said, report, place) = recorded(&[], &["memory", ending]);
        assert!(said.contains(" 112.00 MiB at its peak, on GPU 0 "), "{said}");
        let [memory] = &report["memory"].as_array().unwrap()[..] else { panic!("{report}") };
        assert_eq!([&memory["peak_bytes"], &memory["final_bytes"]], [112 * MIB, final_mib * MIB]);
        let live = memory["live_at_peak"].as_array().unwrap().iter();
        let live = Vec::from_iter(
            live.map(|it| json!([it["bytes"], it["count"], it["call"], it["range"]])),
        );
        assert_eq!(
            live,
            [json!([64 * MIB, 1, "hipMalloc", null]), json!([48 * MIB, 3, "hipMalloc", "forward"])]
        );

        let sql = "select cast(value as int) / 1048576 as mib from counter join counter_track t \
                   on t.id = track_id where name = 'GPU 0 allocated memory' order by ts";
        let levels = xtask::perfetto::query(&place.export("perfetto"), sql).unwrap();
        let levels = Vec::from_iter(levels.iter().map(|it| it["mib"].as_u64().unwrap()));
        let whole = [64, 96, 64, 80, 96, 112, 96, 80, 64, 72];
        assert_eq!(levels, whole[..if ending == "with" { 6 } else { 10 }]);
    }
}

#[test]
fn memory_is_followed_through_a_pause_and_by_the_function_tracer() {
    for options in [["--set", "api_trace.start_paused=true"], ["--profile", "functions"]] {
        let (said, report, _) = recorded(&options, &["memory", "without"]);
        assert_eq!(report["memory"][0]["peak_bytes"], 112 * MIB, "{said}");
    }
    assert_eq!(recorded(&["--profile", "markers"], &["memory", "without"]).1["memory"], json!([]));
}

#[test]
fn ranks_with_uneven_kernels_are_out_of_balance_and_even_ones_are_not() {
    let findings = |work: [&str; 2]| {
        let script = r#"RANK=0 WORLD_SIZE=2 "$0" work $1 & RANK=1 WORLD_SIZE=2 "$0" work $2; wait"#;
        let (place, habits) = (Place::new(), habits());
        let args = ["-c", script, habits.to_str().unwrap(), work[0], work[1]];
        let said =
            run(&mut place.record(&["--virtual-gpu"], "sh".as_ref(), &args)).success().stderr;
        (said, place.report()["findings"].take())
    };
    let (said, found) = findings(["without", "with"]);
    let evidence = "Rank 1 ran kernels for 400.00 ms, and the others for 20.00 ms on average.";
    assert!(said.contains(&format!("finding: rank imbalance. {evidence}\n")), "{said}");
    assert_eq!(
        json!([found[0]["code"], found[0]["rank"], found[0]["cost_ns"]]),
        json!(["rank_imbalance", 1, 380_000_000])
    );
    assert_eq!(findings(["without", "without"]).1, json!([]));
}
