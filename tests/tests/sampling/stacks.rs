//! Stacks are whole and right wherever the program is.

use std::fs;

use crate::sampled::{FASTEST, Sampled, build, compile, sample, scenario};

/// A high rate also finds prologues, epilogues and stubs.
fn check(name: &str) -> Sampled {
    let sampled = scenario(&[FASTEST], "stacks.c", name);
    assert_nearly_all_reach_main(&sampled);
    sampled
}

/// The others are of the start and the exit, which last a few milliseconds.
#[track_caller]
fn assert_nearly_all_reach_main(sampled: &Sampled) {
    assert!(sampled.count("_start > main") >= 0.9 * sampled.total());
    assert!(sampled.count("[truncated]") <= 0.005 * sampled.total());
}

#[test]
fn through_libc() {
    check("through_libc").assert_path("main;through_libc > compare");
}

#[test]
fn through_the_vdso() {
    let sampled = check("through_the_vdso");
    let call = "main;through_the_vdso;reading_the_clock";
    sampled.assert_path(call).assert_under("reading_the_clock;*;*", call);
}

#[test]
fn through_nested_signal_handlers_on_either_stack() {
    for name in ["in_handlers", "on_an_alternate_stack"] {
        let outer = format!("main;{name} > raising > outer_handler");
        check(name)
            .assert_under("outer_handler;burn", &outer)
            .assert_path(&format!("{outer};raising > inner_handler"));
    }
}

#[test]
fn from_a_signal_at_the_first_instruction_of_a_function() {
    check("at_a_first_instruction").assert_path("at_a_first_instruction;trapping > trap_handler");
}

#[test]
fn through_lazy_binding() {
    let program = build("stacks.c").flags(["-Wl,-z,lazy"]).compile().unwrap();
    let arguments = ["LD_BIND_NOT=1", program.to_str().unwrap(), "binding_lazily"];
    let sampled = sample(&[FASTEST], "env".as_ref(), &arguments);
    assert_nearly_all_reach_main(&sampled);
    // Binding takes most of the time, and the dynamic linker may have no symbols.
    let bound = sampled.count("binding_lazily;rand*");
    assert!(sampled.count("main;binding_lazily;*") - bound > 0.5 * sampled.total());
}

#[test]
fn through_unusual_frames() {
    check("with_a_realigned_stack").assert_path("main;with_a_realigned_stack;realigned");
    check("with_a_huge_frame").assert_path("main;with_a_huge_frame;huge;burn");
    check("with_a_wild_frame_pointer").assert_path("main;with_a_wild_frame_pointer");
}

#[test]
fn through_libraries_that_take_each_others_place() {
    let [first, second] = [("in_first", 328), ("in_other", 904)].map(|(name, room)| {
        let flags = [format!("-DNAME={name}"), format!("-DROOM={room}")];
        build("part.c").shared().flags(flags).compile().unwrap().display().to_string()
    });
    let sampled =
        sample(&[FASTEST], &compile("stacks.c"), &["replacing_libraries", &first, &second]);
    assert!(sampled.said("same_address") > 0.0, "the test needs an address to be used again");
    sampled.assert_path("main;replacing_libraries;using_first;visit;run_part;in_first");
    sampled.assert_path("main;replacing_libraries;using_second;visit;run_part;in_other");
    for name in ["in_first", "in_other"] {
        assert!(sampled.count(name) > 0.4 * sampled.total(), "{name}");
    }
}

#[test]
fn through_generated_code_that_a_perf_map_names() {
    for name in ["with_a_frame_pointer", "as_a_trampoline"] {
        let sampled = scenario(&[FASTEST], "stacks.c", name);
        fs::remove_file(format!("/tmp/perf-{}.map", sampled.said("pid"))).unwrap();
        let path = format!("main;{name};run_generated;generated code");
        sampled.assert_path(&format!("{path};called_back"));
        // Its first instructions and its last have no frame to go by.
        assert!(sampled.count(&path) >= 0.9 * sampled.total());
    }
}

#[test]
fn a_stack_that_cannot_be_read_is_marked_and_harms_nothing() {
    let sampled = scenario(&[FASTEST], "stacks.c", "with_no_stack");
    assert!(sampled.count("[truncated];lost") >= 0.8 * sampled.total());
}

#[test]
fn on_a_stack_of_the_programs_own_making() {
    let sampled = scenario(&[FASTEST], "stacks.c", "switching_contexts");
    sampled.assert_path("main;switching_contexts;between_fibers");
    assert!(sampled.count("in_fiber;burn") >= 0.3 * sampled.total());
    assert_eq!(sampled.count("main > in_fiber"), 0.0);
}

#[test]
fn at_every_instruction_of_a_jump() {
    for fortification in ["-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2"] {
        // Binding a call would take thousands of steps.
        let program = build("stacks.c").flags([fortification, "-Wl,-z,now"]).compile().unwrap();
        sample(&[FASTEST], &program, &["stepping_through_jumps"])
            .assert_path("main;stepping_through_jumps;jump_and_land > after_a_step");
    }
}

#[test]
fn inlined_calls_are_frames_with_either_compiler() {
    check("with_an_inlined_call").assert_path("main;with_an_inlined_call;inlined;burn");
    let program = build("stacks.c").clang().compile().unwrap();
    sample(&[], &program, &["with_an_inlined_call"])
        .assert_path("main;with_an_inlined_call;inlined;burn");
}
