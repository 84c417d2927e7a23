//! Buffers, as a C tool sees them.

use roctap_tests::{Place, Scenarios, program, run};

const BUFFERS: Scenarios = Scenarios("buffers.c");

#[test]
fn a_lossless_buffer_delivers_everything_by_a_flush_or_the_finalizer() {
    BUFFERS.check("lossless", &["200000 records, 0 dropped", "200003 records, 0 dropped"]);
}

#[test]
fn a_buffer_is_delivered_during_dlopen() {
    let library = program("constructor.c").shared().compile().unwrap();
    let variables = [("LIBRARY", library.to_str().unwrap())];
    BUFFERS.check_with("in_constructor", &variables, &["1000 records, 0 dropped"]);
}

#[test]
fn a_discarding_buffer_counts_what_does_not_fit() {
    BUFFERS.check(
        "discard",
        &[
            "16384 records, 3616 dropped",
            "32768 records, 7232 dropped",
            "32769 records, 7232 dropped",
        ],
    );
}

#[test]
fn nothing_is_discarded_before_the_buffer_is_full() {
    BUFFERS.check("exactly_full", &["200000 records, 0 dropped"]);
}

#[test]
fn a_forked_child_delivers_only_its_own_records() {
    BUFFERS.check("forked", &["2 records, 0 dropped", "5 records, 0 dropped"]);
}

#[test]
fn delivery_begins_exactly_at_the_watermark() {
    BUFFERS.check(
        "watermarks",
        &["5000 records, 0 dropped", "10000 records, 0 dropped", "15000 records, 0 dropped"],
    );
    BUFFERS.check("no_watermark", &["100000 records, 0 dropped"]);
}

#[test]
fn a_buffer_that_is_full_just_short_of_its_watermark_is_delivered() {
    BUFFERS.check("unreachable_watermark", &["23 records, 1 dropped"]);
}

#[test]
fn the_records_of_threads_that_take_turns_come_in_that_order() {
    BUFFERS.check("across_threads", &["20000 records, 0 dropped"]);
}

#[test]
fn a_hip_record_can_hold_the_arguments_and_the_result() {
    BUFFERS.check(
        "arguments",
        &[
            "plain of 64 bytes, call 1",
            "wide of 176 bytes, call 1: size 77 gave 77",
            "plain of 64 bytes, call 2",
        ],
    );
}

#[test]
fn one_buffers_callback_can_flush_another() {
    BUFFERS.check("flush_in_callback", &["first", "second", "flushed"]);
}

#[test]
fn every_call_is_delivered_in_order_or_counted_whatever_the_settings() {
    for seed in 0..40 {
        BUFFERS.check_with("seeded", &[("SEED", &seed.to_string())], &["0 missing, 0 lost"]);
    }
}

#[test]
fn a_record_follows_its_calls_exit_callbacks() {
    for variables in [&[][..], &[("WIDE", "1")]] {
        BUFFERS.check_with(
            "after_exit",
            variables,
            &["0 records at exit 1", "1 records at exit 2"],
        );
    }
}

#[test]
fn an_exception_from_the_callback_gets_one_message_and_harms_nothing() {
    let finished = Scenarios("throwing.cpp").run("", &[]);
    assert_eq!(finished.stdout, "unwound\nunwound\nsurvived\n");
    assert_eq!(
        finished.stderr,
        "roctap: the tool in the program threw an exception from a callback, and may have \
         missed events\n"
    );
}

#[test]
fn kernels_that_wait_behind_a_slow_callback_all_come_before_a_flush_or_a_shutdown() {
    let backlog = program("backlog.hip").host().unwrap().compile().unwrap();
    for scenario in ["flushed", "shut_down"] {
        let finished = run(&mut Place::new().record(&["--virtual-gpu"], &backlog, &[scenario]));
        assert_eq!(finished.success().stdout, "3000 records\n");
    }
}
