//! What the functions answer with no profiler, and which events they give a listener.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use roctap_tests::{Place, list, program, release, run};

use crate::{indirect, joined, native, timemory};

fn listener(flags: &[&str]) -> PathBuf {
    program("listeners/listener.c").shared().flags(flags).compile().unwrap()
}

#[track_caller]
fn alone(program: &Path, args: &[&str]) -> String {
    let place = Place::new();
    let finished = run(&mut place.command(program, args)).success();
    assert_eq!((&*finished.stderr, place.root().read_dir().unwrap().count()), ("", 0));
    joined(&finished.stdout)
}

#[track_caller]
fn heard_by(listeners: &[&Path], program: &Path, args: &[&str]) -> String {
    let place = Place::new();
    let mut command = place.command(program, args);
    command.env("LD_PRELOAD", release().join("libroctap_preload.so"));
    let finished = run(command.env("ROCP_TOOL_LIBRARIES", list(listeners))).success();
    assert_eq!(finished.stderr, "");
    joined(&finished.stdout)
}

/// Checks what a listener and the program print together, and that the program alone prints the
/// same as it does then, with the preload or without. The listener's lines start with `a`.
#[track_caller]
fn check(program: &Path, scenario: &str, expected: &str) {
    assert_eq!(heard_by(&[&listener(&[])], program, &[scenario]), expected);
    let own: Vec<_> = expected.split(", ").filter(|line| !line.starts_with("a ")).collect();
    assert_eq!(alone(program, &[scenario]), own.join(", "));
    assert_eq!(heard_by(&[], program, &[scenario]), own.join(", "));
}

#[test]
fn the_library_and_the_preload_export_what_the_headers_declare() {
    let is_ours = |name: &&str| name.starts_with("roctap_region_") || name.starts_with("timemory_");
    let read =
        |file| fs::read_to_string(xtask::root().join("plugin-api/include/roctap").join(file));
    let headers = read("regions.h").unwrap() + &read("timemory.h").unwrap();
    let names = headers.lines().filter_map(|line| line.split_once('(')?.0.rsplit(' ').next());
    let declared: BTreeSet<_> = names.filter(is_ours).collect();
    assert_eq!(declared.len(), 14 + 16);
    let exports = |library| {
        let mut nm = Place::new().command("nm", &["-D", "--defined-only", "--format=just-symbols"]);
        run(nm.current_dir(release()).arg(library)).success().stdout
    };
    assert_eq!(exports("libroctap_regions.so").lines().collect::<BTreeSet<_>>(), declared);
    let of_preload = exports("libroctap_preload.so");
    assert_eq!(of_preload.lines().filter(is_ours).collect::<BTreeSet<_>>(), declared);
}

#[test]
fn a_name_is_the_same_however_it_is_given() {
    check(
        &native(),
        "basics",
        "a push outer, a push inner, a pop inner, a push inner, a pop inner, errno kept 1, \
         a push thrown, a pop thrown, a push caught, a pop caught, a pop outer",
    );
}

#[test]
fn null_arguments_do_nothing() {
    check(&native(), "nulls", "a push two, a pop two, any 0");
}

#[test]
fn inits_are_counted_and_take_over_from_the_first_push() {
    check(
        &native(),
        "lifetime",
        "at first 0, a push implicit, a pop implicit, after a push 1, a init, a init, one left 1, \
         a push counted, a pop counted, a finalize, a pop ignored, none left 0, a init, \
         a push again, a pop again",
    );
}

#[test]
fn every_listener_is_asked_and_one_yes_is_enough() {
    assert_eq!(
        heard_by(&[&listener(&[]), &listener(&["-DNAME=\"b\""])], &native(), &["questions"]),
        "a push b, b push b, a pop b, b pop b, a is_throttled b, b is_throttled b, throttled 1, \
         a set a 1, b set a 1, set 1"
    );
    assert_eq!(alone(&native(), &["questions"]), "throttled 0, set 0");
}

#[test]
fn registering_does_not_use_up_the_names() {
    check(&native(), "many_ids", "a push 0, a pop 0, a push 199999, a pop 199999");
}

#[test]
fn set_env_never_overwrites() {
    let expected = "a init, a environment, a environment, a environment, count 100";
    check(&timemory(), "variables", expected);
}

#[test]
fn timemorys_init_and_mpi_request_are_passed_on() {
    check(
        &timemory(),
        "instrumented",
        "a set timemory.use_mpi true, a set timemory.mpi_attached false, \
         a init wall_clock,peak_rss solver, a init, a push main unthrottled, \
         a push MPI_Finalize, a pop MPI_Finalize, a push afterwards, a pop afterwards, \
         a push afterwards, a pop afterwards, a pop main unthrottled, a finalize, a pop ignored",
    );
}

#[test]
fn a_lookup_leads_to_the_preload_from_any_scope() {
    let (listener, library) = (listener(&[]), release().join("libroctap_regions.so"));
    for args in [&[][..], &[library.to_str().unwrap()]] {
        assert_eq!(heard_by(&[&listener], &indirect(false), args), "a push found, a pop found");
        assert_eq!(alone(&indirect(false), args), if args.is_empty() { "absent" } else { "" });
    }
}

#[test]
fn a_real_timemory_keeps_its_calls_unless_a_plugin_listens() {
    let real = program("regions/indirect.c").shared().flags(["-DREAL"]).compile().unwrap();
    let linked = program("regions/indirect.c").flags(["-D_GNU_SOURCE", "-Wl,--no-as-needed"]);
    let linked = linked.flags([&real]).compile().unwrap();
    for (program, args) in [(linked, &[][..]), (indirect(false), &[real.to_str().unwrap()])] {
        assert_eq!(heard_by(&[], &program, args), "real push found, real pop found");
        assert_eq!(heard_by(&[&listener(&[])], &program, args), "a push found, a pop found");
        let indifferent = listener(&["-DNO_REGIONS"]);
        assert_eq!(heard_by(&[&indifferent], &program, args), "real push found, real pop found");
    }
}

#[test]
fn the_rust_guard_needs_no_profiler() {
    assert_eq!(alone(env!("CARGO_BIN_EXE_region-guard").as_ref(), &[]), "true");
}
