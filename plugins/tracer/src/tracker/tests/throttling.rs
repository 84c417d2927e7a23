//! When calls are timed, and how near the estimates come.

use super::*;
use crate::throttle::STRIDE;

/// The most slow calls that can pass before one is timed.
const BOUND: u64 = 2 * STRIDE as u64 - 1;

/// Below 4,096, in no simple order.
fn scatter(call: u64) -> u64 {
    call.wrapping_mul(call).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52
}

fn only_row(mut program: Program) -> Totals {
    let functions = program.functions();
    assert_eq!(functions.len(), 1);
    functions.into_values().next().unwrap()
}

fn after(plan: Plan, durations_ns: impl IntoIterator<Item = u64>) -> Totals {
    let mut program = Program::new(plan);
    durations_ns.into_iter().for_each(|ns| program.call(1, ns));
    only_row(program)
}

#[test]
fn a_function_is_throttled_only_by_a_whole_window_under_the_threshold() {
    let outcome = |durations_ns: &[(usize, u64)]| {
        let all = durations_ns.iter().flat_map(|&(count, ns)| vec![ns; count]);
        let row = after(throttling(100, 1000), all);
        (row.throttled, row.calls, row.timed_calls)
    };
    assert_eq!(outcome(&[(99, 10)]), (false, 99, 99));
    assert_eq!(outcome(&[(150, 999)]), (true, 150, 100));
    assert_eq!(outcome(&[(950, 1000)]), (false, 950, 950));
    assert_eq!(outcome(&[(99, 10), (1, 100_000), (150, 10)]), (true, 250, 200));
}

#[test]
fn a_function_that_becomes_slow_is_timed_again_within_the_bound() {
    for (slow_ns, expected_most) in [(1000, BOUND), (1_000_000, STRIDE.into())] {
        let missed = (0..400).map(|fast| {
            let row =
                after(throttling(100, 1000), [vec![0; 100 + fast], vec![slow_ns; 60]].concat());
            // Even those that were missed have most of their time.
            assert!(
                slow_ns == 1000 || row.total_ns.abs_diff(60 * slow_ns) <= 6 * slow_ns,
                "{row:?}"
            );
            60 - row.ended.total_ns / slow_ns
        });
        assert_eq!(missed.max(), Some(expected_most));
    }
}

#[test]
fn a_function_whose_rare_calls_make_its_mean_slow_is_timed_again() {
    let pattern =
        |call: u64| if call >= 20_000 && scatter(call).is_multiple_of(20) { 1_000_000 } else { 50 };
    let row = after(throttling(10_000, 10_000), (0..60_000).map(pattern));
    let true_ns: u64 = (0..60_000).map(pattern).sum();
    assert!(row.turned_slow && row.total_ns.abs_diff(true_ns) < true_ns / 10, "{true_ns}, {row:?}");
}

#[test]
fn a_region_that_outlives_its_caller_is_estimated_where_it_spent_its_time() {
    let (mut program, name) = (Program::new(throttling(100, 10_000)), interned("scope"));
    program.enter(1);
    for _ in 0..20_000 {
        program.enter(2);
        program.apply(Event::PushRegion { name, may_throttle: true });
        program.now_ns += 10;
        program.exit();
        program.call(3, 2000);
        program.now_ns += 100;
        program.enter(4);
        program.apply(Event::PopRegion(name));
        program.now_ns += 30;
        program.exit();
    }
    let functions = program.functions();
    let each =
        |name: &str| [functions[name].total_ns, functions[name].self_ns].map(|ns| ns / 20_000);
    let found = ["0x1000", "0x2000", "scope", "0x3000", "0x4000"].map(each);
    assert_eq!(found, [[2140, 0], [10, 0], [2110, 110], [2000, 2000], [30, 30]]);
}

#[test]
fn a_slow_phase_ends_the_throttling_and_one_slow_call_does_not() {
    let (mut program, name) = (Program::new(throttling(100, 1000)), interned("phases"));
    let mut is_throttled_after = |calls, ns: &dyn Fn(u64) -> u64| {
        for call in 0..calls {
            program.apply(Event::PushRegion { name, may_throttle: true });
            program.now_ns += ns(call);
            program.apply(Event::PopRegion(name));
        }
        program.tracker.is_throttled(name)
    };
    assert!(is_throttled_after(100, &|_| 10));
    for _ in 0..200 {
        assert!(is_throttled_after(997, &|call| if call == 0 { 200_000 } else { 10 }));
    }
    assert!(!is_throttled_after(BOUND + 64, &|_| 1000));
    assert!(is_throttled_after(200, &|_| 10));
    assert!(!is_throttled_after(3000, &|call| call % 2 * 3000));
}

#[test]
fn the_estimate_of_a_steady_function_is_within_a_tenth() {
    let scattered = |call: u64| 100 + scatter(call);
    let patterns: [&dyn Fn(u64) -> u64; 5] = [
        &|_| 700,
        &scattered,
        &|call| 200 + call % 2 * 3000,
        &|call| 200 + call % 128 * 20,
        // A thread that loses its processor now and then, as does the true total.
        &|call| if call % 50_021 == 50_020 { 1_000_000 } else { 2000 },
    ];
    for (index, pattern) in patterns.into_iter().enumerate() {
        let row = after(throttling(10_000, 10_000), (0..200_000).map(pattern));
        let true_ns: u64 = (0..200_000).map(pattern).sum();
        assert!(row.calls == 200_000 && row.timed_calls < 12_000, "{index}: {row:?}");
        assert!(row.total_ns.abs_diff(true_ns) < true_ns / 10, "{index}: {true_ns}, {row:?}");
    }
}

#[test]
fn a_slow_caller_of_a_throttled_function_is_timed_on_its_own_path() {
    let mut program = Program::new(throttling(100, 1000));
    (0..100).for_each(|_| program.call(1, 10));
    program.enter(2);
    (0..20).for_each(|_| program.call(1, 50_000));
    program.exit();
    let row = &program.functions()[&name_of(1)];
    assert_eq!((row.timed_calls, row.total_ns, row.estimated_ns), (120, 1_001_000, 0));
}

#[test]
fn past_the_limit_on_open_regions_pushes_are_still_counted_and_paired() {
    let (mut program, name) = (Program::new(throttling(0, 0)), interned("leak"));
    let pushes = MAX_OPEN_REGIONS as usize + 10;
    (0..pushes).for_each(|_| program.apply(Event::PushRegion { name, may_throttle: true }));
    (0..11).for_each(|_| program.apply(Event::PopRegion(name)));
    assert_eq!(program.tracker.open_regions, MAX_OPEN_REGIONS - 1);
    assert_eq!(only_row(program).calls, pushes as u64);
}
