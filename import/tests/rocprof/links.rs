//! The dependencies that arguments state, and those that must be inferred without them.

use std::fs;

use crate::program::{A, B, C, EVENT, Program, example};
use crate::seen::{import, scratch, written};
use crate::write::{self, FORMATS};

/// The links from JSON, which must also be those from SQLite.
fn stated(program: &Program) -> Vec<String> {
    let links = written(program, write::json).links;
    assert_eq!(written(program, write::rocpd).links, links);
    links
}

#[test]
fn arguments_leave_nothing_to_infer() {
    let expected = [
        "20..100 #4 submit and wait null0",
        "110..120 #5 submit b",
        "121..125 #6 record 55aa00 b",
        "126..130 #7 submit b",
        "131..135 #8 wait 55aa00 c",
        "140..150 #9 submit c",
        "160..710 #10 sync c",
        "750..755 #14 sync gpu0",
    ];
    assert_eq!(stated(&example(700)), expected);
    assert_eq!(written(&example(700), write::rocpd).notes, [""; 0]);
}

#[test]
fn tables_have_streams_and_the_times_give_the_rest() {
    let seen = written(&example(700), write::csv);
    let expected = [
        "20..100 #4 submit and wait null0",
        "109..109 #0 blocking b?",
        "110..120 #5 submit b",
        "121..125 #6 record 1 b?",
        "126..130 #7 submit b",
        "130..130 #0 blocking c?",
        "131..135 #8 wait 1 c?",
        "140..150 #9 submit c",
        "160..710 #10 sync c?",
        "750..755 #14 sync gpu0",
    ];
    assert_eq!(seen.links, expected);
    let cure = "is inferred from the times. The JSON and SQLite formats of ROCm 7 state it";
    let notes = [
        format!("inferred_dependencies: which stream a synchronization waits for {cure}"),
        format!("inferred_dependencies: what a wait for an event waits for {cure}"),
        "inferred_dependencies: which streams synchronize with the null stream is inferred from the times".into(),
    ];
    assert_eq!(seen.notes, notes);
}

#[test]
fn a_join_of_unknown_events_waits_for_each_other_stream() {
    let record = |program: Program, at| program.call("hipEventRecord", [at, at + 1], &[]);
    let program = Program::new(1)
        .launch(A, [0, 1])
        .kernel("a", 1, [2, 50])
        .launch(B, [2, 3])
        .kernel("b", 2, [4, 80]);
    let program = record(record(program, 4), 6)
        .call("hipStreamWaitEvent", [8, 9], &[])
        .call("hipStreamWaitEvent", [10, 11], &[])
        .launch(C, [12, 13])
        .kernel("c", 3, [81, 200])
        .call("hipEventSynchronize", [14, 55], &[]);
    let expected = [
        "4..5 #3 record 1 b?",
        "4..5 #3 record 2 a?",
        "8..9 #5 wait 1 c?",
        "10..11 #6 wait 2 c?",
        "12..13 #7 submit c",
        "14..55 #8 sync event 2?",
    ];
    assert_eq!(written(&program, write::csv).links[2..], expected);
}

#[test]
fn with_no_streams_or_no_calls_the_analysis_infers_everything() {
    let unnamed = Program::new(1).call("hipLaunchKernel", [0, 1], &[]).kernel("k", 0, [2, 3]);
    for (format, write) in FORMATS {
        assert_eq!(written(&unnamed, write).links, [""; 0], "{format}");
    }
    let directory = scratch();
    let kernels = write::csv(&example(700), directory.path());
    fs::remove_file(directory.path().join("700_hip_api_trace.csv")).unwrap();
    assert_eq!(import(&kernels).links, [""; 0]);
}

#[test]
fn work_that_carries_the_id_of_an_hsa_call_belongs_to_the_hip_call_around_it() {
    let program = Program::new(1)
        .launch(A, [0, 10])
        .call("hsa_signal_store_screlease", [7, 8], &[])
        .kernel("k", 1, [12, 40])
        .call("hipMemcpyWithStream", [20, 70], &[("stream", A)])
        .call("hsa_amd_memory_async_copy", [22, 24], &[])
        .copy(1, [41, 65]);
    assert_eq!(stated(&program), ["7..8 #2 submit a", "22..24 #4 submit a", "24..70 #3 sync a"]);
}

#[test]
fn a_copy_blocks_only_if_it_ended_within_its_call() {
    let program = Program::new(1)
        .launch("0", [0, 1])
        .kernel("k", 0, [2, 20])
        .call("hipMemcpy", [3, 4], &[])
        .copy(0, [21, 30])
        .call("hipMemcpyAsync", [5, 50], &[("stream", "0")])
        .copy(0, [31, 45])
        .call("hipMemcpy", [51, 60], &[]);
    let expected =
        ["3..4 #2 submit null0", "5..50 #3 submit and wait null0?", "51..60 #4 sync null0"];
    assert_eq!(stated(&program)[1..], expected);
}

#[test]
fn a_stream_that_overlaps_the_null_stream_is_not_a_blocking_one() {
    let program = Program::new(1)
        .launch("0", [0, 1])
        .kernel("first", 0, [2, 20])
        .launch(A, [2, 3])
        .kernel("overtakes", 1, [4, 10])
        .launch(B, [4, 5])
        .kernel("is overtaken", 2, [21, 60])
        .launch(C, [6, 7])
        .kernel("takes turns", 3, [21, 30])
        .launch("0x1", [8, 9])
        .kernel("second", 0, [31, 40]);
    let blocking: Vec<_> =
        stated(&program).into_iter().filter(|it| it.contains("blocking")).collect();
    assert_eq!(blocking, ["5..5 #0 blocking d?"]);
}

#[test]
fn handles_have_lives_and_each_thread_has_a_default_stream() {
    let program = Program::new(1)
        .launch(A, [0, 1])
        .kernel("k", 1, [2, 3])
        .call("hipStreamDestroy", [4, 5], &[("stream", A)])
        .call("hipExtLaunchKernel", [6, 7], &[("stream", A), ("stopEvent", EVENT)])
        .kernel("k", 2, [8, 9])
        .launch("0x2", [10, 11])
        .kernel("k", 3, [12, 13])
        .call("hipStreamSynchronize_spt", [14, 15], &[("stream", "0")]);
    let expected = [
        "0..1 #1 submit a",
        "6..7 #3 submit b",
        "7..7 #3 record 55aa00 b",
        "10..11 #4 submit c",
        "14..15 #5 sync c",
    ];
    assert_eq!(stated(&program), expected);
}

#[test]
fn what_a_capture_diverts_is_no_dependency() {
    let program = Program::new(1)
        .call("hipStreamBeginCapture", [0, 1], &[("stream", A)])
        .launch(A, [2, 3])
        .call("hipEventRecord", [4, 5], &[("event", EVENT), ("stream", A)])
        .call("hipStreamEndCapture", [6, 7], &[("stream", A)])
        .call("hipGraphLaunch", [8, 9], &[("graphExec", "0x90"), ("stream", A)])
        .kernel("one", 1, [10, 20])
        .kernel("two", 2, [11, 21])
        .call("hipEventRecord", [12, 13], &[("event", EVENT), ("stream", A)]);
    assert_eq!(stated(&program), ["8..9 #5 graph 90 a?", "12..13 #6 record 55aa00 a"]);
}

#[test]
fn only_calls_that_succeed_wait() {
    let program = Program::new(1)
        .launch(A, [0, 1])
        .kernel("k", 1, [2, 10])
        .call("hipFree", [2, 3], &[("ptr", "0")])
        .call("hipStreamQuery", [4, 5], &[("stream", A)])
        .failed()
        .call("hipStreamSynchronize", [6, 7], &[("stream", B)])
        .failed()
        .call("hipFree", [8, 11], &[("ptr", "0x10")])
        .call("hipStreamQuery", [12, 13], &[("stream", A)]);
    assert_eq!(
        written(&program, write::json).links[1..],
        ["8..11 #5 sync gpu0", "12..13 #6 sync a"]
    );
}

#[test]
fn each_gpu_has_its_null_stream() {
    let program = Program::new(1)
        .launch("0", [0, 1])
        .kernel_on(0, "short", 0, [2, 10])
        .launch("0", [2, 3])
        .kernel_on(1, "long", 0, [4, 90])
        .call("hipDeviceSynchronize", [4, 11], &[])
        .call("hipDeviceSynchronize", [12, 91], &[]);
    let expected = [
        "0..1 #1 submit null0",
        "2..3 #2 submit null1",
        "4..11 #3 sync gpu0?",
        "12..91 #4 sync gpu1?",
    ];
    assert_eq!(stated(&program), expected);
}
