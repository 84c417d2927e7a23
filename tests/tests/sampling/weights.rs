//! Patterns of work that a sampler easily weighs wrongly.

use crate::sampled::{
    BOTH, Sampled, assert_near, compile, has_perf_events, number, record, scenario, under,
};

#[test]
fn short_threads_keep_their_time_in_the_kernel() {
    if has_perf_events("the kernel time of short threads") {
        let sampled = scenario(&[], "weights.c", "short_in_kernel");
        let all_ns = number(&sampled.sampling()["total"]["cpu_ns"]);
        let (found, expected) =
            (all_ns - sampled.weight("main", "cpu_ns"), sampled.said("threads"));
        // Some 300 samples are due, with a deviation of 6%, and ending a thread takes time too.
        assert_near("their time", found, expected, 0.35 * expected);
    }
}

#[test]
fn on_one_core_a_threads_wall_time_is_no_more_than_its_life() {
    let program = compile("weights.c");
    // SAFETY: it takes no argument.
    let core = unsafe { libc::sched_getcpu() }.to_string();
    let sampled = Sampled::of(|place| {
        let pinned = place.command("taskset", &["-c", &core]);
        under(pinned, &record(place, &[BOTH], &program, &["napping"]))
    });
    let (found, life) = (sampled.weight("napping", "wall_ns"), sampled.said("life"));
    // A sample at either end may bring a period or two from outside.
    assert!(found <= 1.05 * life && found >= 0.5 * life, "{found} of {life}");
}

#[test]
fn a_cycle_in_step_with_the_rate_is_still_split_fairly() {
    if has_perf_events("a cycle in step with the rate") {
        let sampled = scenario(&[], "weights.c", "cycling");
        // Ticks in step with it would give 0% or 33%.
        let share = sampled.count("cycling;brief") / sampled.count("cycling");
        assert_near("its share", share, 0.15, 0.08);
    }
}

#[test]
fn a_cycle_in_step_with_the_kernels_tick_is_split_fairly_at_the_ticks_rate() {
    if has_perf_events("a cycle in step with the kernel's tick") {
        let sampled = scenario(&["sampler.frequency_hz=250"], "weights.c", "with_the_tick");
        // A tick of 250 Hz meets the cycle at five points, and so tends to multiples of 20%.
        for (name, percent) in [("lengthy", 60.0), ("middling", 30.0), ("brief", 10.0)] {
            let found = 100.0 * sampled.count(name) / sampled.count("with_the_tick");
            assert_near(name, found, percent, 6.0);
        }
    }
}
