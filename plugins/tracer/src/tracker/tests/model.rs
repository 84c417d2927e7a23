//! Random programs, against a plain list of what is open.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use roctap_analysis::{Frame, FrameEnd, Visitor};

use super::*;

#[derive(Clone, Copy, Debug)]
enum Step {
    Enter(usize),
    /// Far enough to be folded.
    Descend(usize),
    Exit,
    Push(usize),
    Pop(usize),
    PushRange(usize),
    PopRange,
    /// Out of so many functions, by `longjmp`.
    Jump(usize),
    /// The same by an exception that runs no hook, and then a call.
    Throw(usize, usize),
}

fn steps() -> impl Strategy<Value = Vec<(Step, u64)>> {
    let function = || 1..5usize;
    let step = prop_oneof![
        300 => function().prop_map(Step::Enter),
        1 => function().prop_map(Step::Descend),
        330 => Just(Step::Exit),
        40 => (0..3usize).prop_map(Step::Push),
        60 => (0..3usize).prop_map(Step::Pop),
        20 => (0..2usize).prop_map(Step::PushRange),
        30 => Just(Step::PopRange),
        10 => (1..4usize).prop_map(Step::Jump),
        10 => (1..4usize, function()).prop_map(|(count, next)| Step::Throw(count, next)),
    ];
    let pause_ns = prop_oneof![50 => 0..200u64, 3 => 5000..9000u64, 1 => 1u64 << 24..1 << 33];
    prop::collection::vec((step, pause_ns), 0..1500)
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Expected {
    calls: u64,
    total_ns: u64,
    self_ns: u64,
    max_ns: u64,
}

/// What is open, with its start, and what each name must come to.
#[derive(Default)]
struct Model {
    open: Vec<(String, u64)>,
    rows: BTreeMap<String, Expected>,
    now_ns: u64,
}

impl Model {
    fn begin(&mut self, name: String) {
        self.rows.entry(name.clone()).or_default().calls += 1;
        self.open.push((name, self.now_ns));
    }

    fn end_latest(&mut self, prefix: &str) {
        if let Some(index) = self.open.iter().rposition(|(name, _)| name.starts_with(prefix)) {
            let (name, start_ns) = self.open.remove(index);
            let row = self.rows.get_mut(&name).unwrap();
            row.max_ns = row.max_ns.max(self.now_ns - start_ns);
        }
    }

    fn pass(&mut self, ns: u64) {
        self.now_ns += ns;
        for (name, row) in &mut self.rows {
            row.total_ns += ns * u64::from(self.open.iter().any(|(open, _)| open == name));
            row.self_ns += ns * u64::from(self.open.last().is_some_and(|(top, _)| top == name));
        }
    }
}

fn run(plan: Plan, steps: &[(Step, u64)]) -> (Program, BTreeMap<String, Expected>) {
    let (mut program, mut model) = (Program::new(plan), Model::default());
    let enter = |program: &mut Program, model: &mut Model, function| {
        program.enter(function);
        model.begin(name_of(function));
    };
    for &(step, pause_ns) in steps {
        match step {
            Step::Enter(function) => enter(&mut program, &mut model, function),
            Step::Descend(function) => {
                let depth = placing::MAX_EXACT_DEPTH as usize - 2;
                (0..depth).for_each(|at| enter(&mut program, &mut model, function + at % 2));
            }
            Step::Exit if program.stack.is_empty() => {}
            Step::Exit => {
                program.exit();
                model.end_latest("0x");
            }
            Step::Push(region) => {
                let name = format!("region {region}");
                program.apply(Event::PushRegion { name: interned(&name), may_throttle: true });
                model.begin(name);
            }
            Step::Pop(region) => {
                let name = format!("region {region}");
                program.apply(Event::PopRegion(interned(&name)));
                model.end_latest(&name);
            }
            Step::PushRange(range) => {
                let name = format!("range {range}");
                program.apply(Event::PushRange(interned(&name)));
                model.begin(name);
            }
            Step::PopRange => {
                program.apply(Event::PopRange);
                model.end_latest("range");
            }
            Step::Jump(count) | Step::Throw(count, _) => {
                let kept = program.stack.len().saturating_sub(count);
                program.stack.drain(kept..).for_each(|_| model.end_latest("0x"));
                let target = program.stack.last().map_or(STACK_TOP, |hook| hook.stack) + 8;
                match step {
                    Step::Throw(_, next) => enter(&mut program, &mut model, next),
                    _ => program.apply(Event::Jump(target)),
                }
            }
        }
        program.now_ns += pause_ns;
        model.pass(pause_ns);
    }
    while !model.open.is_empty() {
        model.end_latest("");
    }
    (program, model.rows)
}

/// What a timeline says of each name, and how short its shortest whole frame is.
#[derive(Default)]
struct Timeline {
    model: Model,
    shortest_ns: Option<u64>,
}

impl Timeline {
    fn of(program: &mut Program) -> Self {
        let mut timeline = Self::default();
        program.recording().images().for_each(|it| it.unwrap().visit(&mut timeline).unwrap());
        assert_eq!(timeline.model.open, []);
        timeline
    }
}

impl Visitor for Timeline {
    fn frame_entered(&mut self, frame: &Frame) {
        self.model.pass(frame.start_ns.checked_sub(self.model.now_ns).unwrap());
        self.model.begin(frame.callee.name.clone());
        self.model.rows.get_mut(&frame.callee.name).unwrap().calls -= u64::from(frame.is_continued);
    }

    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {
        let (FrameEnd::Ended(end_ns) | FrameEnd::Suspended(end_ns)) = end else {
            panic!("{frame:?} has no end: {end:?}");
        };
        if !frame.is_continued {
            let ns = end_ns - frame.start_ns;
            self.shortest_ns = Some(self.shortest_ns.map_or(ns, |least| least.min(ns)));
        }
        self.model.pass(end_ns.checked_sub(self.model.now_ns).unwrap());
        assert_eq!(self.model.open.pop().unwrap().0, frame.callee.name);
    }
}

fn project<T, U>(rows: &BTreeMap<String, T>, field: impl Fn(&T) -> U) -> Vec<(&str, U)> {
    rows.iter().map(|(name, row)| (&**name, field(row))).collect()
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn unthrottled_every_figure_is_exact_in_the_tree_and_the_timeline(steps in steps()) {
        let (mut program, expected) = run(throttling(0, 0), &steps);
        let functions = program.functions();
        prop_assert_eq!(
            project(&functions, |row| (row.calls, row.timed_calls, row.total_ns, row.ended.max_ns)),
            project(&expected, |row| (row.calls, row.calls, row.total_ns, row.max_ns))
        );
        // The self time of folded paths is shared out among them, and each share is rounded.
        for (row, expected) in functions.values().zip(expected.values()) {
            prop_assert!(row.self_ns.abs_diff(expected.self_ns) < 30, "{:?} {:?}", row, expected);
        }
        let figures = |row: &Expected| (row.calls, row.total_ns, row.self_ns);
        let timeline = Timeline::of(&mut program);
        prop_assert_eq!(project(&timeline.model.rows, figures), project(&expected, figures));
    }

    #[test]
    fn throttling_keeps_counts_exact_and_the_timeline_balanced(steps in steps(), count in 1..20u64) {
        let (mut program, expected) = run(throttling(count, 4000), &steps);
        let functions = program.functions();
        prop_assert_eq!(
            project(&functions, |row| (row.calls, row.open_calls)),
            project(&expected, |row| (row.calls, 0))
        );
        for (name, row) in Timeline::of(&mut program).model.rows {
            prop_assert!(row.calls <= functions[&name].timed_calls);
        }
    }

    #[test]
    fn a_least_duration_thins_only_the_timeline(steps in steps()) {
        const LEAST_NS: u64 = 4000;
        let mut plan = throttling(0, 0);
        plan.min_duration_ns = LEAST_NS;
        let (mut program, expected) = run(plan, &steps);
        let functions = program.functions();
        prop_assert_eq!(
            project(&functions, |row| (row.calls, row.total_ns)),
            project(&expected, |row| (row.calls, row.total_ns))
        );
        prop_assert!(Timeline::of(&mut program).shortest_ns.is_none_or(|ns| ns >= LEAST_NS));
    }
}

#[test]
fn a_long_call_is_drawn_with_the_calls_around_it_and_without_the_short_ones() {
    let mut plan = throttling(0, 0);
    plan.min_duration_ns = 100;
    let steps = [(Step::Enter(1), 1), (Step::Enter(2), 99), (Step::Exit, 1), (Step::Enter(3), 100)];
    let rows = Timeline::of(&mut run(plan, &steps).0).model.rows;
    assert_eq!(project(&rows, |row| row.total_ns), [("0x1000", 201), ("0x3000", 100)]);
}
