use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Section::{Api, Copies, Functions, Kernels, Run, Samples};
use super::*;
use crate::samples::Weights;

/// Each row has a time in microseconds. A sample is one millisecond.
fn side(rows: &[(Section, &str, u64)]) -> Side {
    let mut side = Side::default();
    for &(section, name, us) in rows {
        let total_ns = 1000 * us;
        if section == Samples {
            let weights = Weights { samples: us / 1000, cpu_ns: total_ns, ..Weights::default() };
            side.sampled.insert(name.into(), weights);
        } else {
            let amount = Amount { calls: 1, total_ns, ..Amount::default() };
            side.traced.insert(Key::new(section, name), amount);
        }
    }
    side
}

/// A time of 0 means that the run lacks the row.
fn diff(rows: &[(Section, &str, [u64; 2])]) -> Diff {
    let [before, after] = [0, 1].map(|at| {
        let own = rows.iter().filter(|row| row.2[at] > 0);
        side(&Vec::from_iter(own.map(|&(section, name, us)| (section, name, us[at]))))
    });
    Diff::of(before, after)
}

fn tenth() -> Gate {
    Gate { percent: 10.0, ..Gate::default() }
}

#[track_caller]
fn failing(gate: Gate, diff: &Diff) -> Vec<String> {
    let verdict = gate.judge(diff);
    assert_eq!(verdict.doubts, []);
    verdict.regressions.into_iter().map(|row| row.key.name).collect()
}

#[test]
fn a_row_must_pass_the_percentage_and_reach_its_floor() {
    let diff = diff(&[
        (Kernels, "huge", [900_000, 900_000]),
        (Kernels, "at the percentage", [20_000, 22_000]),
        (Kernels, "over it", [20_000, 22_001]),
        (Kernels, "under the floor", [1, 1000]),
        (Kernels, "at the floor", [1, 1001]),
        (Api, "under the host's", [1, 20_000]),
        (Api, "at the host's", [1, 20_001]),
    ]);
    assert_eq!(failing(tenth(), &diff), ["at the host's", "over it", "at the floor"]);
    assert_eq!((tenth().judge(&diff).judged, tenth().judge(&diff).excused), (8, 2));
    assert_eq!(failing(Gate { floor_ns: Some(0), ..tenth() }, &diff).len(), 5);
    assert_eq!(failing(Gate { floor_ns: Some(20_000_001), ..tenth() }, &diff).len(), 0);
}

#[test]
fn a_new_name_fails_through_its_sum_or_when_asked_to() {
    let renamed = |us| {
        diff(&[(Api, "launch", [5, 5]), (Kernels, "old", [9000, 0]), (Kernels, "new", [0, us])])
    };
    assert_eq!(failing(tenth(), &renamed(9000)).len(), 0);
    assert_eq!(failing(tenth(), &renamed(10_000)), ["all kernels"]);
    assert_eq!(failing(Gate { fails_new_rows: true, ..tenth() }, &renamed(9000)), ["new"]);
    assert_eq!(failing(Gate { fails_new_rows: true, ..tenth() }, &renamed(999)).len(), 0);
}

#[test]
fn rows_that_are_not_chosen_do_not_fail_through_a_sum() {
    let diff = diff(&[
        (Run, "wall time", [100_000, 200_000]),
        (Kernels, "gemm_a", [5000, 5600]),
        (Kernels, "gemm_b", [5000, 5600]),
        (Kernels, "flaky", [5000, 50_000]),
    ]);
    let texts = |text: &str| vec![text.to_string()];
    assert_eq!(failing(tenth(), &diff), ["wall time", "all kernels", "flaky"]);
    assert_eq!(failing(Gate { sections: vec![Run], ..tenth() }, &diff), ["wall time"]);
    assert_eq!(failing(Gate { only: texts("gemm"), ..tenth() }, &diff), ["all kernels"]);
    let lenient =
        Gate { percent: 15.0, ignored: texts("flaky"), sections: vec![Kernels], ..tenth() };
    assert_eq!(failing(lenient, &diff).len(), 0);
}

#[test]
fn a_few_more_samples_are_chance() {
    let diff = diff(&[(Samples, "few", [30_000, 55_000]), (Samples, "many", [300_000, 400_000])]);
    assert_eq!(failing(tenth(), &diff), ["many"]);
}

#[test]
fn what_cannot_be_judged_is_doubted() {
    let doubts = |gate: Gate, rows| gate.judge(&diff(rows)).doubts;
    let shared = (Api, "hipMalloc", [5, 5]);
    let (no_gpu, no_copies) = ([shared, (Kernels, "k", [5, 0])], [shared, (Copies, "c", [5, 0])]);
    assert_eq!(doubts(tenth(), &no_gpu), [Doubt::Lacks(1, Kernels)]);
    assert_eq!(doubts(tenth(), &no_copies), []);
    let untraced = [shared, (Functions, "main", [0, 5])];
    let gate = Gate { sections: vec![Api, Functions], ..tenth() };
    assert_eq!(doubts(gate, &untraced), [Doubt::Lacks(0, Functions)]);
    let gate = Gate { only: vec!["hip".into(), "typo".into()], ..tenth() };
    assert_eq!(doubts(gate, &untraced), [Doubt::Unmatched("typo".into())]);
    let gate = Gate { ignored: vec!["hip".into()], ..tenth() };
    assert_eq!(doubts(gate, &untraced), [Doubt::NothingInCommon]);
    let strangers = [(Run, "wall time", [5, 5]), (Kernels, "a", [5, 0]), (Kernels, "b", [0, 5])];
    assert_eq!(doubts(tenth(), &strangers), [Doubt::NothingInCommon]);
}

fn any_side() -> impl Strategy<Value = Side> {
    let names = prop::sample::select(&["a", "b", "c", "d"][..]);
    let row = (prop::sample::select(&Section::ALL[..]), names, prop_oneof![0..3u64, 0..90_000u64]);
    prop::collection::vec(row, 0..25).prop_map(|rows| side(&rows))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(10), ..Default::default() })]

    #[test]
    fn a_run_does_not_differ_from_itself(side in any_side()) {
        let diff = Diff::of(side.clone(), side.clone());
        prop_assert_eq!(diff.rows.len(), side.traced.len() + side.sampled.len());
        for row in diff.rows.iter().cloned().chain(diff.overall()) {
            prop_assert_eq!((row.before, row.change_ns(), row.percent()), (row.after, 0, Some(0.0)));
        }
        let strictest = Gate { floor_ns: Some(0), fails_new_rows: true, ..Gate::default() };
        let verdict = strictest.judge(&diff);
        prop_assert_eq!((verdict.regressions.len(), verdict.excused), (0, 0));
    }

    #[test]
    fn swapping_the_runs_mirrors_every_row(a in any_side(), b in any_side()) {
        let all = |diff: Diff| Vec::from_iter(diff.overall().chain(diff.rows.iter().cloned()));
        let (there, back) = (all(Diff::of(a.clone(), b.clone())), all(Diff::of(b, a)));
        prop_assert_eq!(there.len(), back.len());
        for (there, back) in there.iter().zip(&back) {
            prop_assert_eq!((&there.key, there.before, there.after), (&back.key, back.after, back.before));
            prop_assert_eq!(there.change_ns(), -back.change_ns());
        }
    }
}
