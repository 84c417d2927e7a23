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

/// The tool does `deed` in `places`, and is finalized so many `times`. Gives the host's complaints.
#[track_caller]
fn misbehave(deed: &str, places: &str, times: u32) -> Vec<String> {
    let tool = format!("./{deed}-{places}.so");
    let order = if deed == "hang" { ["./good.so", &tool] } else { [&tool, "./good.so"] };
    let Recorded { said, place, .. } = beside(&order);
    let summary = fs::read_to_string(place.path("misbehaved")).expect("the deed was not done");
    assert_eq!(summary, format!("finalized {times} times\n"), "{tool}");
    let name = format!("the tool in {}", place.path(&tool[2..]).display());
    let complaints = said.iter().take_while(|line| !line.starts_with("roctap: recorded"));
    complaints.map(|line| line.replace("/./", "/").replace(&name, "TOOL")).collect()
}

#[test]
fn one_throws() {
    let said = |from, end| [format!("roctap: TOOL threw an exception from {from}, {end}")];
    assert_eq!(
        misbehave("throw", "configure", 0),
        said("rocprofiler_configure", "and is left out")
    );
    assert_eq!(misbehave("throw", "initialize", 0), said("its initializer", "and is left out"));
    assert_eq!(misbehave("throw", "finalize", 1), said("its finalizer", "and may have lost data"));
    assert_eq!(misbehave("throw", CALLBACKS, 1), said("a callback", "and may have missed events"));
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
fn one_is_slow() {
    assert_eq!(
        misbehave("sleep", &format!("configure-initialize-{CALLBACKS}-finalize"), 1),
        [""; 0]
    );
}

#[test]
fn ones_buffer_callback_does_not_return_until_the_other_has_been_finalized() {
    let mut said = misbehave("hang", "buffer", 1);
    said.retain(|line| !line.ends_with("is still in a tool's callback"));
    assert_eq!(said, [""; 0]);
}

#[test]
fn one_calls_hip() {
    for places in ["initialize-enter-exit-finalize", "kernel", "buffer"] {
        assert_eq!(misbehave("hip", places, 1), [""; 0]);
    }
}

#[test]
fn one_forks() {
    assert_eq!(
        misbehave("fork", &format!("configure-initialize-{CALLBACKS}-finalize"), 1),
        [""; 0]
    );
}

/// Once HIP has started, its own exit handlers abort or hang in any child.
#[test]
fn one_forks_a_child_that_runs_the_exit_handlers() {
    assert_eq!(misbehave("exit", "configure-initialize", 1), [""; 0]);
}

#[test]
fn one_finalizes_itself_twice() {
    for places in ["initialize-finalize", "enter-finalize", "kernel"] {
        assert_eq!(misbehave("finalize", places, 1), [""; 0]);
    }
}
