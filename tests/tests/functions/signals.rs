//! Hooks that run where little is safe: in signal handlers, in malloc and on odd stacks.

use roctap_tests::counts;

use crate::traced::{GCC, MS, THROTTLE_ALL, TOOLCHAINS, check_everywhere, trace};
use crate::tree::Node;

const STACKS: [&str; 3] = ["same", "above", "below"];
const NEVER_THROTTLE: &str = "tracer.throttle_count=0";

#[test]
fn a_handler_is_under_what_it_interrupted_on_any_stack() {
    let expected = "
        raising
          interrupted x3
            handler x3
              in_handler x3
            leaf x3
          afterwards";
    STACKS.iter().for_each(|stack| check_everywhere("signals.c", &["raising", stack], expected));
}

#[test]
fn siglongjmp_ends_the_handler_and_what_it_interrupted() {
    let expected = "
        escaping
          interrupted x3
            handler x3
              in_handler x3
          afterwards";
    STACKS.iter().for_each(|stack| check_everywhere("signals.c", &["escaping", stack], expected));
}

#[test]
fn signals_that_land_inside_the_hooks_are_counted_exactly() {
    let measuring = [NEVER_THROTTLE, "tracer.measure=cpu_time,page_faults"];
    for stack in STACKS {
        for settings in [&[NEVER_THROTTLE][..], &THROTTLE_ALL, &measuring] {
            for scenario in ["storm", "escaping_storm"] {
                let traced = trace(settings, &GCC.compile("signals.c"), &[scenario, stack]);
                let own = traced.finished.stdout.split_whitespace().map(|n| n.parse().unwrap());
                let [handled, worked]: [u64; 2] = Vec::from_iter(own).try_into().unwrap();
                let calls = |name| traced.get(name, "calls");
                assert_eq!((calls("handler"), calls("in_handler")), (handled, handled));
                let (work, leaf) = (calls("work"), calls("leaf"));
                // An escape may leave a call that the program itself has not counted.
                let cut_short = if scenario == "storm" { 0 } else { handled };
                assert!(
                    worked <= leaf && leaf <= work && work <= worked + cut_short,
                    "{worked} {leaf} {work}"
                );
                traced.assert_trees_of(
                    |node| node["name"] != "handler",
                    &format!("storm\n  work x{work}\n    leaf x{leaf}\n  afterwards x1000"),
                );
            }
        }
    }
}

#[test]
fn a_second_signal_just_after_the_first_has_a_frame_of_its_own() {
    for stack in STACKS {
        let traced = trace(&[NEVER_THROTTLE], &GCC.compile("signals.c"), &["stepping", stack]);
        let (handled, worked) = traced.finished.stdout.trim().split_once(' ').unwrap();
        let handled: u64 = handled.parse().unwrap();
        assert!(handled > 200, "{handled}");
        assert_eq!(["handler", "in_handler"].map(|name| traced.get(name, "calls")), [handled; 2]);
        let expected = format!("stepping\n  work x{worked}\n    leaf x{worked}");
        traced.assert_trees_of(|node| node["name"] != "handler", &expected);
    }
}

#[test]
fn no_hook_allocates_while_an_instrumented_malloc_holds_its_lock() {
    for settings in [&[NEVER_THROTTLE][..], &["log=true", "tracer.measure=cpu_time,task-clock"]] {
        let traced = trace(settings, &GCC.compile("allocator.c"), &[]);
        assert_eq!(traced.get("new_under_the_lock", "calls"), 400_000);
        assert!(traced.get("free", "calls") >= 200_000);
    }
}

#[test]
fn a_thread_with_a_stack_of_16_kib_is_traced() {
    for settings in
        [&[NEVER_THROTTLE][..], &["log=true", "tracer.measure=peak_rss,task-clock,cycles"]]
    {
        trace(settings, &GCC.compile("plain.c"), &["small_stack"]).assert_trees(
            "
            cramped
              roomy
              region:region
                leaf x100000",
        );
    }
}

#[test]
fn errno_and_arguments_pass_through_the_hooks() {
    for settings in [&[NEVER_THROTTLE][..], &["log=true", "tracer.measure=cycles,context_switches"]]
    {
        let traced = trace(settings, &GCC.compile("plain.c"), &["keeps_errno"]);
        traced.assert_trees("keeps_errno\n\npasses_errno x300000");
    }
}

#[test]
fn recursion_100000_deep_is_counted_and_unwound() {
    for settings in [&[NEVER_THROTTLE][..], &[]] {
        let traced = trace(settings, &GCC.compile("plain.c"), &["deep"]);
        assert_eq!(
            counts(&traced.report, "functions"),
            [("deep", 1), ("descend", 100_000), ("leaf", 1)]
        );
        traced.assert_trees_of(|node| node["name"] != "descend", "deep\n  leaf");
        let total = traced.get("descend", "total_ns");
        assert!((10 * MS..=traced.get("deep", "total_ns")).contains(&total), "{total}");
        assert_eq!(traced.get("descend", "open_calls"), 0);
    }
}

#[test]
fn coroutines_are_counted_exactly() {
    for toolchain in TOOLCHAINS {
        let traced = trace(&[], &toolchain.compile("plain.c"), &["coroutines"]);
        assert_eq!(
            counts(&traced.report, "functions"),
            [
                ("afterwards", 1),
                ("coroutines", 1),
                ("leaf", 100),
                ("resume", 102),
                ("roomy", 100),
                ("step", 100),
                ("task_body", 2),
                ("yield", 100),
            ]
        );
        let roots = Node::roots(&traced.threads()[0]);
        let scheduler = roots.iter().find(|root| root.row["name"] == "coroutines").unwrap();
        assert!(scheduler.children.iter().any(|child| child.row["name"] == "afterwards"));
    }
}
