//! What the tracer records of the real runtime under domains, patterns and pauses.

use std::collections::BTreeSet;
use std::path::PathBuf;

use roctap_tests::{Place, counts, csv_rows, program, run};
use serde_json::Value;

fn workload() -> PathBuf {
    program("workload.hip").compile().unwrap()
}

/// Records on the virtual GPU, and checks that nothing is left open or needs explaining.
#[track_caller]
fn record(options: &[&str], program: PathBuf) -> (Place, Value) {
    let place = Place::new();
    run(&mut place.record(&[&["--virtual-gpu"], options].concat(), &program, &[])).success();
    let mut report = place.report();
    // The sampler cannot name the functions within a runtime that has no symbols.
    let notes = report["notes"].as_array_mut().unwrap();
    notes.retain(|note| !note.as_str().unwrap().contains("these files are stripped"));
    for list in ["open_kernels", "open_ranges", "notes"] {
        assert_eq!(report[list], Value::Array(Vec::new()), "{list}");
    }
    (place, report)
}

fn domains(report: &Value) -> BTreeSet<&str> {
    report["api"].as_array().unwrap().iter().map(|row| row["domain"].as_str().unwrap()).collect()
}

fn total(report: &Value, table: &str, prefix: &str) -> u64 {
    counts(report, table).iter().filter(|row| row.0.starts_with(prefix)).map(|row| row.1).sum()
}

#[test]
fn each_shipped_profile_records_what_it_says() {
    let (_, full) = record(&["--profile", "full"], workload());
    assert!(domains(&full).is_superset(&["HIP_COMPILER_API", "HSA_CORE_API"].into()), "{full}");
    assert_eq!(total(&full, "kernels", ""), 12);
    assert!(total(&full, "copies", "MEMORY_COPY") > 0);

    for (profile, expected) in [("hip", &["HIP_RUNTIME_API", "MARKER_CORE_API"][..]), ("gpu", &[])]
    {
        let (place, report) = record(&["--profile", profile], workload());
        assert_eq!(Vec::from_iter(domains(&report)), expected);
        for table in ["kernels", "copies"] {
            assert_eq!(counts(&report, table), counts(&full, table), "{profile}");
        }
        place.export("perfetto");
    }

    let (_, markers) = record(&["--profile", "markers"], program("paused.hip").compile().unwrap());
    assert_eq!(Vec::from_iter(domains(&markers)), ["MARKER_CONTROL_API", "MARKER_CORE_API"]);
    assert_eq!([total(&markers, "kernels", ""), total(&markers, "copies", "")], [0, 0]);
}

#[test]
fn patterns_choose_calls_and_a_kernel_outlives_its_launch() {
    let patterns = ["--set", "include=^hipM[ae]{1,2},^hipFree$", "--set", "exclude=set"];
    let (place, report) = record(&patterns, workload());
    assert_eq!(counts(&report, "api"), [("hipFree", 6), ("hipMalloc", 6), ("hipMemcpy", 9)]);
    assert_eq!(total(&report, "kernels", ""), 12);

    // A kernel is joined to its own call if that was recorded, and never to another.
    let csv = place.export("csv");
    let calls = csv_rows(&csv.join("hip_api_trace.csv"));
    for kernel in csv_rows(&csv.join("kernel_trace.csv")) {
        let call = calls.iter().find(|call| call["Correlation_Id"] == kernel["Correlation_Id"]);
        let name = &kernel["Kernel_Name"];
        let expected = name.starts_with("__amd_rocclr_copy").then_some("hipMemcpy");
        assert_eq!(call.map(|call| &*call["Function"]), expected, "{name}");
    }
}

#[test]
fn kernels_and_copies_are_separate_domains() {
    let (_, copies) = record(&["--set", "domains=copies"], workload());
    let (_, kernels) = record(&["--set", "domains=kernels"], workload());
    assert!(total(&copies, "copies", "MEMORY_COPY") > 0 && total(&kernels, "kernels", "") == 12);
    assert_eq!([total(&copies, "kernels", ""), total(&kernels, "copies", "MEMORY_COPY")], [0, 0]);
}

#[test]
fn a_range_is_kept_or_left_out_whole() {
    let annotated = || program("annotated.c").compile().unwrap();
    for (pattern, ranges) in [
        ("include=Push", &[("inner", 1), ("outer", 1)][..]),
        ("exclude=Push|Mark", &[("whole", 1)]),
    ] {
        let place = Place::new();
        run(&mut place.record(&["--set", pattern], &annotated(), &["ranges"])).success();
        let report = place.report();
        assert_eq!(counts(&report, "ranges"), ranges);
        assert_eq!(counts(&report, "api").len(), 2, "{report}");
    }
}

#[test]
fn an_empty_trace_is_put_down_to_the_settings() {
    let annotated = program("annotated.c").compile().unwrap();
    for setting in ["domains=hip", "exclude=ThreadId", "api_trace.start_paused=true"] {
        let stderr = run(&mut Place::new().record(&["--set", setting], &annotated, &["five"]))
            .success()
            .stderr;
        assert!(stderr.starts_with("roctap: nothing was traced: no event was among"), "{stderr}");
        assert_eq!(stderr.lines().count(), 1, "{stderr}");
    }
    // The names of kernels are written, but are not events.
    let options = ["--virtual-gpu", "--set", "api_trace.start_paused=1", "--set", "quiet=0"];
    let stderr = run(&mut Place::new().record(&options, &workload(), &[])).success().stderr;
    assert_eq!(stderr.matches("no event was among").count(), 2, "{stderr}");
}

#[test]
fn the_settings_are_not_blamed_where_no_runtime_was_called() {
    let options = ["--profile", "hip", "--set", "quiet=0"];
    let stderr = run(&mut Place::new().record(&options, "true".as_ref(), &[])).success().stderr;
    assert_eq!(stderr.matches("made no HIP, HSA, ROCTx or RCCL call").count(), 2, "{stderr}");
}

#[test]
fn a_pause_leaves_out_what_begins_during_it() {
    let (place, report) = record(&[], program("paused.hip").compile().unwrap());
    let path = run(&mut place.roctap(&["critical-path", "run", "--json"])).success().stdout;
    assert!(path.contains(r#""code":"windows""#), "{path}");
    assert_eq!(counts(&report, "kernels"), [("after()", 1), ("timed_before(unsigned int)", 1)]);
    assert_eq!(counts(&report, "copies"), [("MEMORY_COPY_HOST_TO_DEVICE", 1)]);
    let mut calls = counts(&report, "api");
    calls.retain(|(name, _)| name.starts_with("hip") || name.starts_with("roctx"));
    assert_eq!(
        calls,
        [
            ("hipDeviceSynchronize", 1),
            ("hipLaunchKernel", 2),
            ("hipMemcpy", 1),
            ("roctxMarkA", 1),
            ("roctxProfilerPause", 3),
            ("roctxProfilerResume", 2),
            ("roctxRangePop", 3),
            ("roctxRangePushA", 3),
            ("roctxRangeStartA", 1),
            ("roctxRangeStop", 1),
        ]
    );

    // The pop of a range that was left out must not have closed `outer`.
    let mut rows = csv_rows(&place.export("csv").join("marker_api_trace.csv"));
    rows.retain(|row| !row["Function"].starts_with("roctx"));
    rows.sort_by_key(|row| row["End_Timestamp"].parse::<u64>().unwrap());
    assert_eq!(
        rows.iter().map(|row| &*row["Function"]).collect::<Vec<_>>(),
        ["ends in the pause", "stops in the pause", "inner", "last", "outer"]
    );
}

#[test]
fn a_pause_is_followed_even_if_roctx_is_not_recorded() {
    let options = ["--profile", "gpu", "--set", "api_trace.start_paused=true"];
    let (_, report) = record(&options, program("paused.hip").compile().unwrap());
    assert_eq!(counts(&report, "kernels"), [("after()", 1), ("timed_before(unsigned int)", 1)]);
    assert_eq!(counts(&report, "api"), []);
}

#[test]
fn calls_stay_paired_while_other_threads_pause_and_resume() {
    let place = Place::new();
    let racing = program("racing_pauses.hip").compile().unwrap();
    run(&mut place.record(&["--virtual-gpu", "--profile", "hip"], &racing, &[])).success();
    let report = place.report();
    assert_eq!(report["open_calls"], Value::Array(Vec::new()));
    assert_eq!(report["open_ranges"], Value::Array(Vec::new()));
    assert_eq!(total(&report, "api", "hipStreamSynchronize"), 1);
    assert_eq!(total(&report, "api", "hipGetDeviceCount"), 1);
    assert_eq!(total(&report, "api", "roctxRangePushA"), total(&report, "api", "roctxRangePop"));
}
