//! Where perf events are forbidden or turned off, timers sample and the report gives their rate.

use roctap_tests::run;

use crate::sampled::{
    KILOHERTZ, Sampled, TIMERS, assert_near, compile, number, record, scenario, under,
};

/// Returns the report's text.
#[track_caller]
fn check(sampled: &Sampled) -> String {
    sampled.assert_path("main;steady;during");
    let report = sampled.sampling();
    assert_eq!((&report["source"], number(&report["frequency_hz"])), (&"timer".into(), 1000.0));
    let cpu_ns = sampled.said("during");
    assert_near("the CPU time", sampled.weight("during", "cpu_ns"), cpu_ns, 0.1 * cpu_ns);
    // A kernel ticks from 100 to 1,000 times a second.
    let (achieved, counted) =
        (number(&report["achieved_hz"]), sampled.count("during") * 1e9 / cpu_ns);
    assert!(achieved >= 70.0, "{achieved}");
    assert_near("the rate reported", achieved, counted, 0.15 * counted);
    let text = run(&mut sampled.place.roctap(&["report", "run"])).success();
    text.stdout + &text.stderr
}

#[test]
fn forbidden_perf_events_are_named_and_timers_take_over() {
    let sampled = Sampled::of(|place| {
        let command = record(place, &[KILOHERTZ], &compile("phases.c"), &["steady"]);
        under(place.command(compile("no_perf.c"), &[]), &command)
    });
    let text = check(&sampled);
    assert!(sampled.sampling()["perf_error"].is_string());
    assert!(text.contains("perf") && text.contains("timer"), "{text}");
}

#[test]
fn timers_can_be_chosen() {
    let sampled = scenario(&[KILOHERTZ, TIMERS], "phases.c", "steady");
    check(&sampled);
    assert!(sampled.sampling()["perf_error"].is_null());
}

#[test]
fn a_rate_that_timers_can_reach_is_reached() {
    let sampled = scenario(&["sampler.frequency_hz=50", TIMERS], "phases.c", "steady");
    assert_near("the count", sampled.count("during"), sampled.said("during") * 50.0 / 1e9, 6.0);
}
