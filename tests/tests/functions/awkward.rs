//! Programs that would notice the tracer, or that mislead it.

use roctap_tests::{Place, run};

use crate::traced::{GCC, TOOLCHAINS, check_everywhere, record, trace};
use crate::tree::{Node, number};

const ALL_TIMED: &str = "tracer.throttle_count=0";

#[test]
fn a_long_timeline_starts_no_thread() {
    trace(&[ALL_TIMED], &GCC.compile("awkward.c"), &["staying_alone"])
        .assert_trees("staying_alone\n  leaf x500000");
}

#[test]
fn the_child_of_a_bare_fork_has_a_file_of_its_own() {
    let child = "\n\nbare_fork x0 (continued)\n  split x0 (continued)\n  leaf x50\n  in_child";
    let parent = "bare_fork\n  split x2\n  leaf x100\n  in_parent x2";
    trace(&[], &GCC.compile("awkward.c"), &["bare_fork"])
        .assert_trees(&(parent.to_owned() + &child.repeat(2)));
}

#[test]
fn a_child_forked_inside_a_hook_adds_nothing_to_its_parent() {
    let settings = [ALL_TIMED, "tracer.summary_only=true"];
    let traced = trace(&settings, &GCC.compile("awkward.c"), &["forking_in_a_handler"]);
    let parent = Node::roots(&traced.threads()[0]).remove(0);
    let leaf = parent.children[0].row;
    assert_eq!(number(leaf, "calls").to_string(), traced.finished.stdout.trim());
    assert_eq!((number(parent.row, "calls"), number(leaf, "open_calls")), (1, 0));
}

#[test]
fn a_thread_whose_first_hook_is_in_a_destructor_leaves_nothing_behind() {
    trace(&[], &GCC.compile("awkward.c"), &["only_destructors"])
        .assert_trees(&format!("only_destructors{}", "\n\nforget".repeat(210)));
}

#[test]
fn a_program_that_runs_out_of_memory_ends_in_good_order_and_its_losses_are_counted() {
    for profile in ["--profile=default", "--profile=functions", "--profile=full"] {
        let (place, program) = (Place::new(), GCC.compile("awkward.c"));
        let finished = run(&mut record(&place, &[profile], &program, &["out_of_memory"])).success();
        let process = &place.report()["processes"][0];
        assert_eq!((&*finished.stdout, &process["complete"]), ("handled\n", &true.into()));
        assert_eq!(number(process, "lost_events") > 0, profile != "--profile=default");
    }
}

#[test]
fn a_cold_inlined_function_does_not_end_its_host() {
    let expected = "cold_parts\n  host x10\n    leaf x10\n    note\n    warn";
    check_everywhere("awkward.c", &["cold_parts"], expected);
}

#[test]
fn a_frame_too_large_to_search_survives_a_jump_into_it() {
    check_everywhere("awkward.c", &["huge_frame"], "huge_frame\n  huge\n    jumper\n    leaf");
}

#[test]
fn the_tracers_calls_of_a_replaced_function_are_not_traced() {
    let program = GCC.build("awkward.c").flags(["-DOWN_CLOCK", "-rdynamic"]).compile().unwrap();
    let traced = trace(&[ALL_TIMED], &program, &["staying_alone"]);
    // The host reads the clock too, before `main` and after it.
    let is_in_scenario =
        |node: &serde_json::Value| node["depth"] != 0 || node["name"] == "staying_alone";
    traced.assert_trees_of(is_in_scenario, "staying_alone\n  leaf x500000");
}

#[test]
fn whatever_follows_a_catch_is_not_under_the_function_that_threw() {
    let expected = "
        after_catching()
          attempt()
            fails_plainly()
            fails_too()
          many(long, long, long, long, long, long, long, long)
          compare(void const*, void const*)
          region:recovering
          fails_plainly() x3";
    for toolchain in TOOLCHAINS {
        trace(&[], &toolchain.compile("objects.cpp"), &["after_catching"]).assert_trees(expected);
    }
}
