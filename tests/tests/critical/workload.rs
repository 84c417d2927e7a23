//! The two-stream workload, whose path is drawn at the top of `workload.hip`.

use roctap_tests::program;

use crate::answer::Answer;
use crate::oracle;
use crate::recorded::{Recorded, until_usual};

const MS: i64 = 1_000_000;

const SHAPE: [(&str, &[&str]); 5] = [
    ("produce", &[]),
    ("early", &[]),
    ("side", &["produce"]),
    ("consume", &["early", "produce"]),
    ("finish", &["side", "consume"]),
];

fn check(range: &str, nth: usize) -> bool {
    let recorded = Recorded::new(&program("workload.hip").compile().unwrap(), &[]);
    let schedule = oracle::of_kernels(&recorded, nth, &SHAPE);
    let answer = recorded.ask(range, &[]);
    schedule.assert_explains(&answer);
    let saved = [("consume", 0.5), ("consume", 0.0), ("side", 0.5)].map(|(name, factor)| {
        let answer = recorded.ask(range, &[&format!("{name}={factor}")]);
        schedule.assert_predicts(&answer, &[(name, factor)]);
        answer.saved_ns()
    });
    // The whole run has no fault of its own.
    Answer::of(&recorded.place, "run", &[]).assert_certain();

    let end = |name| recorded.kernel(name, nth).logged.end_ns as i64;
    let (early_ns, side_ns) = (end("produce") - end("early"), end("consume") - end("side"));
    let wait = recorded.wait_after(recorded.kernel("finish", nth));
    let is_usual = early_ns > 0 && side_ns > 15 * MS && (wait.begin_ns as i64) < end("produce");
    if is_usual {
        assert_eq!(answer.gpu_names(), ["produce", "consume", "finish"]);
        assert_eq!(answer.gpu_path().map(|step| step.duration_ns() as i64).sum::<i64>(), 55 * MS);
        // About 16 and 20 ms.
        let slacks = ["early", "side"].map(|name| answer.row(name).slack_ns as i64);
        assert_eq!(slacks, [early_ns, side_ns]);
        // With no consume, side takes over.
        assert_eq!(saved, [15 * MS, side_ns.min(30 * MS), 0]);
        assert!(answer.verdict.contains("timed_consume"), "{}", answer.verdict);
        println!("{range}: slacks {slacks:?}, savings {saved:?}");
    }
    is_usual
}

#[test]
fn on_streams() {
    until_usual(|| check("streams", 0));
}

#[test]
fn as_a_captured_graph() {
    until_usual(|| check("graph", 1));
}
