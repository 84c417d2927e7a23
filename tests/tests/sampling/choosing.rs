//! What is kept: the delay, the depth, pauses, ranges and the suffixes of names.

use crate::sampled::{BOTH, KILOHERTZ, MS, TIMERS, assert_near, named, number, scenario};

#[test]
fn nothing_is_sampled_during_the_delay_or_charged_for_it_afterwards() {
    for source in [KILOHERTZ, TIMERS] {
        let sampled = scenario(&["sampler.delay_s=1", source], "phases.c", "delayed");
        assert_eq!(sampled.count("before"), 0.0);
        let cpu_ns = number(&sampled.sampling()["total"]["cpu_ns"]);
        assert_near("the CPU time", cpu_ns, sampled.said("after"), 30.0 * MS);
    }
}

#[test]
fn a_stack_past_the_depth_keeps_its_innermost_frames_and_is_marked_and_counted() {
    for (settings, depth) in [(&[][..], 128), (&["sampler.max_depth=20"], 20)] {
        let sampled = scenario(settings, "phases.c", "depths");
        sampled.assert_under("shallow", "main;depths;shallow;recurse");
        let cut: Vec<_> = sampled.with("[truncated] > recurse").collect();
        assert!(!cut.is_empty() && sampled.count("deep") == 0.0);
        for stack in cut.iter().filter(|stack| stack.frames.last().unwrap() == "burn") {
            let mut expected = vec!["recurse"; depth + 1];
            (expected[0], expected[depth]) = ("[truncated]", "burn");
            assert_eq!(stack.frames, expected);
        }
        let truncated = &sampled.sampling()["truncated"];
        let counted = number(&truncated["depth"]) + number(&truncated["unwinding"]);
        assert_eq!(counted, sampled.count("[truncated]"));
        assert!(number(&truncated["depth"]) >= sampled.count("[truncated] > recurse"));
    }
}

#[test]
fn a_greater_depth_keeps_all_of_a_deep_stack() {
    let path = format!("main;depths;deep;{}burn", "recurse;".repeat(300));
    scenario(&["sampler.max_depth=4096"], "phases.c", "depths").assert_under("deep > burn", &path);
}

#[test]
fn a_pause_leaves_out_its_samples_and_its_time() {
    for source in [KILOHERTZ, TIMERS] {
        let sampled = scenario(&[source, BOTH], "phases.c", "pausing");
        sampled.assert_path("main;pausing;before").assert_path("main;pausing;after");
        assert_eq!([sampled.count("during"), sampled.count("sleep_ms")], [0.0; 2]);
        let unpaused_ns = sampled.said("before") + sampled.said("after");
        assert_near("the CPU time", sampled.weight("main", "cpu_ns"), unpaused_ns, 50.0 * MS);
    }
}

#[test]
fn a_program_may_start_paused() {
    let sampled = scenario(&["api_trace.start_paused=true"], "phases.c", "resuming");
    assert_eq!(sampled.assert_path("main;resuming;after").count("before"), 0.0);
}

#[test]
fn a_report_of_a_range_has_exactly_the_samples_within_it() {
    let sampled = scenario(&[KILOHERTZ], "phases.c", "ranged");
    sampled.assert_path("main;ranged;during");
    let rows = sampled.sampling_with(&["--range=solve"])["functions"].take();
    assert_eq!(number(&named(&rows, "during")["total"]["samples"]), sampled.count("during"));
    let is_outside = |row: &serde_json::Value| row["name"] == "before" || row["name"] == "after";
    assert!(!rows.as_array().unwrap().iter().any(is_outside), "{rows}");
}

#[test]
fn an_instrumenters_suffix_is_stripped_unless_it_is_to_be_kept() {
    scenario(&[], "phases.c", "suffixed").assert_path("main;suffixed;solve");
    scenario(&["sampler.keep_suffixes=true"], "phases.c", "suffixed")
        .assert_path("main;suffixed;solve_dyninst");
}
