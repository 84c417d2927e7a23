//! What the tracer leaves on disk, however the program is started and however it ends.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use roctap_tests::{Place, counts, program, release, run};

fn annotated() -> PathBuf {
    program("annotated.c").compile().unwrap()
}

/// Runs a program with the plugin's variable alone.
fn with_plugin(mut command: Command) -> Command {
    command.env("ROCP_TOOL_LIBRARIES", release().join("libroctap_api_trace.so"));
    command
}

fn with_preload(command: Command) -> Command {
    let mut command = with_plugin(command);
    command.env("LD_PRELOAD", release().join("libroctap_preload.so"));
    command
}

fn entries(place: &Place) -> Vec<PathBuf> {
    fs::read_dir(place.root()).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn the_variable_alone_is_enough_where_the_runtime_registers() {
    let (place, user) = (Place::new(), program("tool_user.c").host().unwrap().compile().unwrap());
    let stderr =
        run(&mut with_plugin(place.command(user, &["table", "call", "call"]))).success().stderr;
    let [directory] = &entries(&place)[..] else { panic!("expected one recording") };
    assert_eq!(
        stderr,
        format!("roctap: recorded to {}; read it with `roctap report`\n", directory.display())
    );
    fs::rename(directory, place.path("run")).unwrap();
    assert_eq!(counts(&place.report(), "api"), [("hipMalloc", 2)]);
}

#[test]
fn an_empty_trace_is_explained_and_leaves_no_directory() {
    let (place, user) = (Place::new(), program("tool_user.c").host().unwrap().compile().unwrap());
    for (mut command, reason) in [
        (
            with_preload(place.command(&user, &[])),
            "RCCL call. For its own functions and regions, set ROCTAP_CONFIG=functions",
        ),
        (with_plugin(place.command(&user, &["search"])), "add libroctap_preload.so to LD_PRELOAD"),
    ] {
        let stderr = run(&mut command).success().stderr;
        assert!(
            stderr.starts_with("roctap: nothing was traced in ")
                && stderr.ends_with(&format!(
                    "{reason}. `roctap doctor -- CMD` looks for other causes\n"
                )),
            "{stderr}"
        );
        assert_eq!((stderr.lines().count(), entries(&place).len()), (1, 0));
    }
}

#[test]
fn an_output_that_cannot_be_written_does_not_stop_the_program() {
    let mut command = with_preload(Place::new().command(annotated(), &["five"]));
    let stderr =
        run(command.current_dir("/").env("ROCTAP_OUTPUT", "/dev/null/run")).success().stderr;
    assert!(
        stderr.starts_with("roctap: nothing is recorded: cannot write to /dev/null/run: "),
        "{stderr}"
    );
    assert_eq!(stderr.lines().count(), 1);
}

/// Records a scenario on an ordinary file system, and on one without shared mappings.
fn on_both_file_systems(arguments: &[&str], check: impl Fn(&Place, ExitStatus)) {
    let unmappable = program("no_shared_mappings.c").shared().compile().unwrap();
    for (preload, is_mapped) in [(PathBuf::new(), true), (unmappable, false)] {
        let place = Place::new();
        let finished = run(place.record(&[], &annotated(), arguments).env("LD_PRELOAD", preload));
        assert_eq!(finished.stderr.contains("cannot be mapped"), !is_mapped, "{}", finished.stderr);
        check(&place, finished.status);
    }
}

#[test]
fn after_sigkill_every_call_that_had_returned_is_there() {
    // From before the first change of chunk to well after the pager has started.
    for delay_us in [0, 50, 300, 1000, 3000, 10_000, 30_000, 100_000] {
        on_both_file_systems(&["busy", &delay_us.to_string()], |place, status| {
            assert_eq!(status.signal(), Some(libc::SIGKILL));
            let counters = fs::read(place.path("returned")).unwrap();
            let returned: u64 =
                counters.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).sum();

            let report = place.report();
            let [("roctxGetThreadId", recorded)] = counts(&report, "api")[..] else {
                panic!("{report}")
            };
            // Each of the three threads may have died between a return and its count.
            assert!((returned..=returned + 3).contains(&recorded), "{recorded} of {returned}");
            let process = &report["processes"][0];
            assert_eq!(process["complete"], false);
            assert_eq!([&process["lost_events"], &process["damaged_chunks"]], [0, 0]);
        });
    }
}

#[test]
fn fork_exec_and_exit_each_leave_one_complete_file() {
    on_both_file_systems(&["family"], |place, status| {
        let report = place.report();
        let summary = |process: &serde_json::Value| {
            (process["calls"].as_u64().unwrap(), process["complete"] == true)
        };
        let mut processes: Vec<_> =
            report["processes"].as_array().unwrap().iter().map(summary).collect();
        processes.sort();
        assert_eq!(
            (status.code(), processes),
            (Some(0), vec![(2, true), (3, true), (4, true), (5, true)])
        );
    });
}

#[test]
fn two_copies_of_the_plugin_share_one_file() {
    let place = Place::new();
    fs::copy(release().join("libroctap_api_trace.so"), place.path("copy.so")).unwrap();
    for preload in [PathBuf::new(), program("no_shared_mappings.c").shared().compile().unwrap()] {
        run(place
            .record(&["--force", "--tool", "./copy.so"], &annotated(), &["five"])
            .env("LD_PRELOAD", preload))
        .success();
        let processes = place.report()["processes"].take();
        let [process] = &processes.as_array().unwrap()[..] else { panic!("{processes}") };
        assert_eq!(
            (process["calls"].as_u64(), process["complete"].as_bool()),
            (Some(10), Some(true))
        );
    }
}

/// Records a scenario that checks its own surroundings, and must end well with every call kept.
#[track_caller]
fn check_undisturbed(program: &Path, arguments: &[&str], calls: u64) {
    let place = Place::new();
    run(&mut place.record(&[], program, arguments)).success();
    let process = &place.report()["processes"][0];
    assert_eq!(
        (process["calls"].as_u64(), process["complete"].as_bool()),
        (Some(calls), Some(true))
    );
}

#[test]
fn a_program_may_close_and_reuse_our_descriptor() {
    check_undisturbed(&annotated(), &["descriptors"], 100_000);
}

#[test]
fn tracing_is_not_a_cancellation_point() {
    check_undisturbed(&annotated(), &["cancelled"], 100_000);
}

#[test]
fn our_thread_does_not_outlive_the_programs() {
    check_undisturbed(&annotated(), &["last_thread"], 1_000_000);
}

#[test]
fn a_first_call_leaves_the_loader_alone() {
    check_undisturbed(&annotated(), &["pending_error"], 1);
    let library = program("constructor.c").shared().flags(["-DON_THREAD"]).compile().unwrap();
    check_undisturbed(&annotated(), &["library", library.to_str().unwrap()], 1000);
}

#[test]
fn address_sanitizer_runs_and_finds_no_leak() {
    let sanitized = program("annotated.c").flags(["-fsanitize=address"]).compile().unwrap();
    check_undisturbed(&sanitized, &["five"], 5);
}

#[test]
fn what_a_size_limit_keeps_out_is_counted() {
    let place = Place::new();
    run(&mut place.record(&[], &annotated(), &["size_limit"])).success();
    let process = &place.report()["processes"][0];
    let [calls, lost] = ["calls", "lost_events"].map(|field| process[field].as_u64().unwrap());
    // A call is two events, and one call at the end of each of the few chunks may have only one.
    assert!(calls > 5000 && (399_990..=400_000).contains(&(2 * calls + lost)), "{process}");
}

#[test]
fn a_traced_call_does_not_allocate() {
    let counting =
        program("annotated.c").flags(["-DCOUNT_ALLOCATIONS", "-rdynamic"]).compile().unwrap();
    let place = Place::new();
    assert_eq!(
        run(&mut place.record(&[], &counting, &["steady"])).success().stdout,
        "some, then 0\n"
    );
}
