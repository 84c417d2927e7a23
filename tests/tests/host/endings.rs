//! What finalization waits for, and what it must not.

use roctap_tests::Scenarios;

const ENDINGS: Scenarios = Scenarios("endings.c");

#[test]
fn a_tool_that_exits_in_initialize_is_not_finalized() {
    ENDINGS.check("exit_in_initialize", &["exiting", "the other finalized"]);
}

#[test]
fn exit_waits_for_a_finalizer_on_another_thread() {
    ENDINGS.check("exit_during_finalizer", &["finalized"]);
}

#[test]
fn another_tools_stream_of_callbacks_does_not_hold_up_a_finalizer() {
    ENDINGS.check("beside_a_busy_tool", &["finalized"]);
}

#[test]
fn a_call_that_ends_during_the_finalizer_starts_no_delivery() {
    ENDINGS.check("call_ends_during_finalizer", &["0 deliveries"]);
}
