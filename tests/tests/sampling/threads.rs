//! Every thread is sampled, however it was made, and ends as it would have.

use roctap_tests::release;
use serde_json::Value;
use xtask::Build;

use crate::sampled::{
    BOTH, FASTEST, KILOHERTZ, Sampled, TIMERS, assert_near, build, compile, has_perf_events, named,
    record, sample, scenario, under,
};

fn with_an_early_thread() -> Build {
    let early = build("early.c").shared().compile().unwrap();
    build("unannounced.c").flags([early]).host().unwrap()
}

#[track_caller]
fn assert_all_three_are_sampled(sampled: &Sampled) {
    sampled.assert_path("main;in_main_thread");
    sampled.assert_path("early_thread;in_early_thread").assert_path("late_thread;in_late_thread");
}

#[test]
fn a_thread_from_an_earlier_constructor_is_sampled() {
    let program = with_an_early_thread().compile().unwrap();
    for settings in [&[][..], &[TIMERS]] {
        assert_all_three_are_sampled(&sample(settings, &program, &[]));
    }
}

#[test]
fn with_no_preload_both_earlier_and_later_threads_are_found() {
    let program = with_an_early_thread().compile().unwrap();
    assert_all_three_are_sampled(&Sampled::of(|place| {
        let mut command = place.command(program, &["alone"]);
        command.env("ROCP_TOOL_LIBRARIES", release().join("libroctap_sampler.so"));
        command.env("ROCTAP_OUTPUT", place.path("run"));
        command
    }));
}

#[test]
fn posix_threads_c11_threads_and_those_that_block_every_signal_get_equal_shares() {
    let sampled = scenario(&[KILOHERTZ], "threads.c", "kinds");
    let threads = sampled.sampling_with(&["--per-thread", "--thread=worker one"])["threads"].take();
    let [worker] = &threads.as_array().unwrap()[..] else { panic!("{threads}") };
    assert_eq!(
        named(&worker["functions"], "in_posix_thread")["total"]["samples"],
        sampled.count("in_posix_thread") as u64
    );
    let has_rate = has_perf_events("the shares of threads");
    for kind in ["posix", "c11", "masked", "inheriting"] {
        let name = format!("in_{kind}_thread");
        sampled.assert_path(&format!("{kind}_thread;{name}"));
        if has_rate {
            assert_near(&name, sampled.count(&name), sampled.said(&name) / 1e6, 40.0);
        }
    }
}

#[test]
fn a_thread_that_libc_makes_for_itself_is_found() {
    scenario(&[], "threads.c", "notified").assert_path("notify;in_notifying_thread");
}

#[test]
fn threads_shorter_than_a_period_get_their_share() {
    let sampled = scenario(&[], "threads.c", "short_lived");
    sampled.assert_path("short_thread;in_short_thread");
    if has_perf_events("the share of short threads") {
        // Each of 1,000 threads has a sample one time in three, so the deviation is 15.
        let expected = sampled.said("in_short_thread") * 300.0 / 1e9;
        assert_near("the count", sampled.count("in_short_thread"), expected, 80.0);
        let weighed = sampled.weight("in_short_thread", "cpu_ns") * 300.0 / 1e9;
        assert_near("the time, in periods", weighed, expected, 80.0);
    }
}

#[test]
fn threads_are_sampled_however_soon_their_first_tick_comes() {
    if has_perf_events("the first tick of a thread") {
        // Each of 1,000 threads works for five periods, which one stall of the machine can swallow.
        let sampled = scenario(&[FASTEST, BOTH], "threads.c", "short_lived");
        let threads = sampled.sampling_with(&["--per-thread"])["threads"].take();
        let has_worked = |thread: &&Value| {
            thread["functions"]
                .as_array()
                .unwrap()
                .iter()
                .any(|row| row["name"] == "in_short_thread")
        };
        let sampled = threads.as_array().unwrap().iter().filter(has_worked).count();
        assert!((995..=1000).contains(&sampled), "{sampled}");
    }
}

#[test]
fn thousands_of_threads_live_at_once_with_few_descriptors() {
    let sampled = Sampled::of(|place| {
        let limited = place.command("sh", &["-c", "ulimit -n 256 && exec \"$@\"", "sh"]);
        under(limited, &record(place, &[KILOHERTZ, BOTH], &compile("threads.c"), &["crowd"]))
    });
    sampled.assert_path("crowd_thread;in_short_thread");
    // Threads past the user's allowance of locked memory fall back to timers, of 100 Hz at least.
    assert!(
        sampled.count("in_short_thread") >= 0.5 * sampled.said("in_short_thread") * 100.0 / 1e9
    );
}

#[test]
fn a_thread_with_the_smallest_stack_and_most_of_it_used_is_sampled() {
    for settings in [[FASTEST], [TIMERS]] {
        let sampled = scenario(&settings, "threads.c", "smallest_stack");
        sampled.assert_path("cramped_thread");
    }
}

#[test]
fn cancellation_is_neither_lost_nor_early() {
    for settings in [&[FASTEST, BOTH][..], &[TIMERS]] {
        let sampled = scenario(settings, "threads.c", "cancelling");
        sampled.assert_path("cancelled_later").assert_path("main;cancelling;in_long_thread");
    }
}

#[test]
fn a_process_whose_main_thread_leaves_first_still_ends_and_flushes() {
    for name in ["leaving_first", "leaving_alone"] {
        for settings in [&[][..], &[BOTH, TIMERS]] {
            let sampled = scenario(settings, "threads.c", name);
            sampled.assert_path("outliving_thread;in_long_thread");
            assert!(sampled.finished.stdout.ends_with("\nunflushed"));
            assert_eq!(sampled.report()["processes"][0]["complete"], true);
        }
    }
}

#[test]
fn a_process_may_exit_while_its_threads_are_being_sampled() {
    for _ in 0..5 {
        let sampled = scenario(&[FASTEST, BOTH], "threads.c", "exiting_beside_threads");
        assert_eq!(sampled.report()["processes"][0]["complete"], true);
    }
}

#[test]
fn a_program_with_8_mib_of_thread_local_storage_is_sampled() {
    let sampled = sample(&[BOTH], &compile("large_tls.c"), &[]);
    sampled.assert_path("main;burn").assert_path("main;sleep_ms");
}
