//! Beside other runtimes: an interpreter, HIP, the sanitizers and the function tracer.

use std::path::Path;

use roctap_tests::{Place, program, run};
use serde_json::Value;

use crate::sampled::{BOTH, FASTEST, KILOHERTZ, build, named, number, record, sample};

#[test]
fn python_has_the_interpreters_frames_down_to_main() {
    // What is on `PATH` may be a script that finds the interpreter.
    let asking = ["-c", "import sys; print(sys.executable, end='')"];
    let python = run(&mut Place::new().command("python3", &asking)).success().stdout;
    let script = xtask::root().join("tests/programs/sampling/interpreted.py");
    // Its imports go deeper than the default limit.
    let settings = [KILOHERTZ, BOTH, "sampler.max_depth=1024"];
    let sampled = sample(&settings, Path::new(&python), &[script.to_str().unwrap()]);
    // Python's `main` is a jump to this function, so it has no frame of its own.
    let in_main = sampled.count("_start > Py_BytesMain > _PyEval_EvalFrameDefault");
    let in_any = sampled.count("_PyEval_EvalFrameDefault");
    assert!(in_main >= 0.3 * sampled.total() && in_any >= 0.8 * sampled.total());
    assert!(in_any - in_main >= 0.1 * sampled.total(), "the thread has too few samples");
    assert!(sampled.count("[truncated]") <= 0.01 * sampled.total());
}

#[test]
fn the_hip_workload_with_all_plugins_shows_the_thread_waiting_in_hip() {
    let workload = program("workload.hip").compile().unwrap();
    let sampled = sample(&["--profile=full", "--virtual-gpu"], &workload, &[]);
    assert!(sampled.finished.stdout.ends_with("workload ok\n"));
    // It waits twice for 55 ms, and a waiting thread has 100 samples a second.
    sampled.assert_path("_start > main > hipDeviceSynchronize");
    assert!(sampled.count("[truncated]") <= 0.02 * sampled.total());
    assert_eq!(sampled.count("rocprofiler_sdk*"), 0.0, "our own frames are hidden");
    let rows = sampled.sampling_with(&["--own-frames"])["functions"].take();
    let is_own = |row: &Value| row["name"].as_str().unwrap().starts_with("rocprofiler_sdk");
    assert!(rows.as_array().unwrap().iter().any(is_own), "unless they are asked for");
    assert!(number(&named(&sampled.sampling()["series"], "gpu_memory")["readings"]) >= 1.0);
    let kernels = roctap_tests::counts(sampled.report(), "kernels");
    assert!(kernels.contains(&("timed_consume(unsigned int)", 2)), "{kernels:?}");
}

#[test]
fn a_program_with_the_address_sanitizer_runs_as_it_would() {
    let flags = ["-fsanitize=address", "-static-libasan"];
    let program = build("threads.c").flags(flags).compile().unwrap();
    let sampled = sample(&[FASTEST, BOTH], &program, &["short_lived"]);
    sampled.assert_path("short_thread;in_short_thread");
}

#[test]
fn a_program_with_the_thread_sanitizer_is_left_alone_and_told_why() {
    let program = build("phases.c").flags(["-fsanitize=thread"]).compile().unwrap();
    let place = Place::new();
    // Its runtime refuses the wider address randomisation of some kernels.
    if !run(&mut place.command(&program, &["suffixed"])).status.success() {
        xtask::process::progress("SKIPPED the thread sanitizer: it does not run on this machine");
        return;
    }
    let finished = run(&mut record(&place, &[FASTEST], &program, &["suffixed"])).success();
    assert!(finished.stdout.starts_with("solve_dyninst "));
    assert!(finished.stderr.contains("it would upset the sanitizer"), "{}", finished.stderr);
}

#[test]
fn an_instrumented_program_is_traced_and_sampled_at_once() {
    let program = build("stacks.c").flags(["-finstrument-functions"]).compile().unwrap();
    let sampled = sample(&["--profile=full", FASTEST], &program, &["through_libc"]);
    sampled.assert_path("main;through_libc > compare");
    assert_eq!(sampled.count("roctap*"), 0.0);
    assert!(sampled.count("[truncated]") <= 0.005 * sampled.total());
    assert!(roctap_tests::counts(sampled.report(), "functions").contains(&("through_libc", 1)));
}
