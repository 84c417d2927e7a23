//! ROCTx ranges, control and naming, as a C tool sees them.

use roctap_tests::Scenarios;

const MARKERS: Scenarios = Scenarios("markers.c");

#[test]
fn a_range_is_one_event_that_keeps_its_message() {
    MARKERS.check(
        "ranges",
        &[
            "enter roctxThreadRangeA 1 in 0: outer (5)",
            "enter roctxProcessRangeA 2 in 1: first (5)",
            "enter roctxProcessRangeA 3 in 1: xxxxxxxx (1999)",
            "enter roctxThreadRangeA 4 in 1: null (0)",
            "enter roctxMarkA 5 in 4: mark (4)",
            "exit roctxMarkA 5 in 4: mark (4)",
            "exit roctxThreadRangeA 4 in 1: null (0)",
            "hipMalloc 6 in 1",
            "exit roctxThreadRangeA 1 in 0: outer (5)",
            "hipMalloc 7 in 0",
            "exit roctxProcessRangeA 2 in 1: first (5)",
            "exit roctxProcessRangeA 3 in 1: xxxxxxxx (1023)",
        ],
    );
}

#[test]
fn each_pop_finds_its_own_push_across_a_pause() {
    MARKERS.check(
        "toggled",
        &[
            "enter roctxThreadRangeA 1 in 0: seen (4)",
            "popped unseen",
            "exit roctxThreadRangeA 1 in 0: seen (4)",
        ],
    );
}

#[test]
fn a_ranges_record_spans_it_and_its_id_retires_at_its_end() {
    MARKERS.check(
        "buffered",
        &[
            "operation 1, id 1, spans the sleep",
            "retired 1",
            "operation 2, id 2, spans the sleep",
            "retired 2",
        ],
    );
}

#[test]
fn threads_stop_each_others_ranges() {
    MARKERS.check("many", &["120000 enters, 120000 exits"]);
}

#[test]
fn ranges_streams_tags_and_records_allocate_nothing_once_under_way() {
    MARKERS.check("steady", &["0 allocations", "126000 records"]);
}

#[test]
fn a_tool_can_pause_another_context_and_learn_names() {
    MARKERS.check(
        "controlled",
        &[
            "roctxProfilerPause 0",
            "roctxProfilerResume 42",
            "hipMalloc 3 in 0",
            "roctxNameOsThread main -1",
            "roctxNameHsaAgent gpu -1",
            "roctxNameHipDevice second 1",
            "roctxNameHipStream copies -1",
        ],
    );
}
