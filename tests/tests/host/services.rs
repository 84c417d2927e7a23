//! Wrappers, contexts and callbacks, as a C tool sees them.

use roctap_tests::{Finished, Place, Scenarios, program, run};

const SERVICES: Scenarios = Scenarios("services.c");

#[test]
fn every_operation_passes_its_arguments_and_result_through() {
    let all = program("all_operations.c").flags(["-O1"]).host().unwrap().compile().unwrap();
    assert_eq!(
        run(&mut Place::new().command(all, &[])).success().stdout,
        "753 operations passed\n"
    );
}

#[test]
fn nested_calls_name_their_ancestor_and_a_tools_own_calls_are_not_traced() {
    SERVICES.check(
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
    SERVICES.check("unique_ids", &["400000 enters, 400000 exits"]);
}

#[test]
fn enter_and_exit_pair_when_a_context_changes_mid_call() {
    SERVICES.check("toggled", &["1 enters, 1 exits", "1 enters, 1 exits", "2 enters, 2 exits"]);
}

#[test]
fn enter_and_exit_pair_while_callbacks_on_many_threads_stop_and_start_the_context() {
    SERVICES.check("toggled_in_callbacks", &["0 unpaired"]);
}

#[test]
fn a_tool_that_joins_during_a_call_sees_those_after_it() {
    for name in ["joined_in_a_call", "joined_in_a_callback"] {
        SERVICES.check(name, &["0 enters, 0 exits", "1 enters, 1 exits"]);
    }
}

#[test]
fn a_context_past_the_limit_of_callbacks_starts_once_another_has_stopped() {
    SERVICES.check("crowded", &["32 started, then error: out of resources", "32 enters, 32 exits"]);
}

#[test]
fn only_wanted_operations_are_wrapped_and_bad_requests_get_their_status() {
    SERVICES.check("filtered", &["1 enters, 1 exits", "hipFree 7; error: buffer busy"]);
}

#[test]
fn a_table_is_wrapped_as_far_as_both_sides_know_it() {
    let Finished { stdout, stderr, .. } = SERVICES.run("table_sizes", &[]);
    assert_eq!(stdout, "100 wrapped\n2 enters, 2 exits\nstatus 0\nstatus 0\nstatus 29\n");
    assert_eq!(stderr, "roctap: a further hip_runtime table is not traced: at most 4 can be\n");
}

#[test]
fn a_thread_that_ends_inside_a_call_reports_its_exit() {
    SERVICES.check("unwound", &["4 enters, 4 exits"]);
}

#[test]
fn no_callback_runs_once_the_finalizer_has_begun() {
    for _ in 0..10 {
        SERVICES.check("exit_while_busy", &["finalized"]);
    }
}

#[test]
fn rccl_calls_come_with_their_arguments_and_enclose_the_hip_calls_they_make() {
    Scenarios("collectives.c").check(
        "reduced",
        &[
            "call 2 in 1",
            "call 1 in 0 sendbuff=0x1000 count=4096, type 7 on 0xabc gave 0, tag 55",
            "call 4 in 3",
            "call 3 in 0 sendbuff=0x2000 count=0, type 2 on 0xdef gave 1, tag 55",
            "record 1",
            "record 3",
        ],
    );
}
