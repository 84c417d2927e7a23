//! The safe layer under a host, as `tests/probe` sees it.

use std::fs;
use std::process::Command;

use roctap_tests::{Place, list, program, release, run};

use crate::{library, record_leaky, said};

const ENDING: [&str; 2] = ["the-probe: finished after 1", "the-probe: dropped"];
const MISSPELT: &str = "roctap: plugin the-probe cannot start: `hipMaloc` is not a HIP, HSA, ROCTx \
                        or RCCL function; check its spelling";

fn user(place: &Place, mode: &str, scenario: &str) -> Command {
    let user = program("plugin_user.c").host().unwrap().compile().unwrap();
    let mut command = place.command(user, &[scenario]);
    command.env("ROCP_TOOL_LIBRARIES", library("probe")).env("PROBE", mode);
    // Rust's own report of a panic would be many lines.
    command.env("RUST_BACKTRACE", "1");
    command
}

/// The lines of stderr, from a run whose stdout and exit status are as they would be unwatched.
#[track_caller]
fn unharmed(command: &mut Command) -> Vec<String> {
    let finished = run(command);
    assert_eq!((finished.status.code(), &*finished.stdout), (Some(7), "done\n"), "{finished:?}");
    finished.stderr.lines().map(without_line_numbers).collect()
}

#[track_caller]
fn probe(mode: &str, scenario: &str) -> Vec<String> {
    unharmed(&mut user(&Place::new(), mode, scenario))
}

fn without_line_numbers(line: &str) -> String {
    let Some((start, rest)) = line.split_once("/lib.rs:") else { return line.into() };
    format!("{start}/lib.rs: {}", rest.split_once(": ").unwrap().1)
}

fn panicked(text: &str) -> String {
    format!(
        "roctap: plugin the-probe is disabled, as it panicked at tests/probe/src/lib.rs: {text}"
    )
}

#[test]
fn arguments_results_and_bad_pointers_reach_the_hooks() {
    let place = Place::new();
    let mut command = user(&place, "", "pointers");
    assert_eq!(
        unharmed(command.env("LD_PRELOAD", release().join("libroctap_preload.so"))),
        [
            "1: hipMalloc(1) gave Some(0) and Some(0x1000)",
            "2: hipMalloc(2) gave Some(1) and None",
            "3: hipMalloc(3) gave Some(1) and None",
            "4: marker_core Some(\"outer\") gave None, Some(0)",
            "5: marker_core None gave None, Some(1)",
            "finished after 5",
            "dropped",
        ]
        .map(|line| format!("the-probe: {line}"))
    );
}

#[test]
fn kernels_and_copies_come_from_the_real_runtime() {
    let place = Place::new();
    let finished = run(record_leaky(&place, &library("probe"), &[]).env("PROBE", "gpu")).success();
    assert_eq!(
        said(&finished),
        [
            "1: hipMalloc(1000) gave Some(0) and None",
            "2: hipMalloc(2000) gave Some(0) and None",
            "3: hipMalloc(1048576) gave Some(0) and None",
            "4: hipMalloc(3000) gave Some(1) and None",
            "HostToDevice of 1048576",
            "_Z11timed_shortj [128, 1, 1] [64, 1, 1] took 2ms",
            "_Z11timed_shortj [128, 1, 1] [64, 1, 1] took 10ms",
            "_Z10timed_longj [96, 2, 1] [32, 1, 1] took 25ms",
            "finished after 7",
            "dropped",
        ]
        .map(|line| format!("the-probe: {line}"))
    );
}

#[test]
fn a_panic_anywhere_gives_one_line_and_ends_the_plugin() {
    for place in ["new", "enter", "exit"] {
        assert_eq!(probe(place, "twice"), [panicked(&format!("asked to\\nin {place}"))]);
    }
    assert_eq!(probe("finish", "twice")[2..], [panicked("asked to\\nin finish")]);
    assert_eq!(
        probe("drop", "twice")[2..],
        ["the-probe: finished after 2".into(), panicked("asked to\\nin drop")]
    );
    assert_eq!(probe("thread", "twice"), [panicked("on its own thread")]);
    assert_eq!(probe("together", "threads"), [panicked("on four threads")]);
    assert_eq!(probe("enter", "fork_after_a_call"), [panicked("asked to\\nin enter")]);
    assert_eq!(
        probe("bomb", "twice"),
        ["roctap: plugin the-probe is disabled, as it panicked: no message"]
    );
}

#[test]
fn a_panic_over_gpu_work_leaves_the_recording_whole() {
    for (hook, lines_before) in [("copy", 4), ("kernel", 5)] {
        let place = Place::new();
        let finished =
            run(record_leaky(&place, &library("probe"), &[]).env("PROBE", hook)).success();
        let lines = said(&finished).into_iter().skip(lines_before).map(without_line_numbers);
        assert_eq!(Vec::from_iter(lines), [panicked(&format!("asked to\\nin {hook}"))]);
        let report = place.report();
        let kernels = roctap_tests::counts(&report, "kernels").into_iter().map(|row| row.1);
        assert_eq!(Vec::from_iter(kernels), [1, 2]);
    }
}

#[test]
fn a_panic_leaves_other_plugins_running() {
    let (place, tools) = (Place::new(), list(&[&library("probe"), &library("call_counter")]));
    for variable in ["ROCP_TOOL_LIBRARIES", "LD_PRELOAD"] {
        assert_eq!(
            unharmed(user(&place, "enter", "twice").env(variable, &tools)),
            [panicked("asked to\\nin enter"), "call-counter:        2 hipMalloc".into()]
        );
    }
}

#[test]
fn an_error_from_new_is_said_once() {
    assert_eq!(probe("error", "twice"), [MISSPELT]);
}

#[test]
fn the_program_survives_cancellation_and_a_closed_stderr() {
    assert_eq!(probe("quiet", "cancel"), ENDING);
    assert_eq!([probe("", "closed_pipe"), probe("enter", "closed_pipe")], [[""; 0]; 2]);
}

#[track_caller]
fn preloaded(mode: &str, scenario: &str) -> Vec<String> {
    let preload = release().join("libroctap_preload.so");
    unharmed(user(&Place::new(), mode, scenario).env("LD_PRELOAD", preload))
}

#[test]
fn a_plugins_commands_run_without_it_and_the_programs_with_it() {
    let (commands, children) = (["the-probe: SigBlk:\t0000000000000000"; 2], [MISSPELT; 2]);
    for starter in ["command from", "command from a thread of"] {
        let lines = |place, scenario| preloaded(&format!("{starter} {place}"), scenario);
        assert_eq!(lines("new", "run_a_child"), [commands, children, ENDING].concat());
        assert_eq!(lines("finish", "run_a_child"), [children, commands, ENDING].concat());
        assert_eq!(lines("finish", "lose_slack"), [children, commands, ENDING].concat());
        let [finished, dropped] = ENDING;
        let expected = [&children[..], &[finished], &commands, &[dropped]].concat();
        assert_eq!(lines("drop", "run_a_child"), expected);
        let expected = [commands, commands, ENDING, ENDING].concat();
        assert_eq!(lines("new", "fork_after_a_call"), expected);
    }
}

#[test]
fn a_plugins_threads_and_pipes_leave_signals_to_the_program() {
    assert_eq!(preloaded("sleeping thread", "wait_for_a_signal"), ENDING);
    for place in ["new", "finish"] {
        let lines = probe(&format!("signals in {place}"), "cancel");
        assert_eq!(lines, ["the-probe: SigBlk:\tfffffffe3ffbfa27", ENDING[0], ENDING[1]]);
        assert_eq!(probe(&format!("broken pipe in {place}"), "cancel"), ENDING);
    }
}

#[test]
fn a_dropped_thread_local_names_its_cure_and_the_cure_works() {
    let lines = probe("with in enter", "call_at_exit");
    let cure = "; reach a `thread_local!` with `try_with`, as hooks also run after it is dropped";
    assert!(lines.len() == 1 && lines[0].ends_with(cure), "{lines:#?}");
    let lines = probe("try_with in enter", "call_at_exit");
    assert_eq!(lines, ["the-probe: finished after 3", ENDING[1]]);
}

#[test]
fn a_call_allocates_nothing() {
    assert_eq!(probe("quiet", "many"), ["the-probe: finished after 1001", ENDING[1]]);
}

#[test]
fn a_forked_child_starts_afresh_though_its_parent_holds_a_lock() {
    let child = ["the-probe: finished after 3", ENDING[1]];
    assert_eq!(probe("quiet", "fork_during_a_hook"), [child, ENDING].concat());
}

#[test]
fn a_hook_that_never_returns_keeps_finish_from_running() {
    let lines = probe("quiet", "exit_during_a_hook");
    let own = lines.iter().filter(|line| !line.contains("is finalized while"));
    assert_eq!(
        Vec::from_iter(own),
        ["roctap: plugin the-probe cannot finish, as one of its hooks has not returned"]
    );
}

const DEFAULTS: &str = "the-probe: (false, 1, 1.5, 1s, Size(1), \"none\", [], None)";

#[test]
fn settings_of_every_type_come_from_the_profile_and_the_variables() {
    assert_eq!(probe("settings", "cancel")[0], DEFAULTS);
    let place = Place::new();
    let profile = "[the_probe]\nswitch = true\ninteger = 3\nnumber = 0.25\nduration = \"500ms\"\n\
                   size = \"2 KiB\"\ntext = \"é\"\nlist = [\"a\", \"b c\"]\npath = \"/out/{exe}.txt\"\n";
    fs::write(place.path("profile.toml"), profile).unwrap();
    let mut command = user(&place, "settings", "cancel");
    command.env("ROCTAP_CONFIG", "profile.toml").env("ROCTAP_THE_PROBE_INTEGER", "-4");
    assert_eq!(
        unharmed(&mut command)[0],
        "the-probe: (true, -4, 0.25, 500ms, Size(2048), \"é\", [\"a\", \"b c\"], \
         Some(\"/out/plugin_user.txt\"))"
    );
}

#[test]
fn mistaken_settings_are_reported_and_give_the_defaults() {
    let place = Place::new();
    fs::write(
        place.path("profile.toml"),
        "plugins = []\n[the_probe]\nsize = \"big\"\nswich = true\n",
    )
    .unwrap();
    let lines = unharmed(user(&place, "settings", "cancel").env("ROCTAP_CONFIG", "profile.toml"));
    assert!(lines[0].contains("profile.toml:3") && lines[0].contains("big"), "{lines:#?}");
    assert_eq!(lines[1], DEFAULTS);
    assert!(lines[2].contains("profile.toml:4") && lines[2].contains("switch"), "{lines:#?}");
    assert_eq!(lines[4..], ENDING);
}

#[test]
fn the_plugin_talks_to_the_host_that_loaded_it() {
    let (place, source) = (Place::new(), program("other_host.c"));
    let host = source.clone().shared().flags(["-DLIBRARY"]).compile().unwrap();
    let run_in = |mode| {
        let mut command = place.command(source.compile().unwrap(), &[]);
        command.arg(&host).arg(library("probe")).env("PROBE", mode);
        // roctap's host is first in the global scope, and would have given this setting.
        command.env("LD_PRELOAD", release().join("librocprofiler-sdk.so.1"));
        run(command.env("ROCTAP_THE_PROBE_INTEGER", "9")).success()
    };
    let started = "the-probe\nsubscribe to 1 of HIP\nsubscribe to 0 of another\nstart 5\n";
    let finished = run_in("settings");
    assert_eq!(finished.stdout, started);
    assert_eq!(
        Vec::from_iter(finished.stderr.lines()),
        [
            DEFAULTS,
            "the-probe: 1: hipMalloc(5) gave Some(2) and None",
            "the-probe: 2: hipMalloc(5) gave Some(2) and None",
            "the-probe: finished after 2",
            ENDING[1],
        ]
    );
    assert_eq!(run_in("enter").stdout, format!("{started}stop 5\n"));
}
