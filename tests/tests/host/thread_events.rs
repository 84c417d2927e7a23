//! A listener hears of each new thread, and the program cannot tell.

use std::path::{Path, PathBuf};

use roctap_tests::{Place, list, program, release, run};

fn preload() -> PathBuf {
    release().join("libroctap_preload.so")
}

fn threads(flags: &[&str]) -> PathBuf {
    program("listeners/threads.c").flags(flags).compile().unwrap()
}

#[track_caller]
fn stdout_of(threads: &Path, scenario: &str, preloads: &[&Path], listens: bool) -> String {
    let place = Place::new();
    let mut command = place.command(threads, &[scenario]);
    command.env("LD_PRELOAD", list(preloads)).env("MALLOC_CONF", "background_thread:true");
    if listens {
        let listener = program("listeners/thread_listener.c").shared().compile().unwrap();
        command.env("ROCP_TOOL_LIBRARIES", listener);
    }
    let finished = run(&mut command).success();
    assert_eq!(finished.stderr, "");
    finished.stdout
}

fn counts(announced: u32, named: u32, wrapped: u32) -> String {
    format!("announced {announced}, named {named}, wrapped {wrapped}")
}

#[test]
fn each_thread_is_announced_and_runs_as_it_would_have() {
    for (scenario, made) in [("endings", 52), ("c11", 1), ("unnoticed", 2), ("crowd", 1000)] {
        for (listens, heard) in [(false, 0), (true, made)] {
            let stdout = stdout_of(&threads(&[]), scenario, &[&preload()], listens);
            assert_eq!(stdout, counts(heard, heard, 0), "{scenario}");
        }
    }
}

#[test]
fn another_wrapper_works_before_and_after_ours() {
    let wrapper = program("listeners/thread_wrapper.c").shared().compile().unwrap();
    for (scenario, made) in [("endings", 52), ("c11", 1)] {
        let heard = |order: &[&Path]| stdout_of(&threads(&[]), scenario, order, true);
        assert_eq!(heard(&[&wrapper, &preload()]), counts(made, 0, made));
        assert_eq!(heard(&[&preload(), &wrapper]), counts(made, made, made));
    }
}

#[test]
fn jemalloc_works_before_and_after_ours() {
    let (jemalloc, preload) = (xtask::setup::jemalloc().unwrap(), preload());
    for order in [[&*jemalloc, &preload], [&preload, &jemalloc]] {
        assert_eq!(stdout_of(&threads(&[]), "endings", &order, true), counts(52, 52, 0));
    }
}

/// One that is in the program wraps ours, so the routine that is named is its own.
#[test]
fn sanitizers_work_shared_and_static() {
    for (flags, named) in [
        (&["-fsanitize=address"][..], 52),
        (&["-fsanitize=address", "-static-libasan"], 0),
        (&["-fsanitize=thread"], 52),
        (&["-fsanitize=thread", "-static-libtsan"], 0),
    ] {
        let stdout = stdout_of(&threads(flags), "endings", &[&preload()], true);
        assert_eq!(stdout, counts(52, named, 0), "{flags:?}");
    }
}

#[test]
fn only_calls_that_need_one_thread_ask_for_the_process_alone() {
    assert_eq!(
        stdout_of(&threads(&[]), "namespaces", &[&preload()], true),
        format!("files user() net mount() own-user() own-uts {}", counts(0, 0, 0))
    );
}
