//! Every way to end, with threads inside calls and a kernel in flight.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;

use libc::{SIGABRT, SIGKILL, SIGSEGV, SIGTERM};
use roctap_tests::{Finished, Place, Running, run, until};
use serde_json::{Value, json};

use crate::{calls, column, exited, instrumented, kernels, killed};

const ENDLESS_US: &str = "1000000000";

fn ending_program() -> PathBuf {
    instrumented("ending.c").rocm(&["amdhip64"]).compile().unwrap()
}

fn record(place: &Place, settings: &[&str], how: &str, microseconds: &str) -> Command {
    let settings = [settings, &["--virtual-gpu"]].concat();
    let mut shell = place.record_with("full", &settings, "sh".as_ref(), &["-c"]);
    shell.arg("ulimit -c 0; exec \"$0\" \"$@\"").arg(ending_program());
    shell.arg(how).arg(kernels()).arg(microseconds);
    shell
}

fn is_open(report: &Value, table: &str, name: &str) -> bool {
    column(report, table, "name").contains(&&name.into())
}

/// Lets it end once a thread is known to be inside its call.
fn end_while_waiting(place: &Place, mut command: Command) -> (Finished, Value) {
    let mut running = Running::start(command.stdin(Stdio::piped()));
    running.wait_for_stdout("ready\n");
    until(|| is_open(&place.report(), "open_calls", "hsa_signal_wait_scacquire"));
    (running.wait(), place.report())
}

fn check(how: &str, ending: Value, handlers: &str) {
    let place = Place::new();
    let (finished, report) = end_while_waiting(&place, record(&place, &[], how, ENDLESS_US));
    let Finished { status, stdout, stderr } = &finished;
    let ended = json!([status.code(), status.signal()]);
    assert_eq!(ended, json!([ending["status"], ending["signal"]]), "{how}: {stderr}");
    assert_eq!(*stdout, format!("ready\n{handlers}"), "{how}");

    let is_killed = ending["how"] == "signal";
    assert_eq!(column(&report, "processes", "ending")[0]["how"], "exec");
    let process = &report["processes"][1];
    assert_eq!((&process["ending"], &process["complete"]), (&ending, &json!(!is_killed)), "{how}");
    assert_eq!([&process["lost_events"], &process["damaged_chunks"]], [0, 0], "{how}");
    assert_eq!(calls(&report, "kernels", "timed_brief"), 50, "{how}");
    assert_eq!(calls(&report, "api", "hipStreamSynchronize"), 3001, "{how}");
    assert_eq!(column(&report, "open_kernels", "name"), ["timed_last"], "{how}");
    assert_eq!(column(&report, "open_ranges", "name"), ["to the end"], "{how}");
    assert!(is_open(&report, "open_calls", "hipStreamSynchronize"), "{how}");

    let gave_up: Vec<_> = stderr.lines().filter(|line| line.contains("gave up")).collect();
    let waits = ["return", "exit_in_thread", "handled_term"].contains(&how);
    let expected = "roctap: gave up after 5 s on 1 kernel and 0 copies still running, beginning with timed_last";
    assert_eq!(gave_up, Vec::from_iter(waits.then_some(expected)), "{how}");

    let text = run(&mut place.roctap(&["report", "run"])).success().stdout;
    if let Some(name) = ending["signal_name"].as_str() {
        assert!(text.contains(&format!(" incomplete ({name}) ")), "{text}");
        assert!(
            stderr.contains(&format!("1 process is incomplete (killed by {name})")),
            "{stderr}"
        );
    } else {
        assert!(text.contains(&format!(" complete (status {}) ", ending["status"])), "{text}");
    }
}

/// Side by side, since some wait five seconds for the kernel.
fn check_all<const N: usize>(ways: [(&str, Value, &str); N]) {
    thread::scope(|scope| {
        for (how, ending, handlers) in ways {
            scope.spawn(move || check(how, ending, handlers));
        }
    });
}

#[test]
fn exits_run_the_programs_handlers_and_give_up_on_a_kernel_by_name() {
    check_all([
        ("return", exited("exit", 3), "exit handler\n"),
        ("exit_in_thread", exited("exit", 4), "exit handler\n"),
        ("handled_term", exited("exit", SIGTERM), "signal handler\nexit handler\n"),
        ("_exit", exited("_exit", 5), ""),
        ("quick_exit", exited("_exit", 6), "exit handler\n"),
        ("system_call", exited("exit", 7), ""),
    ]);
}

#[test]
fn signals_run_the_programs_handlers_and_are_named() {
    check_all([
        ("abort", killed(SIGABRT, "SIGABRT"), ""),
        ("handled_abort", killed(SIGABRT, "SIGABRT"), "signal handler\n"),
        ("segv", killed(SIGSEGV, "SIGSEGV"), ""),
        ("handled_segv", killed(SIGSEGV, "SIGSEGV"), "signal handler\n"),
        ("term", killed(SIGTERM, "SIGTERM"), ""),
        ("kill", killed(SIGKILL, "SIGKILL"), ""),
    ]);
}

#[test]
fn exit_waits_for_a_kernel_that_does_end() {
    let place = Place::new();
    let finished = run(&mut record(&place, &[], "return_alone", "300000"));
    assert_eq!(finished.status.code(), Some(3));
    assert!(!finished.stderr.contains("gave up"), "{finished:?}");
    let report = place.report();
    assert_eq!((calls(&report, "kernels", "timed_last"), &report["open_kernels"]), (1, &json!([])));
}

#[test]
fn a_call_that_hangs_is_open_even_if_it_was_only_being_counted() {
    let place = Place::new();
    let settings =
        ["--profile=functions", "tracer.throttle_count=100", "tracer.throttle_ns=100000000"];
    let (_, report) = end_while_waiting(&place, record(&place, &settings, "kill", ENDLESS_US));
    let rows = report["api"].as_array().unwrap();
    let row = rows.iter().find(|row| row["name"] == "hipStreamSynchronize").unwrap();
    assert_eq!((&row["calls"], &row["throttled"]), (&json!(3001), &json!(true)));
    let open = column(&report, "open_calls", "name");
    assert_eq!(open.iter().filter(|&&name| name == "hipStreamSynchronize").count(), 1);
}
