//! What a plugin hears through `roctap/program.h`, from programs built with `-finstrument-functions`.

use std::path::{Path, PathBuf};
use std::process::Command;

use roctap_tests::{Place, list, program, release, run};

const INSTRUMENTED: [&str; 3] = ["-O0", "-finstrument-functions", "-rdynamic"];

fn listener(flags: &[&str]) -> PathBuf {
    program("listeners/listener.c").shared().flags(flags).compile().unwrap()
}

/// The program, linked to `early.c` if there are flags for that.
fn instrumented(library: Option<&[&str]>) -> PathBuf {
    let library = library.map(|flags| {
        program("listeners/early.c").shared().flags(INSTRUMENTED).flags(flags).compile().unwrap()
    });
    let build = program("listeners/instrumented.c").flags(INSTRUMENTED);
    build.flags(["-Wl,--no-as-needed"]).flags(library).compile().unwrap()
}

fn preloaded(place: &Place, program: &Path, scenario: &str, listeners: &[&Path]) -> Command {
    let mut command = place.command(program, &[scenario]);
    command.env("LD_PRELOAD", release().join("libroctap_preload.so"));
    command.env("ROCP_TOOL_LIBRARIES", list(listeners));
    command
}

/// The lines of stdout, joined by commas.
#[track_caller]
fn heard(program: &Path, scenario: &str, listeners: &[&Path]) -> String {
    let finished = run(&mut preloaded(&Place::new(), program, scenario, listeners));
    let status = if scenario == "quick" { 3 } else { 0 };
    assert_eq!((finished.status.code(), &*finished.stderr), (Some(status), ""));
    finished.stdout.lines().collect::<Vec<_>>().join(", ")
}

#[test]
fn a_listener_hears_each_call_with_its_stack_and_a_word_for_the_thread() {
    assert_eq!(
        heard(&instrumented(None), "calls", &[&listener(&[])]),
        "a enter calls 0, a enter inner 1, a exit inner 1, \
         a enter in_thread 0, a exit in_thread 0, a exit calls 0"
    );
}

#[test]
fn two_listeners_nest_and_each_has_its_own_word() {
    assert_eq!(
        heard(&instrumented(None), "unloading", &[&listener(&[]), &listener(&["-DNAME=\"b\""])]),
        "a enter unloading 0, b enter unloading 0, a unload, b unload, \
         b exit unloading 0, a exit unloading 0"
    );
}

#[test]
fn the_ninth_listener_is_refused_and_a_given_setting_is_told_from_a_default() {
    let (place, many) = (Place::new(), listener(&["-DCOPIES=8"]));
    let mut command = preloaded(&place, &instrumented(None), "inner", &[&many]);
    let expected = "a ROCPROFILER_STATUS_SUCCESS\n".repeat(7)
        + "a ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES\na given 1 0 0 0\n\
           a enter inner 0\na exit inner 0\n";
    assert_eq!(run(command.env("ROCTAP_TRACER_MAX_DEPTH", "0")).success().stdout, expected);
}

#[test]
fn each_kind_of_jump_names_the_frame_that_it_lands_in() {
    let leaps: String =
        (1..5).map(|depth| format!("a enter leap {depth}, a jump to 0, ")).collect();
    assert_eq!(
        heard(&instrumented(None), "jumps", &[&listener(&[])]),
        format!("a enter jumps 0, {leaps}a exit jumps 0")
    );
    assert_eq!(heard(&instrumented(Some(&[])), "jumps", &[]), "");
}

#[test]
fn a_constructor_is_heard_and_quick_exit_gives_notice_after_every_handler() {
    assert_eq!(
        heard(&instrumented(Some(&[])), "quick", &[&listener(&[])]),
        "a enter at_load 0, a exit at_load 0, a enter quick 0, a enter handler 1, \
         a exit handler 1, early handler, a immediate exit"
    );
}

#[test]
fn plugins_do_not_start_inside_the_programs_own_malloc() {
    assert_eq!(
        heard(&instrumented(Some(&["-DOWN_MALLOC"])), "inner", &[&listener(&[])]),
        "a enter inner 0, a exit inner 0"
    );
}

#[test]
fn a_librarys_own_hooks_are_still_called() {
    let program = instrumented(Some(&["-DOWN_HOOKS"]));
    assert_eq!(heard(&program, "inner", &[]), "own enter 1, own exit 1");
    assert_eq!(
        heard(&program, "inner", &[&listener(&[])]),
        "a enter inner 0, own enter 1, a exit inner 0, own exit 1"
    );
}
