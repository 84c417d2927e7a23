//! What a stretch of CPU work is called, and what a what-if on such a name scales.

use roctap_recording::links::{Act, CRITICAL_TAG};
use roctap_recording::samples::State;
use roctap_recording::write::Recorder;

use crate::script::*;
use crate::synthetic::process;
use crate::synthetic::samples::{CPU_CLOCK, MS, Sampler, run_of};

#[test]
fn the_innermost_name_is_shown_and_a_what_if_scales_all_inside_it_once() {
    let mut s = Script::new();
    s.push("solve", 0).push("solve", 100).call("hipMalloc", (150, 250)).pop(300);
    let run = s.range("pack", (300, 340)).pop(400).at(500, Act::Exit).run();
    assert_eq!(
        path(&run.whole()),
        "solve 150, hipMalloc 100, solve 50, pack 40, solve 60, thread 1 100"
    );
    let answer = run.ask("", &["solve=0.5"]);
    assert_eq!((answer.predicted_length_ns, answer.what_if[0].events), (300 * US, 2));
    assert_eq!([run.predict(&["Malloc=0"]), run.predict(&["solve=0.5", "pack=0.5"])], [400, 290]);
    assert!(answer.verdict().starts_with("This run is bound by the CPU: its work takes 100%"));
}

#[test]
fn samples_name_the_time_that_they_stand_for() {
    let run = Run(tempfile::tempdir().unwrap());
    let mut sampler = Sampler::new(run.0.path(), process(7), CPU_CLOCK, "");
    sampler.thread(7, "app").run([10, 13], "main load").run([14, 16, 19], "main solve step");
    sampler.sample(run_of(State::Blocked, 1, 29), "main read").run([50], "main load").finish();
    let answer = run.ask("", &["solve=0.5"]);
    assert_eq!(path(&answer), "load 3000, step 6000, read 10000, thread 7 (app) 20000, load 1000");
    assert_eq!(answer.length_ns() - answer.predicted_length_ns, 3 * MS);
}

#[test]
fn a_thread_that_sleeps_until_it_is_killed_is_not_on_the_path() {
    let run = Run(tempfile::tempdir().unwrap());
    let mut sampler = Sampler::new(run.0.path(), process(7), CPU_CLOCK, "");
    Recorder::open(run.0.path(), process(7), CRITICAL_TAG).unwrap();
    sampler.thread(7, "app").sample(run_of(State::Blocked, 3, 30), "main futex");
    sampler.thread(8, "worker").run(10..=29, "worker solve");
    assert_eq!(path(&run.whole()), "solve 19000");
}

#[test]
fn a_what_if_is_a_name_and_a_factor() {
    let parse = |text: &str| text.parse::<roctap_analysis::critical::WhatIf>();
    let what_if = parse(" operator== = 5e-1").unwrap();
    assert_eq!((&*what_if.name, what_if.factor), ("operator==", 0.5));
    for (text, words) in [
        ("k", "no factor"),
        ("=2", "no name"),
        ("k=-1", "`-1`"),
        ("k=nan", "`nan`"),
        ("k=0,5", "`0,5`"),
    ] {
        assert!(parse(text).unwrap_err().contains(words), "{text}");
    }
}
