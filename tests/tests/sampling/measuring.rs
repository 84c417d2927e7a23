//! What samples carry besides time, and the series in the background.

use crate::sampled::{
    KILOHERTZ, Sampled, TIMERS, assert_near, compile, has_perf_events, named, number, record,
    scenario, under,
};

/// What `touching` touches.
const BYTES: f64 = (128 << 20) as f64;
const PAGES: f64 = BYTES / 4096.0;

/// An event is either measured or, with one line that says why, left out of every row.
#[track_caller]
fn is_measured(sampled: &Sampled, event: &str) -> bool {
    let said = sampled.finished.stderr.matches(&format!("`{event}` is not measured: ")).count();
    let rows = sampled.sampling()["functions"].as_array().unwrap();
    let is_shown = rows.iter().any(|row| !row["total"]["measurements"][event].is_null());
    assert_eq!(said, usize::from(!is_shown), "{event}");
    is_shown
}

#[test]
fn each_resource_is_charged_to_the_function_that_uses_it() {
    for source in [KILOHERTZ, TIMERS] {
        let measure = "sampler.measure=page_faults,peak_rss,voluntary_switches,context_switches";
        let sampled = scenario(&[source, measure], "phases.c", "using");
        // What comes after a function's last sample goes to the next, and it has over ten.
        for (name, user, amount) in [
            ("page_faults", "touching", PAGES),
            ("peak_rss", "touching", BYTES),
            ("voluntary_switches", "yielding", 200.0),
        ] {
            assert_near(name, sampled.weight(user, name), amount, 0.25 * amount);
            assert!(sampled.weight("after", name) < 0.25 * amount, "{name}");
            assert_near(name, sampled.weight("using", name), amount, 0.1 * amount);
        }
        assert!(sampled.weight("yielding", "context_switches") >= 150.0);
    }
}

#[test]
fn a_counter_is_measured_or_named_once_by_perfs_name_or_papis() {
    let measure = "sampler.measure=PAPI_TOT_CYC,PAPI_TOT_INS,iTLB-stores,task-clock";
    let sampled = scenario(&[measure], "threads.c", "kinds");
    assert!(!is_measured(&sampled, "iTLB-stores"), "no processor stores through that");
    for event in ["PAPI_TOT_CYC", "PAPI_TOT_INS"] {
        if is_measured(&sampled, event) {
            assert!(sampled.weight("in_c11_thread", event) >= 1e7, "{event}");
        }
    }
    if has_perf_events("the values of a counter") {
        assert!(is_measured(&sampled, "task-clock"));
        let said = sampled.said("in_c11_thread");
        assert_near("task-clock", sampled.weight("in_c11_thread", "task-clock"), said, 0.25 * said);
    }
}

#[test]
fn a_forbidden_counter_is_named_once_and_the_rest_are_measured() {
    let sampled = Sampled::of(|place| {
        let settings = ["sampler.measure=PAPI_TOT_CYC,task-clock,page_faults"];
        let command = record(place, &settings, &compile("threads.c"), &["kinds"]);
        under(place.command(compile("no_perf.c"), &[]), &command)
    });
    let found =
        ["PAPI_TOT_CYC", "task-clock", "page_faults"].map(|event| is_measured(&sampled, event));
    assert_eq!(found, [false, false, true]);
}

#[test]
fn the_series_follows_the_memory_and_cpu_use_of_the_process() {
    let sampled = scenario(&["sampler.series_hz=50"], "phases.c", "growing");
    let series = |name, field| number(&named(&sampled.sampling()["series"], name)[field]);
    for name in ["resident_memory", "virtual_memory"] {
        assert!(series(name, "readings") >= 15.0, "{name}");
        assert!(series(name, "max") - series(name, "min") >= 0.95 * BYTES, "{name}");
    }
    assert!(series("resident_memory", "max") <= 1.5 * BYTES);
    assert!(series("cpu_use", "min") <= 10.0 && series("cpu_use", "max") >= 20.0);
    // Each reading is of at least a fiftieth of a second.
    let used_ns = series("cpu_use", "mean") / 100.0 * series("cpu_use", "readings") * 2e7;
    assert!(used_ns <= 1.5 * sampled.said("process_ns"));

    let sampled = scenario(&["sampler.series_hz=0"], "phases.c", "suffixed");
    assert_eq!(sampled.sampling()["series"], serde_json::json!([]));
}
