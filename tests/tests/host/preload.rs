//! Calls that reach a runtime through the preload.

use std::path::{Path, PathBuf};

use roctap_tests::{Finished, Place, counts, list, program, release, run};

fn lookups() -> PathBuf {
    program("lookups.c").compile().unwrap()
}

fn small_runtime() -> PathBuf {
    program("small_runtime.c").shared().compile().unwrap()
}

fn record(place: &Place, scenario: &str, runtime: &Path) -> Finished {
    run(place.record(&[], &lookups(), &[scenario]).arg(runtime)).success()
}

#[test]
fn the_real_runtime_is_traced_when_opened_late_and_called_by_name() {
    let (place, hip) = (Place::new(), xtask::rocm_prefix().unwrap().join("lib/libamdhip64.so"));
    assert_eq!(
        run(place.record(&["--virtual-gpu"], &lookups(), &["late"]).arg(hip)).success().stdout,
        "2 devices\n"
    );
    let report = place.report();
    let (hip, hsa): (Vec<_>, Vec<_>) =
        counts(&report, "api").into_iter().partition(|row| row.0.starts_with("hip"));
    assert_eq!(
        hip,
        [("hipFree", 1), ("hipGetDeviceCount", 1), ("hipGetProcAddress", 1), ("hipMalloc", 1)]
    );
    assert!(hsa.contains(&("hsa_iterate_agents", 1)), "{hsa:?}");
}

#[test]
fn a_probe_finds_no_runtime_until_there_is_one() {
    let place = Place::new();
    let Finished { stdout, stderr, .. } = record(&place, "probe", &small_runtime());
    assert_eq!(stdout, "weak call gives 801\nthen 2\n");
    assert!(
        stderr.starts_with("roctap: the program called hipMalloc, which no loaded library defines"),
        "{stderr}"
    );
    assert_eq!(counts(&place.report(), "api"), [("hipMalloc", 1)]);
}

#[test]
fn a_first_call_keeps_its_arguments_and_its_library() {
    let place = Place::new();
    assert_eq!(record(&place, "registers", &small_runtime()).stdout, "42 91 11\n");
    assert_eq!(
        counts(&place.report(), "api"),
        [("hipTexRefSetMipmapLevelClamp", 2), ("ncclAllReduce", 1)]
    );
}

#[test]
fn a_function_may_have_only_its_cpp_name() {
    let name = "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j";
    let place = Place::new();
    let finished =
        run(place.record(&[], &lookups(), &["by_name"]).arg(small_runtime()).env("FUNCTION", name));
    assert_eq!(finished.success().stdout, "6\n");
    assert_eq!(counts(&place.report(), "api"), [("hipExtModuleLaunchKernel", 1)]);
}

#[test]
fn threads_that_race_to_the_first_call_are_all_traced() {
    for _ in 0..20 {
        let place = Place::new();
        record(&place, "race", &small_runtime());
        assert_eq!(counts(&place.report(), "api"), [("hipMalloc", 8)]);
    }
}

#[test]
fn a_runtime_that_registers_itself_is_reported_once() {
    let register = program("small_runtime.c")
        .shared()
        .flags(["-Wl,-soname,librocprofiler-register.so.0", "-fvisibility=hidden"]);
    let unannounced = program("small_runtime.c").shared().flags(["-DREGISTERS"]);
    let announced =
        unannounced.clone().flags(["-Wl,--no-as-needed".into(), register.compile().unwrap()]);
    for (runtime, tables) in [(unannounced, 2), (announced, 1)] {
        let place = Place::new();
        let mut command = place.record(&[], &lookups(), &["thrice"]);
        command.arg(runtime.compile().unwrap()).env("LD_PRELOAD", register.compile().unwrap());
        let log = run(command.env("ROCTAP_LOG", "1")).success().stderr;
        assert_eq!(log.matches("received the hip table").count(), tables, "{log}");
        assert_eq!(counts(&place.report(), "api"), [("hipMalloc", 3)]);
    }
}

#[test]
fn another_interposer_works_on_either_side() {
    let other = program("next_interposer.c").shared().compile().unwrap();
    let ours = release().join("libroctap_preload.so");
    for order in [[&*other, &*ours], [&*ours, &*other]] {
        let place = Place::new();
        let mut command = place.command(lookups(), &["thrice"]);
        command.arg(small_runtime()).env("LD_PRELOAD", list(&order)).env("ROCTAP_OUTPUT", "run");
        let finished = run(command.env("ROCP_TOOL_LIBRARIES", "libroctap_api_trace.so")).success();
        assert_eq!(finished.stdout, "interposed 3\n");
        assert_eq!(counts(&place.report(), "api"), [("hipMalloc", 3)]);
    }
}

#[test]
fn roctx_needs_no_other_library() {
    let place = Place::new();
    run(&mut place.record(&[], &program("annotated.c").compile().unwrap(), &["ranges"])).success();
    let report = place.report();
    assert_eq!(
        counts(&report, "ranges"),
        [("", 1), ("inner", 1), ("mark", 1), ("outer", 1), ("whole", 1)]
    );
    assert_eq!(
        counts(&report, "api"),
        [
            ("roctxMarkA", 2),
            ("roctxRangePop", 3),
            ("roctxRangePushA", 2),
            ("roctxRangeStartA", 1),
            ("roctxRangeStop", 1)
        ]
    );
}
