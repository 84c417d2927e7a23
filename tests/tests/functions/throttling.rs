//! Throttling changes what is timed, and never what is counted. No decision here depends on load.

use std::os::unix::process::ExitStatusExt;

use roctap_tests::{Place, run};
use serde_json::{Value, json};

use crate::traced::{GCC, MS, THROTTLE_ALL, TOOLCHAINS, Traced, record, trace};
use crate::tree::number;

const LOOPING: &str = "
    looping
      first_caller
        tiny x100000
      second_caller
        tiny x10
      rare";

fn hot(settings: &[&str], scenario: &str, count: u64) -> Traced {
    trace(settings, &GCC.compile("hot.c"), &[scenario, &count.to_string()])
}

fn state(row: &Value) -> Value {
    json!([row["calls"], row["timed_calls"], row["throttled"]])
}

#[test]
fn a_throttled_function_is_counted_exactly_and_probed_sparsely() {
    let traced = hot(&[THROTTLE_ALL[0], THROTTLE_ALL[1], "log=true"], "looping", 100_000);
    let tiny = traced.assert_trees(LOOPING).function("tiny");
    // The second caller's path is new, so its first call is timed too.
    let probes = number(tiny, "timed_calls") - 100 - 1;
    assert!((99_900 / 192..=99_900 / 65).contains(&probes), "{tiny}");
    assert!(tiny["throttled"] == true && number(tiny, "estimated_ns") > 0, "{tiny}");
    assert_eq!(state(traced.function("rare")), json!([1, 1, false]));
    assert_eq!(traced.get("rare", "estimated_ns"), 0);
    assert_eq!(traced.timeline("name = 'tiny'"), ["first_caller>tiny x100"]);
    assert!(traced.finished.stderr.contains("throttled"));
}

#[test]
fn the_last_call_before_the_count_is_timed_and_the_next_is_not() {
    for (count, timed) in [(90, 100), (89, 99), (91, 100)] {
        let traced = hot(&THROTTLE_ALL, "looping", count);
        assert_eq!(traced.get("tiny", "calls"), count + 10);
        assert_eq!(traced.get("tiny", "timed_calls"), timed);
    }
}

#[test]
fn nothing_is_throttled_with_a_count_of_zero_or_a_mean_over_the_threshold() {
    for settings in
        [["tracer.throttle_count=0", THROTTLE_ALL[1]], [THROTTLE_ALL[0], "tracer.throttle_ns=1"]]
    {
        let traced = hot(&settings, "looping", 100_000);
        let tiny = traced.assert_trees(LOOPING).function("tiny");
        assert_eq!(
            (state(tiny), &tiny["estimated_ns"]),
            (json!([100_010, 100_010, false]), &json!(0))
        );
    }
}

#[test]
fn throttling_is_for_one_thread() {
    let traced = hot(&THROTTLE_ALL, "on_two_threads", 150);
    let nodes = traced.threads().iter().flat_map(|thread| thread["nodes"].as_array().unwrap());
    let mut states: Vec<_> = nodes.filter(|node| node["name"] == "tiny").map(state).collect();
    states.sort_by_key(|state| state[0].as_u64());
    assert_eq!(states, [json!([10, 10, false]), json!([150, 100, true])]);
}

#[test]
fn throttling_during_recursion_keeps_the_tree() {
    for (toolchain, count) in TOOLCHAINS.into_iter().zip([1, 3, 7, 100]) {
        let settings = [&format!("tracer.throttle_count={count}"), THROTTLE_ALL[1]];
        let traced = trace(&settings, &toolchain.compile("hot.c"), &["recursing", "1000"]);
        traced.assert_trees(
            "
            recursing
              branch x1000
                branch x2000
                  branch x4000
                    branch x8000
                      tiny x8000
              rare",
        );
        assert_eq!(traced.function("branch")["throttled"], true);
        if count == 3 {
            assert_eq!(traced.timeline("name = 'rare' or dur < 0"), ["recursing>rare x1"]);
        }
    }
}

#[test]
fn throttling_between_a_push_and_its_pop_keeps_the_tree() {
    let traced = hot(&THROTTLE_ALL, "between_push_and_pop", 1000);
    traced.assert_trees(
        "
        between_push_and_pop
          region:same
            region:same x1000
              tiny x1000
            rare
          rare",
    );
    assert_eq!(traced.function("same")["throttled"], true);
    assert_eq!(
        traced.timeline("name = 'rare' or dur < 0"),
        ["between_push_and_pop>rare x1", "same>rare x1"]
    );
}

#[test]
fn a_function_that_turns_slow_is_timed_again_within_31_calls() {
    let settings = ["tracer.throttle_count=20000", "tracer.throttle_ns=2000000"];
    let traced = hot(&settings, "slowing_down", 30_000);
    let [threads] = traced.query([
        "select count(s.id) as drawn from slice mark left join slice s on s.track_id = mark.track_id \
         and s.name = 'phased' and s.ts >= mark.ts where mark.name = 'turns_slow' group by mark.id",
    ]);
    let missed: Vec<_> = threads.iter().map(|thread| 200 - number(thread, "drawn")).collect();
    assert!(missed.len() == 24 && missed.iter().all(|&missed| missed <= 31), "{missed:?}");
    assert!(missed.iter().any(|&missed| missed > 0), "it was never throttled");
    let timed_slow = 24 * 200 - missed.iter().sum::<u64>();
    assert!(traced.get("phased", "total_ns") >= timed_slow * 2 * MS);
}

#[test]
fn throttled_counts_survive_a_kill_in_both_modes() {
    for mode in ["tracer.summary_only=false", "tracer.summary_only=true"] {
        let (place, settings) = (Place::new(), [THROTTLE_ALL[0], THROTTLE_ALL[1], mode]);
        let finished =
            run(&mut record(&place, &settings, &GCC.compile("hot.c"), &["killed", "123456"]));
        assert_eq!(finished.status.signal(), Some(libc::SIGKILL));
        Traced::read(place, finished)
            .assert_trees("killed (open)\n  first_caller\n    tiny x123456");
    }
}

#[test]
fn a_summary_has_one_size_for_any_length_of_run() {
    let sizes = |mode| {
        [10_000, 1_000_000].map(|count| {
            let traced = hot(&["tracer.throttle_count=0", mode], "looping", count);
            assert_eq!(traced.get("tiny", "timed_calls"), count + 10);
            traced.bytes()
        })
    };
    let (summary, whole) = (sizes("tracer.summary_only=true"), sizes("tracer.summary_only=false"));
    assert_eq!(summary[0], summary[1]);
    let bytes_an_event = (whole[1] - whole[0]) as f64 / (2.0 * 990_000.0);
    assert!((0.5..=8.0).contains(&bytes_an_event), "{whole:?}");
}
