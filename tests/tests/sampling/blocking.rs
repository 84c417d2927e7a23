//! Waiting shows under the wall clock, and no clock interrupts it.

use crate::sampled::{
    BOTH, FASTEST, MS, Sampled, TIMERS, assert_near, build, number, sample, scenario,
};

const WAITS: [&str; 3] = ["in_read", "in_mutex", "in_sleep"];
const WALL: &str = "sampler.clock=wall";

/// A busy machine makes the sampler's thread late, and so moves time across the ends of a phase.
#[track_caller]
fn assert_weights_add_up(sampled: &Sampled) {
    for name in WAITS.into_iter().chain(["working"]) {
        let said = sampled.said(name);
        assert_near(name, sampled.weight(name, "wall_ns"), said, 50.0 * MS + 0.15 * said);
    }
    let said = sampled.said("waiting");
    assert_near("the wall time", sampled.weight("waiting", "wall_ns"), said, 0.1 * said);
    let said = sampled.said("waiting_cpu");
    assert_near("the CPU time", sampled.weight("waiting", "cpu_ns"), said, 40.0 * MS);
    assert!(WAITS.iter().map(|name| sampled.weight(name, "cpu_ns")).sum::<f64>() <= 40.0 * MS);
}

#[test]
fn a_blocked_thread_has_its_whole_stack_whatever_its_callers_do_with_the_frame_pointer() {
    for flags in [["-O2"], ["-O0"], ["-fno-omit-frame-pointer"], ["-DALLOCA"]] {
        println!("{flags:?}");
        let program = build("blocking.c").flags(flags).compile().unwrap();
        let sampled = sample(&[BOTH], &program, &["waiting"]);
        for name in WAITS {
            sampled.assert_path(&format!("_start > main;waiting;{name}"));
        }
        sampled.assert_under("releaser", "releaser");
        assert_weights_add_up(&sampled);
    }
}

#[test]
fn the_wall_clock_counts_waiting_and_working_alike_at_its_own_rate() {
    for source in ["sampler.perf_events=true", TIMERS] {
        let settings = [WALL, "sampler.wall_frequency_hz=50", source];
        let sampled = scenario(&settings, "blocking.c", "waiting");
        assert_eq!(number(&sampled.sampling()["wall_frequency_hz"]), 50.0);
        assert_weights_add_up(&sampled);
        for name in WAITS {
            assert_near(name, sampled.count(name), sampled.said(name) * 50.0 / 1e9, 5.0);
        }
        // Time spent waiting for a core may count too.
        let count = sampled.count("working");
        assert!(count >= 7.0 && count <= sampled.said("working") * 50.0 / 1e9 + 4.0, "{count}");
    }
}

#[test]
fn the_cpu_clock_does_not_show_waiting() {
    let sampled = scenario(&[], "blocking.c", "waiting");
    assert!(sampled.count("main;waiting;working") >= 0.85 * sampled.total());
    assert_eq!(sampled.sampling()["blocked_samples"], 0);
}

#[test]
fn no_call_is_interrupted_under_any_clock() {
    let often = "sampler.wall_frequency_hz=2000";
    for settings in [&[][..], &[FASTEST], &[WALL, often], &[FASTEST, BOTH, often], &[TIMERS, BOTH]]
    {
        assert!(scenario(settings, "blocking.c", "uninterrupted").count("interruptible") > 0.0);
    }
}

#[test]
fn nor_is_one_that_works_in_the_kernel_for_long() {
    for settings in [&[][..], &[FASTEST, TIMERS]] {
        let sampled = scenario(settings, "blocking.c", "after_kernel_work");
        assert!(sampled.count("after_kernel_work > [kernel]") > 0.0);
    }
}
