//! A tool that misbehaves, beside one that does not and the four plugins, on the real HIP runtime.

use std::fs;
use std::sync::LazyLock;

use roctap_tests::{Place, release, run};

use crate::compared::{Behaviour, Recorded, source};
use crate::habits::habit;

/// Where the host calls a tool once it has started.
const CALLBACKS: &str = "enter-exit-visitor-request-kernel-buffer-table-thread";

/// Asserts that the program, the tool named `good.so` and the recording are as they would be alone.
#[track_caller]
fn beside(tools: &[&str]) -> Recorded {
    let place = Place::new();
    static ALONE: LazyLock<Behaviour> = LazyLock::new(|| habit("plain").alone());
    let built = source("tool.cpp").shared().flags(["-O0"]).compile().unwrap();
    for tool in tools.iter().filter(|tool| tool.starts_with("./")) {
        fs::copy(&built, place.path(tool)).unwrap();
    }
    let options: Vec<_> = tools.iter().flat_map(|tool| ["--tool", tool]).collect();
    let recorded = habit("plain").variable("PROBE", "enter").recorded(place, &options);
    assert_eq!(recorded.behaviour, *ALONE, "{tools:?}: {:#?}", recorded.said);
    let counted = fs::read_to_string(recorded.place.path("counted")).unwrap();
    assert_eq!(counted, "15 entries, 15 exits, 15 records, 5 kernels, 5 records\n", "{tools:?}");
    recorded.has_traced(&[("hipFree", 5), ("hipLaunchKernel", 5), ("hipMalloc", 5)], 5);
    recorded
}

/// Runs a tool for each list of places in which to do a deed. Gives how often each was finalized, and
/// the host's complaints, sorted.
#[track_caller]
fn misbehave(deeds: &[&str]) -> (Vec<u32>, Vec<String>) {
    let files = Vec::from_iter(deeds.iter().map(|deed| format!("./{deed}.so")));
    let mut tools = Vec::from_iter(files.iter().map(String::as_str));
    tools.insert(if deeds[0].starts_with("hang") { 0 } else { tools.len() }, "./good.so");
    let Recorded { said, place, .. } = beside(&tools);
    let times = files.iter().map(|file| {
        let summary = fs::read_to_string(place.path(&format!("{file}.finalized")));
        summary.expect("the deed was not done").parse().unwrap()
    });
    let lead = format!("roctap: the tool in {}/", place.root().display());
    let complaints = said.iter().take_while(|line| !line.starts_with("roctap: recorded"));
    let mut complaints =
        Vec::from_iter(complaints.map(|it| it.replace(&lead, "").replace("./", "")));
    complaints.sort();
    (times.collect(), complaints)
}

/// Each tool must be finalized once, and the host must have nothing to say.
#[track_caller]
fn is_harmless(deeds: &[&str]) {
    assert_eq!(misbehave(deeds), (vec![1; deeds.len()], Vec::new()));
}

#[test]
fn some_throw() {
    let everywhere = format!("throw-{CALLBACKS}");
    let deeds = ["throw-configure", &everywhere, "throw-finalize", "throw-initialize"];
    let outcomes = [
        "rocprofiler_configure, and is left out",
        "a callback, and may have missed events",
        "its finalizer, and may have lost data",
        "its initializer, and is left out",
    ];
    let line = |(deed, outcome)| format!("{deed}.so threw an exception from {outcome}");
    assert_eq!(
        misbehave(&deeds),
        (vec![0, 1, 1, 0], deeds.iter().zip(outcomes).map(line).collect())
    );
}

#[test]
fn one_panics() {
    run(xtask::workspace::cargo().args([
        "build",
        "-p",
        "call-counter",
        "-p",
        "leak-finder",
        "-p",
        "probe",
    ]))
    .success();
    let probe = release().with_file_name("debug").join("libprobe.so");
    let said = beside(&[probe.to_str().unwrap(), "./good.so"]).said;
    assert_eq!(said.iter().filter(|line| line.contains("panicked")).count(), 1, "{said:#?}");
}

#[test]
fn ones_buffer_callback_does_not_return_until_the_other_has_been_finalized() {
    let (times, mut said) = misbehave(&["hang-buffer"]);
    said.retain(|line| !line.ends_with("is still in a tool's callback"));
    assert_eq!((times, said), (vec![1], Vec::new()));
}

#[test]
fn one_calls_hip() {
    is_harmless(&["hip-initialize-enter-exit-kernel-buffer-finalize"]);
}

/// Once HIP has started, its own exit handlers abort or hang in a child, so only the earliest call `exit`.
#[test]
fn some_fork() {
    let everywhere = "fork-configure-initialize-enter-kernel-buffer-table-thread-finalize";
    is_harmless(&["exit-configure-initialize", everywhere]);
}

#[test]
fn one_is_slow_and_some_finalize_themselves_twice() {
    let slow = format!("sleep-configure-initialize-{CALLBACKS}-finalize");
    is_harmless(&[
        &slow,
        "finalize-initialize-finalize",
        "finalize-enter-finalize",
        "finalize-kernel",
    ]);
}
