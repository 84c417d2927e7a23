//! Wrappers, contexts, callbacks and buffers, as a C tool sees them.

use roctap_tests::{Finished, Place, program, run};

fn scenario(name: &str) -> Finished {
    let services = program("services.c").flags(["-rdynamic"]).host().unwrap().compile().unwrap();
    let library = program("constructor.c").shared().compile().unwrap();
    run(Place::new().command(services, &[name]).env("LIBRARY", library)).success()
}

#[track_caller]
fn check(name: &str, expected: &[&str]) {
    let Finished { stdout, stderr, .. } = scenario(name);
    assert_eq!((stdout.lines().collect::<Vec<_>>(), &*stderr), (expected.to_vec(), ""));
}

#[test]
fn every_operation_passes_its_arguments_and_result_through() {
    let all = program("all_operations.c").flags(["-O1"]).host().unwrap().compile().unwrap();
    assert_eq!(
        run(&mut Place::new().command(all, &[])).success().stdout,
        "753 operations passed\n"
    );
}

#[test]
fn a_lossless_buffer_delivers_everything_by_a_flush_or_the_finalizer() {
    check("lossless", &["200000 records, 0 dropped", "200003 records, 0 dropped"]);
}

#[test]
fn a_buffer_is_delivered_during_dlopen() {
    check("in_constructor", &["1000 records, 0 dropped"]);
}

#[test]
fn a_discarding_buffer_counts_what_does_not_fit() {
    check("discard", &["64 records, 36 dropped"]);
}

#[test]
fn a_forked_child_delivers_only_its_own_records() {
    check("forked", &["2 records, 0 dropped", "5 records, 0 dropped"]);
}

#[test]
fn nested_calls_name_their_ancestor_and_a_tools_own_calls_are_not_traced() {
    check(
        "nested",
        &[
            "enter 1 in 0, user data 0",
            "enter 2 in 1, user data 0",
            "exit 2 in 1, user data 20",
            "exit 1 in 0, user data 10",
            "enter 3 in 0, user data 0",
            "exit 3 in 0, user data 30",
        ],
    );
}

#[test]
fn correlation_ids_are_unique_across_threads() {
    check("unique_ids", &["400000 enters, 400000 exits"]);
}

#[test]
fn enter_and_exit_pair_when_a_context_changes_mid_call() {
    check("toggled", &["1 enters, 1 exits", "1 enters, 1 exits", "2 enters, 2 exits"]);
}

#[test]
fn only_wanted_operations_are_wrapped_and_bad_requests_get_their_status() {
    check("filtered", &["1 enters, 1 exits", "hipFree 7; error: buffer busy"]);
}

#[test]
fn a_table_is_wrapped_as_far_as_both_sides_know_it() {
    let Finished { stdout, stderr, .. } = scenario("table_sizes");
    assert_eq!(stdout, "100 wrapped\n2 enters, 2 exits\nstatus 0\nstatus 0\nstatus 29\n");
    assert_eq!(stderr, "roctap: a further hip_runtime table is not traced: at most 4 can be\n");
}

#[test]
fn a_thread_that_ends_inside_a_call_reports_its_exit() {
    check("unwound", &["4 enters, 4 exits"]);
}

#[test]
fn no_callback_runs_once_the_finalizer_has_begun() {
    for _ in 0..10 {
        check("exit_while_busy", &["finalized"]);
    }
}
