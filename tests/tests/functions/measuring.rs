//! What is measured besides wall time. Each bound follows from what the program does.

use roctap_tests::{Place, run};
use serde_json::Value;

use crate::traced::{GCC, MS, THROTTLE_ALL, Traced, record, trace};
use crate::tree::number;

const PAGES: u64 = (64 << 20) / 4096;

fn measure(names: &str, scenario: &str) -> Traced {
    trace(&[&format!("tracer.measure={names}")], &GCC.compile("phases.c"), &[scenario])
}

fn of<'a>(traced: &'a Traced, function: &str, measurement: &str) -> &'a Value {
    &traced.function(function)["measurements"][measurement]
}

/// An event is either measured or, with one line that says why, left out of every row.
fn is_measured(traced: &Traced, event: &str) -> bool {
    let said = traced.finished.stderr.matches(&format!("`{event}` is not measured: ")).count();
    let rows = traced.report["functions"].as_array().unwrap();
    assert!(
        said <= 1 && rows.iter().all(|row| row["measurements"][event].is_null() == (said == 1))
    );
    said == 0
}

/// Software events are on every machine that allows perf events at all.
fn has_software_event(traced: &Traced, event: &str) -> bool {
    let is_measured = is_measured(traced, event);
    if !is_measured {
        assert!(traced.finished.stderr.contains("the kernel forbids it"));
        xtask::process::progress(&format!("SKIPPED the values of {event}: the kernel forbids it"));
    }
    is_measured
}

#[test]
fn wall_time_has_its_mean_extremes_and_deviation() {
    let traced = measure("wall_time", "using");
    let [durations] = traced.query(["select dur from slice where name = 'sleeper'"]);
    let durations: Vec<_> = durations.iter().map(|row| number(row, "dur")).collect();
    let at = |field| traced.get("sleeper", field);
    assert!(durations.iter().zip(1..).all(|(&ns, step)| ns >= step * 2 * MS), "{durations:?}");
    let (least, most) = (durations.iter().min().unwrap(), durations.iter().max().unwrap());
    let total: u64 = durations.iter().sum();
    assert_eq!(
        [at("calls"), at("total_ns"), at("min_ns"), at("max_ns")],
        [5, total, *least, *most]
    );
    assert!(at("mean_ns").abs_diff(total / 5) <= 1);
    let squares: f64 = durations.iter().map(|&ns| (ns as f64 - total as f64 / 5.0).powi(2)).sum();
    assert!(at("deviation_ns").abs_diff((squares / 4.0).sqrt() as u64) <= 2, "{durations:?}");
    assert_eq!(traced.function("sleeper")["measurements"], serde_json::json!({}));
}

#[test]
fn each_resource_is_charged_to_the_function_that_uses_it() {
    let traced = measure("cpu_time,peak_rss,page_faults,context_switches", "using");
    for (name, unit, user, least, bystander) in [
        ("cpu_time", "ns", "spinner", 30 * MS, "sleeper"),
        ("peak_rss", "bytes", "toucher", 32 << 20, "spinner"),
        ("page_faults", "count", "toucher", PAGES, "spinner"),
        ("context_switches", "count", "sleeper", 5, ""),
    ] {
        let at = |function, field| number(of(&traced, function, name), field);
        assert_eq!(of(&traced, user, name)["unit"], unit);
        assert!(at(user, "total") >= least, "{name}: {}", of(&traced, user, name));
        assert!(bystander.is_empty() || at(bystander, "total") < least / 2, "{name}");
        let callees: u64 = ["sleeper", "spinner", "toucher"].iter().map(|f| at(f, "total")).sum();
        assert_eq!(at("using", "self") + callees, at("using", "total"), "{name}");
        assert_eq!(at("sleeper", "calls"), 5);
    }
}

#[test]
fn the_finer_measurements_add_up() {
    let traced = measure(
        "page_faults,minor_page_faults,major_page_faults,context-switches,voluntary_switches,\
         involuntary_switches",
        "using",
    );
    let total = |name| number(of(&traced, "using", name), "total");
    assert_eq!(total("minor_page_faults") + total("major_page_faults"), total("page_faults"));
    assert_eq!(
        total("voluntary_switches") + total("involuntary_switches"),
        total("context-switches")
    );
    assert!(total("minor_page_faults") >= PAGES && total("voluntary_switches") >= 5);

    let traced = measure("cpu_time,process_cpu_time,user_time,system_time", "on_threads");
    let total = |function, name| number(of(&traced, function, name), "total");
    assert!(total("on_threads", "cpu_time") < 30 * MS);
    assert!(total("on_threads", "process_cpu_time") >= 90 * MS);
    assert!(total("spinner", "user_time") + total("spinner", "system_time") >= 45 * MS);
}

#[test]
fn a_perf_event_is_measured_or_named_once() {
    let traced = measure("cycles,task-clock,iTLB-stores,minor-faults", "on_threads");
    if is_measured(&traced, "cycles") {
        assert!(number(of(&traced, "spinner", "cycles"), "min") >= 100_000);
    }
    assert!(!is_measured(&traced, "iTLB-stores"), "no processor stores through that");
    if has_software_event(&traced, "task-clock") {
        assert!(number(of(&traced, "spinner", "task-clock"), "min") >= 15 * MS);
        let traced = measure("minor-faults", "using");
        assert!(number(of(&traced, "toucher", "minor-faults"), "total") >= PAGES);
    }
}

#[test]
fn a_preset_of_papis_is_measured_or_named_once() {
    let traced = measure("PAPI_TOT_INS,PAPI_FP_OPS,cpu_time", "on_threads");
    if is_measured(&traced, "PAPI_TOT_INS") {
        assert!(number(of(&traced, "spinner", "PAPI_TOT_INS"), "min") >= 1000);
    }
    assert!(!is_measured(&traced, "PAPI_FP_OPS") && is_measured(&traced, "cpu_time"));
}

#[test]
fn a_perf_event_outlives_the_closing_of_its_descriptor() {
    let traced = measure("task-clock", "closing_descriptors");
    traced.assert_trees("closing_descriptors\n  spinner");
    if has_software_event(&traced, "task-clock") {
        assert!(number(of(&traced, "spinner", "task-clock"), "total") >= 15 * MS);
    }
}

#[test]
fn a_forked_child_measures_itself() {
    let settings = ["tracer.measure=cpu_time,page_faults,task-clock"];
    let traced = trace(&settings, &GCC.compile("children.c"), &["forking"]);
    assert_eq!(of(&traced, "in_child", "cpu_time")["calls"], 5);
    // The child's clocks start again, which must not show as a difference that has wrapped.
    for name in ["forking", "split", "in_child"] {
        assert!(number(of(&traced, name, "cpu_time"), "total") < 300_000 * MS);
    }
    if has_software_event(&traced, "task-clock") {
        assert!(number(of(&traced, "in_child", "task-clock"), "min") > 0);
    }
}

#[test]
fn a_throttled_call_is_not_measured() {
    let settings = [THROTTLE_ALL[0], THROTTLE_ALL[1], "tracer.measure=cpu_time"];
    let traced = trace(&settings, &GCC.compile("hot.c"), &["looping", "100000"]);
    let measured = number(of(&traced, "tiny", "cpu_time"), "calls");
    assert!((100..=traced.get("tiny", "timed_calls")).contains(&measured) && measured < 2000);
}

#[test]
fn a_mistyped_measurement_is_refused_before_the_program_runs() {
    let place = Place::new();
    let mut command = record(&place, &["tracer.measure=cpu_tme"], "touch".as_ref(), &["ran"]);
    let finished = run(&mut command);
    assert!(finished.stderr.contains("no measurement `cpu_tme`; the nearest is `cpu_time`"));
    assert!(!finished.status.success() && !place.path("ran").exists());
}
