//! Parallel regions, from LLVM's runtime.

use std::path::PathBuf;

use roctap_tests::{Place, program, run};
use xtask::Build;
use xtask::setup::llvm_openmp;

use crate::traced::Traced;
use crate::{is_the_programs, launching, region_count, trace, with_libraries_in};

const SPREAD: &str = "omp parallel in spread (openmp.c:100)";

fn with_headers(build: Build) -> Build {
    build.flags(["-isystem".into(), llvm_openmp().unwrap().join("include")])
}

fn by_clang(flags: &[&str]) -> PathBuf {
    let build = with_headers(launching("openmp.c").clang().flags(["-fopenmp=libomp"]).flags(flags));
    with_libraries_in(build, &llvm_openmp().unwrap().join("lib")).compile().unwrap()
}

/// The names of the regions, without their places.
fn regions(traced: &Traced) -> Vec<(&str, u64)> {
    let all = roctap_tests::counts(&traced.report, "functions").into_iter();
    let all = all.filter(|row| row.0.starts_with("omp "));
    all.map(|(name, calls)| (name.split(" (").next().unwrap(), calls)).collect()
}

const REGIONS: [(&str, u64); 4] = [
    ("omp parallel in alone", 1),
    ("omp parallel in delegate", 2),
    ("omp parallel in spread", 6),
    ("omp task", 1),
];

#[test]
fn each_thread_of_a_team_has_the_region_with_its_kernels() {
    let traced = trace(&[], &[], &by_clang(&[]), &[]);
    assert_eq!(traced.finished.stdout, "21\n");
    let trees = "
        api:hipDeviceSynchronize x2
        region:omp parallel in spread (openmp.c:100) x2
          api:hipLaunchKernel x2
            kernel:timed_work x2
        region:omp parallel in alone (openmp.c:200)
          api:hipLaunchKernel
            kernel:timed_work
        region:omp parallel in delegate (openmp.c:300)

        region:omp parallel in spread (openmp.c:100) x2
          api:hipLaunchKernel x2
            kernel:timed_work x2
        region:omp parallel in delegate (openmp.c:300)
        region:omp task
          api:hipLaunchKernel
            kernel:timed_work

        region:omp parallel in spread (openmp.c:100) x2
          api:hipLaunchKernel x2
            kernel:timed_work x2";
    traced.assert_trees_of(is_the_programs, trees);
    let launches = [
        "omp parallel in alone (openmp.c:200)>hipLaunchKernel x1",
        "omp parallel in spread (openmp.c:100)>hipLaunchKernel x6",
        "omp task>hipLaunchKernel x1",
    ];
    assert_eq!(traced.timeline("name = 'hipLaunchKernel'"), launches);

    // No worker's part lasts until it is woken for the next region.
    let late = format!(
        "select count(*) as late from slice where name = '{SPREAD}' and (dur < 0 or ts + dur > \
         (select ts from slice where name like '%alone%'))"
    );
    assert_eq!(traced.query([&late])[0][0]["late"], 0);
}

#[test]
fn a_region_opens_a_window_and_the_critical_path_warns_of_barriers() {
    let settings = ["--profile=critical-path", "window.range=omp parallel#6"];
    assert_eq!(regions(&trace(&settings, &[], &by_clang(&[]), &[])), REGIONS[..1]);
    let traced = trace(&settings[..1], &[], &by_clang(&[]), &[]);
    let said = run(&mut traced.place.roctap(&["critical-path", "run", "--json"])).success().stdout;
    assert!(said.contains(r#""code":"openmp""#), "{said}");
}

#[test]
fn a_league_of_teams_adds_no_region_of_its_own() {
    let runtime = llvm_openmp().unwrap().join("lib/libomp.so");
    let by_gcc = launching("openmp.c").flags(["-fopenmp"]).compile().unwrap();
    for program in [by_gcc, by_clang(&["-fno-optimize-sibling-calls"])] {
        let traced = trace(&[], &[("LD_PRELOAD", &runtime)], &program, &["teams"]);
        assert_eq!(Vec::from_iter(regions(&traced).iter().map(|it| it.1)), [2]);
        assert_eq!(traced.report["open_ranges"], serde_json::json!([]));
    }
}

#[test]
fn without_lines_a_region_is_named_by_its_function_and_offset() {
    let traced = trace(&[], &[], &by_clang(&["-g0"]), &[]);
    assert_eq!(regions(&traced), REGIONS);
    assert!(traced.report.to_string().contains("omp parallel in spread (openmp+0x"));
}

#[test]
fn a_program_by_gcc_needs_llvms_runtime_and_the_doctor_says_so() {
    let program = launching("openmp.c").flags(["-fopenmp"]).compile().unwrap();
    assert_eq!(region_count(&trace(&[], &[], &program, &[])), 0);
    let runtime = llvm_openmp().unwrap().join("lib/libomp.so");
    assert_eq!(regions(&trace(&[], &[("LD_PRELOAD", &runtime)], &program, &[])), REGIONS);

    let place = Place::new();
    let mut doctor = place.roctap(&["doctor", "--profile=functions", "--virtual-gpu", "--"]);
    let said = run(doctor.arg(&program)).stdout;
    assert!(said.contains("has no OMPT") && said.contains("libomp.so"), "{said}");
    let said = run(doctor.env("LD_PRELOAD", runtime)).stdout;
    assert!(!said.contains("OMPT") && said.contains("has OpenMP parallel regions"), "{said}");
}

#[test]
fn a_users_tool_keeps_the_runtime() {
    let tool = with_headers(program("frameworks/ompt_tool.c")).shared().compile().unwrap();
    let linked = by_clang(&["-Wl,--no-as-needed", tool.to_str().unwrap()]);
    for (variable, program, why) in [
        (Some("OMP_TOOL_LIBRARIES"), by_clang(&[]), Some("OMP_TOOL_LIBRARIES names another")),
        (None, linked, Some("the program has an OMPT tool of its own")),
        // The runtime never asks roctap.
        (Some("LD_PRELOAD"), by_clang(&[]), None),
    ] {
        let traced = trace(&[], &Vec::from_iter(variable.map(|it| (it, &*tool))), &program, &[]);
        assert_eq!((&*traced.finished.stdout, region_count(&traced)), ("21\nthe tool saw 4\n", 0));
        assert!(why.is_none_or(|why| traced.finished.stderr.contains(why)));
    }
}

#[test]
fn it_is_off_by_a_setting_and_without_the_function_tracer() {
    for setting in ["frameworks.openmp=false", "--profile=default"] {
        let log = [("OMP_TOOL_VERBOSE_INIT", "stdout".as_ref())];
        let traced = trace(&[setting], &log, &by_clang(&[]), &[]);
        assert!(
            traced.finished.stdout.contains("No OMP tool loaded"),
            "{}",
            traced.finished.stdout
        );
        assert_eq!(region_count(&traced), 0);
    }
}
