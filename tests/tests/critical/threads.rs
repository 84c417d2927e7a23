//! CPU-only programs: the path goes through the thread that another waits for.

use roctap_tests::{Place, program, run};

use crate::answer::Answer;

/// The answer for the range `wait`, with `decisive` halved, and the threads of that and the decoy.
fn record(scenario: &str, plugins: &str, flags: &[&str]) -> (Answer, [u32; 2]) {
    let (place, built) = (Place::new(), program("critical/threads.c").flags(flags).compile());
    let settings =
        [&format!("plugins=api-trace,critical-trace,{plugins}"), "sampler.frequency_hz=1000"];
    let mut command = place.record_with("critical-path", &settings, &built.unwrap(), &[scenario]);
    let stdout = run(&mut command).success().stdout;
    let threads = ["decisive ", "decoy "].map(|name| {
        stdout.lines().find_map(|line| line.strip_prefix(name)).unwrap().parse().unwrap()
    });
    let whole = Answer::of(&place, "run", &[]).assert_certain();
    assert!(whole.row("decisive").on_path_ns > 0, "{:#?}", whole.path);
    let options = ["--range", "wait", "--what-if", "decisive=0.5"];
    let answer = Answer::of(&place, "run", &options);
    // A prediction keeps the order in which locks were taken, and says so.
    let has_lock = matches!(scenario, "contended" | "signalled" | "broadcast");
    let codes = Vec::from_iter(answer.caveats.iter().map(|caveat| &*caveat.code));
    assert_eq!(codes, Vec::from_iter(has_lock.then_some("locks")));
    (answer, threads)
}

#[track_caller]
fn check(scenario: &str) {
    let (answer, [thread, _]) = record(
        scenario,
        "tracer",
        &["-finstrument-functions", "-finstrument-functions-exclude-file-list=sampled.h"],
    );
    let decisive = answer.row("decisive");
    // It uses 40 ms of CPU time, all of it while the main thread is blocked.
    assert!(decisive.total_ns >= 40_000_000 && decisive.kind == "cpu", "{decisive:?}");
    assert_eq!(decisive.on_path_ns, decisive.total_ns, "{:#?}", answer.path);
    assert!(answer.saved_ns().abs_diff(decisive.total_ns as i64 / 2) <= 2, "{answer:#?}");

    // From there the path passes straight to the main thread.
    let rest = answer.path.iter().skip_while(|step| step.name != "decisive");
    let mut threads = Vec::from_iter(rest.map(|step| step.thread.unwrap()));
    threads.dedup();
    assert!(matches!(threads[..], [first, _main] if first == thread), "{:#?}", answer.path);
    assert!(answer.path.iter().all(|step| step.name != "decoy"), "{:#?}", answer.path);
    assert!(answer.verdict.contains("CPU"), "{}", answer.verdict);
}

#[test]
fn through_the_holder_of_a_contended_mutex() {
    check("contended");
}

#[test]
fn through_the_thread_that_signals_a_condition() {
    check("signalled");
    check("broadcast");
}

#[test]
fn through_the_last_to_reach_a_barrier() {
    check("meeting");
}

#[test]
fn through_the_joined_thread_that_ends_last() {
    check("joined_last");
    check("joined_first");
}

#[test]
fn samples_name_the_stretches_of_a_program_that_is_not_instrumented() {
    let (answer, [thread, decoy]) = record("contended", "sampler", &[]);
    let steps = Vec::from_iter(answer.path.iter().filter(|step| step.name == "decisive"));
    assert!(steps.iter().all(|step| step.thread == Some(thread)), "{steps:#?}");
    assert!(answer.path.iter().all(|step| step.thread != Some(decoy)), "{:#?}", answer.path);
    // It has 40 ms of CPU time, and so ten samples even from a timer that rides on the tick.
    assert!(answer.row("decisive").on_path_ns >= 20_000_000, "{:#?}", answer.by_name);
}
