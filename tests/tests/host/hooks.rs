//! What tools are told of tables, runtimes and the host's threads.

use roctap_tests::Scenarios;

const HOOKS: Scenarios = Scenarios("hooks.c");

#[test]
fn a_tool_replaces_a_function_once_and_a_later_tool_still_sees_tables_and_calls() {
    HOOKS.check(
        "tables",
        &[
            "first sees HIP (runtime) 0.0",
            "first sees MARKER (ROCTx Name) 400.0",
            "replacement",
            "late sees HIP (runtime) 0.0",
            "late sees MARKER (ROCTx) 400.0",
            "late sees MARKER (ROCTx Control) 400.0",
            "late sees MARKER (ROCTx Name) 400.0",
            "late sees RCCL 22005.1",
            "replacement",
            "enter",
            "exit",
        ],
    );
}

#[test]
fn each_runtime_is_reported_with_its_version() {
    HOOKS.check(
        "runtimes",
        &[
            "RUNTIME_INITIALIZATION_HIP 0.0",
            "RUNTIME_INITIALIZATION_MARKER 400.0",
            "RUNTIME_INITIALIZATION_RCCL 22005.1",
            "record 4 22005.1",
        ],
    );
}

#[test]
fn hooks_surround_each_thread_and_the_threads_do_not_keep_the_process_alive() {
    let expected =
        ["1 before", "2 after", "initialized", "2 before", "3 after", "plain", "wide", "finalized"];
    HOOKS.check("threads", &expected);
}

#[test]
fn the_first_tool_to_join_gets_the_tables_that_rocprofiler_register_kept() {
    HOOKS.check("after_register", &["enter", "exit"]);
}
