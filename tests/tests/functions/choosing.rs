//! The settings that leave calls out.

use crate::traced::{GCC, MS, Traced, trace};

fn phases(settings: &[&str], scenario: &str) -> Traced {
    trace(settings, &GCC.compile("phases.c"), &[scenario])
}

const LAYERS: &str = "
    layers
      compute x2
        region:io_region x2
          io_read x2
            leaf x2
        leaf x2
      io_write
        sleeper";

#[test]
fn an_excluded_call_gives_its_callees_to_its_caller() {
    let traced = phases(&["tracer.exclude=^io_"], "layers");
    traced.assert_trees(
        "
        layers
          compute x2
            leaf x4
          sleeper",
    );
    assert_eq!(
        traced.timeline("true"),
        [">layers x1", "compute>leaf x4", "layers>compute x2", "layers>sleeper x1"]
    );
}

#[test]
fn only_included_names_are_kept_and_exclusion_wins() {
    phases(&["tracer.include=^io_,leaf", "tracer.exclude=read$"], "layers").assert_trees(
        "
        region:io_region x2
          leaf x2
        leaf x2
        io_write",
    );
}

#[test]
fn calls_below_the_depth_limit_are_their_callers_own_time() {
    let traced = phases(&["tracer.max_depth=2"], "layers");
    traced.assert_trees("layers\n  compute x2\n  io_write");
    assert!(traced.get("io_write", "self_ns") >= 20 * MS);
    let traced = trace(&["tracer.max_depth=3"], &GCC.compile("leaving.c"), &["jumping"]);
    traced.assert_trees("jumping\n  attempt\n    outer x3\n    recover x3\n  leaf");
}

#[test]
fn short_calls_leave_the_timeline_and_are_still_counted() {
    let traced = phases(&["tracer.min_duration=20ms"], "layers");
    traced.assert_trees(LAYERS);
    assert_eq!(
        traced.timeline("dur < 20000000 or name in ('layers', 'io_write', 'sleeper')"),
        [">layers x1", "io_write>sleeper x1", "layers>io_write x1"]
    );
}

#[test]
fn a_summary_has_the_same_tree() {
    let traced = phases(&["tracer.summary_only=true"], "layers");
    assert!(traced.assert_trees(LAYERS).get("sleeper", "total_ns") >= 20 * MS);
}

#[test]
fn nothing_that_begins_in_a_pause_is_recorded() {
    let after = "
compute
  region:io_region
    io_read
      leaf
  leaf";
    let whole = format!(
        "pausing\n  pauses\n    api:roctxProfilerPause\n  leaf x2{}",
        after.replace('\n', "\n  ")
    );
    phases(&[], "pausing").assert_trees(&whole);
    phases(&["api_trace.start_paused=true"], "pausing").assert_trees(&format!("leaf{after}"));
}
