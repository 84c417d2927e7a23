//! Hostile work at the highest rate ends with no hang, crash or leak.

use crate::sampled::{BOTH, FASTEST, Sampled, TIMERS, compile, part, sample};

/// A leak of one for each thread or library would be thousands. What the sampler keeps for reuse is
/// a few mappings for each thread alive at once, and libc keeps as many.
#[track_caller]
fn check(settings: &[&str], name: &str) -> Sampled {
    let sampled = sample(settings, &compile("stress.cpp"), &[name, &part()]);
    for (what, room) in
        [("descriptors", 0.0), ("descriptors_of_all", 8.0), ("timers", 0.0), ("mappings", 80.0)]
    {
        let [early, late] = ["early", "late"].map(|when| sampled.said(&format!("{when}_{what}")));
        assert!(late <= early + room, "{what} rose from {early} to {late}");
    }
    for process in sampled.report()["processes"].as_array().unwrap() {
        assert_eq!(process["lost_events"], 0);
    }
    sampled
}

#[test]
fn ten_thousand_short_threads() {
    for settings in [[FASTEST, BOTH], [TIMERS, BOTH]] {
        let sampled = check(&settings, "ten_thousand_threads");
        assert!(sampled.count("short_thread") > 0.0 || settings[0] == TIMERS);
    }
}

#[test]
fn malloc_dlopen_fork_and_exceptions_on_two_threads() {
    let measure = "sampler.measure=page_faults,task-clock";
    for settings in [&[FASTEST][..], &[FASTEST, BOTH, measure], &[TIMERS]] {
        let sampled = check(settings, "churn");
        for path in
            ["main > allocating", "churning;throwing;throw_from", "loading;run_part;in_part"]
        {
            assert!(sampled.count(path) > 0.0, "{path}");
        }
        assert!(sampled.count("[truncated]") <= 0.02 * sampled.total());
    }
}
