//! The program's own signals, timers and stacks work as they do with no sampler. Each scenario
//! checks that for itself.

use crate::sampled::{BOTH, FASTEST, TIMERS, build, part, sample, scenario};

/// With perf events and with timers. The sampler must also be at work afterwards.
#[track_caller]
fn check(name: &str) {
    for settings in [&[FASTEST, BOTH][..], &[FASTEST, TIMERS]] {
        scenario(settings, "signals.c", name).assert_path("main;afterwards");
    }
}

#[test]
fn its_interval_timers_and_their_handlers_are_its_own() {
    check("own_timers");
}

#[test]
fn it_finds_no_handler_of_ours_and_may_reset_every_signal() {
    check("untouched_dispositions");
    check("resetting_all");
}

#[test]
fn its_mask_stays_as_it_was_set_and_nothing_of_ours_is_pending() {
    check("masks");
}

#[test]
fn sigwait_gets_its_signals_and_no_others() {
    check("waiting_for_signals");
}

#[test]
fn setuid_reaches_all_its_threads() {
    check("changing_ids");
}

#[test]
fn its_alternate_stack_may_be_small_or_be_taken_away() {
    check("small_alternate_stack");
    check("disabled_alternate_stack");
}

#[test]
fn it_may_catch_the_overflow_of_its_stack() {
    check("overflowing");
}

#[test]
fn its_handlers_may_leave_by_a_jump() {
    check("jumping_out_of_handlers");
}

#[test]
fn errno_is_kept() {
    check("keeping_errno");
}

#[test]
fn the_handler_calls_nothing_that_allocates_locks_or_may_be_wrapped() {
    let watchful = build("watchful.c").flags(["-rdynamic"]).compile().unwrap();
    let measure = "sampler.measure=page_faults,task-clock";
    for settings in [&[FASTEST, BOTH, measure][..], &[TIMERS]] {
        sample(settings, &watchful, &[&part()]).assert_path("watched;wander > run_part;in_part");
    }
}
