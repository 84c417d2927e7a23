//! Google's pprof reads the export.

use std::process::Command;

use crate::running::Run;
use crate::{AWKWARD, inlined, job};

/// What pprof prints of an export with these `options`, with single spaces. It must not complain.
fn pprof(run: &Run, options: &[&str], flags: &str) -> Vec<String> {
    let mut pprof = Command::new(xtask::setup::pprof().unwrap());
    let output = pprof.args(flags.split(' ')).arg(run.export("pprof", options).0).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    let tidy = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    String::from_utf8(output.stdout).unwrap().lines().map(tidy).collect()
}

/// Each function that has time of its own, after that time.
fn flat(run: &Run, options: &[&str], flags: &str) -> Vec<String> {
    let lines = pprof(run, options, format!("-top -nodefraction=0 {flags}").trim());
    let rows = lines.iter().skip_while(|line| !line.starts_with("flat flat%")).skip(1);
    let cells = rows.map(|row| row.splitn(6, ' ').collect::<Vec<_>>());
    cells
        .filter(|cells| cells[0] != "0")
        .map(|cells| format!("{} {}", cells[0], cells[5]))
        .collect()
}

#[test]
fn every_weight_is_there_and_adds_up() {
    let (run, _) = job();
    let raw = pprof(&run, &[], "-raw");
    let types = "samples/count[dflt] cpu/nanoseconds wall/nanoseconds page_faults/count";
    for line in [types, "PeriodType: cpu nanoseconds", "Period: 1000000", "Duration: 95ms"] {
        assert!(raw.contains(&line.into()), "{line}: {raw:#?}");
    }
    let awkward = format!("1 {AWKWARD}");
    assert_eq!(flat(&run, &[], ""), ["34 step", "9 futex", "3 load", "2 [kernel]", &awkward]);
    assert_eq!(flat(&run, &[], "-sample_index=cpu")[..2], ["34ms step", "3ms load"]);
    assert_eq!(flat(&run, &["--weight", "wall"], "")[..2], ["90ms futex", "34ms step"]);
    assert_eq!(flat(&run, &[], "-sample_index=page_faults"), ["7 load"]);
}

#[test]
fn labels_and_our_own_options_choose_samples() {
    let (run, marked) = job();
    let tagged = |tag: &str| flat(&run, &[], &format!("-tagfocus={tag}"));
    assert_eq!([tagged("rank=^1$"), tagged("host=node2")], [["4 step"]; 2]);
    assert_eq!(
        [tagged("thread=marked"), tagged(&format!("tid=^{marked}$"))].map(|it| it[0].clone()),
        ["30 step"; 2]
    );
    assert_eq!([tagged("state=blocked"), tagged("state=kernel")], [["9 futex"], ["2 [kernel]"]]);
    assert_eq!(flat(&run, &["--range", "step"], ""), ["10 step"]);
}

#[test]
fn inlined_frames_share_a_location_in_a_mapping_with_a_build_id() {
    let run = inlined();
    let home = run.path("").canonicalize().unwrap().display().to_string();
    let lines = pprof(&run, &[], "-traces -lines");
    assert_eq!(lines[..2], ["File: inlined", "Build ID: abcdef01"]);
    let frames = lines.iter().skip(4).filter(|line| !line.contains(": ") && !line.starts_with('-'));
    let expected = [
        "1 inner /inlined.c:3 (inline)",
        "middle /inlined.c:6 (inline)",
        "outer /inlined.c:9",
        "1 JS:*f(a)<b>",
    ];
    assert_eq!(Vec::from_iter(frames.map(|line| line.replace(&home, ""))), expected);
}
