//! Endings and first events where they are hardest: in signal handlers, on small stacks and in destructors.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use libc::{SIGALRM, SIGPIPE, SIGTERM};
use roctap_tests::{Finished, Place, Running, program, release, run};
use serde_json::{Value, json};

use crate::{calls, column, exited, instrumented, killed};

fn interrupted(scenario: &str) -> (Finished, Value) {
    let (place, program) = (Place::new(), instrumented("interrupted.c").compile().unwrap());
    (run(&mut place.record_with("full", &[], &program, &[scenario])), place.report())
}

#[test]
fn exit_from_a_handler_inside_malloc_keeps_out_of_malloc() {
    let (finished, report) = interrupted("inside_malloc");
    assert_eq!(finished.status.code(), Some(SIGTERM), "{finished:?}");
    assert_eq!(column(&report, "processes", "ending"), [&exited("exit", SIGTERM)]);
    assert_eq!(calls(&report, "ranges", "before"), 1);
}

#[test]
fn exit_from_a_handler_that_lands_anywhere() {
    let (finished, report) = interrupted("anywhere");
    let said = finished.success().stderr;
    assert!(!said.contains("panicked"), "{said}");
    for child in &report["processes"].as_array().unwrap()[1..] {
        assert_eq!(
            (&child["ending"], &child["damaged_chunks"]),
            (&exited("exit", SIGALRM), &json!(0))
        );
    }
    assert!(calls(&report, "ranges", "a name") > 0);
}

#[test]
fn a_signal_after_the_last_finalizer_still_counts() {
    let (finished, report) = interrupted("broken_pipe");
    assert_eq!(finished.status.signal(), Some(SIGPIPE));
    assert_eq!(column(&report, "processes", "ending"), [&killed(SIGPIPE, "SIGPIPE")]);
    assert_eq!(column(&report, "processes", "complete"), [false]);
}

#[test]
fn a_parent_tells_what_killed_its_child_however_it_waits() {
    let (finished, report) = interrupted("each_wait");
    finished.success();
    let endings = column(&report, "processes", "ending");
    let mut names: Vec<_> = endings.iter().filter_map(|it| it["signal_name"].as_str()).collect();
    names.sort();
    assert_eq!(names, ["SIGALRM", "SIGHUP", "SIGKILL", "SIGTERM", "SIGUSR1", "SIGUSR2"]);
    assert_eq!((endings.len(), endings[0]), (7, &exited("exit", 0)));
}

#[test]
fn a_crash_handler_with_little_stack_can_still_leave() {
    let (finished, report) = interrupted("small_handler");
    assert_eq!(finished.status.code(), Some(SIGTERM), "{finished:?}");
    assert_eq!(column(&report, "processes", "ending"), [&exited("_exit", SIGTERM)]);
}

#[test]
fn a_child_of_the_smallest_thread_makes_its_file() {
    let (finished, report) = interrupted("small_thread");
    finished.success();
    assert_eq!(calls(&report, "ranges", "child"), 1);
}

#[test]
fn a_sample_does_not_land_on_the_frames_of_a_handler_that_is_being_traced() {
    let (place, program) = (Place::new(), instrumented("interrupted.c").compile().unwrap());
    let settings = ["sampler.frequency_hz=5000"];
    run(&mut place.record_with("full", &settings, &program, &["sampled_handler"])).success();
    assert_eq!(calls(&place.report(), "api", "roctxRangePop"), 20_000);
}

#[test]
fn the_samplers_thread_does_not_outlive_a_program_that_leaves_by_the_bare_system_call() {
    let (finished, report) = interrupted("bare_exit");
    assert_eq!(finished.status.code(), Some(5));
    assert_eq!(column(&report, "processes", "ending"), [&exited("exit", 5)]);
}

#[test]
fn a_standard_descriptor_that_was_closed_stays_so() {
    let place = Place::new();
    let script = "exec \"$0\" record -o run --profile full \"$1\" closed_input <&-";
    let program = instrumented("interrupted.c").compile().unwrap();
    run(place.command("sh", &["-c", script]).arg(release().join("roctap")).arg(program)).success();
}

#[test]
fn a_process_that_hangs_in_a_librarys_destructor_still_runs() {
    let (place, library) =
        (Place::new(), program("faults/lingering.c").shared().compile().unwrap());
    let linked = instrumented("interrupted.c").flags(["-Wl,--no-as-needed"]).flags([library]);
    let mut record = place.record_with("full", &[], &linked.compile().unwrap(), &["small_thread"]);
    let mut running = Running::start(record.stdin(Stdio::piped()));
    running.wait_for_stdout("lingering");
    let state =
        || ["complete", "running"].map(|field| place.report()["processes"][0][field].clone());
    assert_eq!(state(), [false, true]);
    running.wait().success();
    assert_eq!(state(), [true, false]);
}
