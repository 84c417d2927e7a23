//! Forks, execs, kills and what a process may do to its own surroundings.

use std::io::Write;
use std::process::Stdio;

use roctap_tests::{Place, Running, run};
use serde_json::Value;

use crate::sampled::{
    BOTH, FASTEST, KILOHERTZ, Sampled, TIMERS, assert_near, compile, has_perf_events, record,
    sample, scenario, under,
};

fn processes(sampled: &Sampled) -> &[Value] {
    sampled.report()["processes"].as_array().unwrap()
}

#[test]
fn a_forked_child_and_its_threads_are_sampled_apart_from_the_parent() {
    for settings in [[KILOHERTZ, BOTH], [TIMERS, BOTH]] {
        let sampled = scenario(&settings, "processes.c", "forking");
        sampled.assert_path("main;forking;in_parent").assert_path("main;forking;in_child");
        sampled.assert_path("in_childs_thread").assert_path("main;forking;sleep_ms");
        let complete: Vec<_> = processes(&sampled).iter().map(|it| &it["complete"]).collect();
        assert_eq!(complete, [true, true]);
        if settings[0] == KILOHERTZ && has_perf_events("the counts around a fork") {
            for name in ["before", "in_parent", "in_child"] {
                assert_near(name, sampled.count(name), sampled.said(name) / 1e6, 40.0);
            }
        }
    }
}

#[test]
fn a_program_may_exec_over_and_over() {
    for settings in [[FASTEST, BOTH], [FASTEST, TIMERS]] {
        let sampled = sample(&settings, &compile("processes.c"), &["replacing_itself", "60"]);
        sampled.assert_path("main;replacing_itself;after");
    }
}

#[test]
fn sampling_goes_on_after_an_exec_that_failed() {
    scenario(&[FASTEST], "processes.c", "failing_to_exec")
        .assert_path("main;failing_to_exec;after");
}

#[test]
fn system_and_posix_spawn_work_and_their_children_are_sampled() {
    let sampled = scenario(&[FASTEST, BOTH], "processes.c", "spawning");
    sampled.assert_path("main;spawned;in_child").assert_path("main;spawning;after");
}

#[test]
fn a_program_may_enter_a_new_user_namespace() {
    let alone = run(&mut Place::new().command(compile("processes.c"), &["unsharing"])).success();
    if !alone.stdout.contains("error 0\n") {
        xtask::process::progress("SKIPPED a new user namespace: this machine forbids them");
        return;
    }
    let sampled = scenario(&[BOTH], "processes.c", "unsharing");
    assert_eq!(sampled.said("error"), 0.0);
    sampled.assert_path("main;unsharing;after").assert_path("main;unsharing;sleep_ms");
}

#[test]
fn a_program_may_close_all_descriptors_and_use_their_numbers() {
    let sampled = scenario(&[BOTH], "processes.c", "closing_descriptors");
    sampled.assert_path("main;closing_descriptors;after").assert_path("in_childs_thread");
    sampled.assert_path("main;closing_descriptors;sleep_ms");
}

#[test]
fn the_sampler_keeps_no_copy_of_a_descriptor_that_the_program_closes() {
    let place = Place::new();
    let environment = run(&mut place.roctap(&["env", "--profile=sampling", "-o", "run"])).success();
    // `record` would hold the pipe open itself.
    let script = environment.stdout + "\nexec \"$0\" closing_its_input";
    let mut command = place.command("sh", &["-c", &script]);
    let mut running = Running::start(command.arg(compile("processes.c")).stdin(Stdio::piped()));
    let mut pipe = running.child().stdin.take().unwrap();
    pipe.write_all(b"x").unwrap();
    running.wait_for_stdout("closed");
    // Another test's child may have the other end for a moment, between its fork and its exec.
    let is_broken = (0..1000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        pipe.write_all(b"x").is_err()
    });
    assert!(is_broken);
}

#[test]
fn sigkill_keeps_the_samples() {
    let place = Place::new();
    let finished =
        run(&mut record(&place, &[KILOHERTZ, BOTH], &compile("processes.c"), &["killed"]));
    assert!(!finished.status.success());
    let sampled = Sampled::read(place, finished);
    assert_eq!(processes(&sampled)[0]["complete"], false);
    sampled.assert_path("main;killed;before").assert_path("main;killed;sleep_ms");
    if has_perf_events("the count before a kill") {
        assert_near("the count", sampled.count("before"), sampled.said("before") / 1e6, 45.0);
    }
}

#[test]
fn on_a_full_disk_the_program_goes_on_and_losses_are_counted() {
    if Place::new().on_small_disk("8m", "true").is_none() {
        return;
    }
    let sampled = Sampled::of(|place| {
        let command = record(place, &[FASTEST], &compile("processes.c"), &["filling_the_disk"]);
        under(place.on_small_disk("8m", "\"$@\" && cp -r run ..").unwrap(), &command)
    });
    sampled.assert_path("main;filling_the_disk;before");
    assert!(processes(&sampled)[0]["lost_events"].as_u64().unwrap() > 0);
    // The child had no room for a header.
    assert_eq!(processes(&sampled).len(), 1);
}
