//! Shares, rates and time in the kernel, against what the program measured for itself.

use crate::sampled::{KILOHERTZ, assert_near, has_perf_events, number, sample, scenario};

#[test]
fn a_split_of_60_30_10_is_found_within_3_points_and_its_stacks_reach_main() {
    let flags = ["-O2", "-fomit-frame-pointer"];
    let program = roctap_tests::program("sampling/split.c").flags(flags).compile().unwrap();
    let sampled = sample(&[], &program, &[]);
    // Evenly spaced ticks miss the count of a phase by less than one. So the five phases of a
    // function are off by under 5 of 450 samples, which is 1.1 points.
    for (name, percent) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
        assert_near("the program's own share", sampled.said(name) / 15e6, percent, 1.0);
        let found = 100.0 * sampled.count(&format!("main;{name}")) / sampled.total();
        assert_near(name, found, percent, 3.0);
        let weighed =
            sampled.weight(name, "cpu_ns") / number(&sampled.sampling()["total"]["cpu_ns"]);
        assert_near(name, 100.0 * weighed, percent, 3.0);
    }
    assert!(sampled.count("main") >= 0.99 * sampled.total());
}

#[test]
fn the_rate_asked_for_is_reached() {
    if !has_perf_events("the rates") {
        return;
    }
    for hz in [300.0, 1000.0, 5000.0] {
        // The first is the default.
        let setting = format!("sampler.frequency_hz={hz}");
        let sampled = scenario(&[&*setting][..usize::from(hz != 300.0)], "phases.c", "steady");
        let expected = hz * sampled.said("during") / 1e9;
        let in_user_mode = sampled.count("during") - sampled.count("during > [kernel]");
        // Up to 3% of the ticks find the kernel at work on something else.
        assert_near(&setting, in_user_mode, expected, 0.1 * expected);
        let report = sampled.sampling();
        assert_eq!((number(&report["frequency_hz"]), &report["source"]), (hz, &"perf".into()));
        assert_near("the rate reported", number(&report["achieved_hz"]), hz, 0.1 * hz);
    }
}

#[test]
fn time_in_the_kernel_is_under_the_stack_that_made_the_calls() {
    let sampled = scenario(&[KILOHERTZ], "phases.c", "in_kernel");
    let under_calls = sampled.count("main;in_kernel;reading_zeros > [kernel]");
    assert!(under_calls >= 0.8 * sampled.count("[kernel]"));
    assert!(under_calls >= 0.8 * sampled.count("reading_zeros"));
    // The last 10 ms or so of the calls may be found only after them.
    assert_near("its share", sampled.count("reading_zeros") / sampled.total(), 0.5, 0.08);
    let cpu_ns = sampled.said("reading_zeros");
    assert_near("its time", sampled.weight("reading_zeros", "cpu_ns"), cpu_ns, 0.15 * cpu_ns);
    assert!(sampled.with("[kernel]").all(|stack| stack.frames.last().unwrap() == "[kernel]"));
}
