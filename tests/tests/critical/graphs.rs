//! Graphs that are built node by node, and launched twice.

use roctap_tests::program;

use crate::oracle;
use crate::recorded::{Recorded, until_usual};

fn check(name: &str, shape: &[(&str, &[&str])], usual_path: &[&str]) {
    until_usual(|| {
        let recorded = Recorded::new(&program("critical/shapes.hip").compile().unwrap(), &[name]);
        let paths = [0, 1].map(|nth| {
            let schedule = oracle::of_kernels(&recorded, nth, shape);
            let answer = recorded.ask(&format!("{name}#{nth}"), &["timed_slow=0"]);
            schedule.assert_explains(&answer);
            schedule.assert_predicts(&answer, &[("timed_slow", 0.0)]);
            answer.gpu_names() == usual_path
        });
        paths.contains(&true)
    });
}

#[test]
fn a_diamond_waits_for_its_slow_side() {
    let shape: [(_, &[_]); _] =
        [("first", &[]), ("quick", &["first"]), ("slow", &["first"]), ("last", &["quick", "slow"])];
    check("diamond", &shape, &["first", "slow", "last"]);
}

#[test]
fn a_fan_out_ends_with_its_slowest_branch() {
    let shape: [(_, &[_]); _] =
        [("first", &[]), ("quick", &["first"]), ("slow", &["first"]), ("middling", &["first"])];
    check("fan_out", &shape, &["first", "slow"]);
}

#[test]
fn edges_pass_through_an_empty_node() {
    let shape: [(_, &[_]); _] = [
        ("quick", &[]),
        ("slow", &[]),
        ("middling", &[]),
        ("last", &["quick", "slow", "middling"]),
    ];
    check("empty_join", &shape, &["slow", "last"]);
}
