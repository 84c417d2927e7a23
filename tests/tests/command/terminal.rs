//! Widths, colour and progress bars, on a real pseudo-terminal.

use std::collections::BTreeSet;
use std::fs::{self, File};

use roctap_recording::tree::SiteKind;
use roctap_tests::{Finished, Place, Shown, program, run};

use crate::runs::{launch, recording, trace};
use crate::synthetic::tree::{ALONE, Tree, traced_image};
use crate::synthetic::{process, thread};

const RESET: &str = "\x1b[0m";
const BOLD: &str = "\x1b[1m";
const RED: &str = "\x1b[31m";
const GREEN: &str = "\x1b[32m";

fn kernel(functor: &str) -> String {
    format!(
        "void at::native::vectorized_elementwise_kernel<4, at::native::{functor}<float>, \
         at::detail::Array<char*, 3> >(int, at::native::{functor}<float>)"
    )
}

/// Two runs with long names, wide characters and a deep tree.
fn awkward_runs() -> Place {
    let (place, names) = (Place::new(), [kernel("Add"), kernel("Fill"), "行列".repeat(40)]);
    for (run, add_ms, fill_ms) in [("old", 10, 20), ("new", 20, 10)] {
        recording(&place, run, &[(&names[0], add_ms), (&names[1], fill_ms), (&names[2], 1)]);
        let recorder = traced_image(&place.path(run), process(101));
        thread(recorder, "main", |_| {
            let mut tree = Tree::new(recorder);
            tree.settings(ALONE, &[]);
            (0..45).fold(None, |parent, depth| {
                let name = kernel(&format!("Level{depth}"));
                Some(tree.named(parent, SiteKind::Region, &name).timed(&[1000 - depth]))
            });
        });
        recorder.finish();
    }
    place
}

#[track_caller]
fn shown(place: &Place, columns: u16, script: &str) -> Finished {
    Shown::start(place, columns, script).finish().success()
}

#[test]
fn no_row_of_any_table_wraps() {
    let place = awkward_runs();
    let commands =
        ["report old", "report old --tree", "critical-path old --events", "diff old new", "tools"];
    for (columns, command) in
        [40, 80, 133].into_iter().flat_map(|it| commands.map(|command| (it, command)))
    {
        let Finished { stdout: screen, stderr: written, .. } =
            shown(&place, columns, &format!("NO_COLOR=1 $0 {command}"));
        let is_heading = |line: &&str| !line.ends_with("  Name") && !line.ends_with("  Library");
        let tables = written.split("\r\n\r\n").map(|table| table.lines().skip_while(is_heading));
        let rows = Vec::from_iter(tables.flatten());
        assert!(rows.len() > 1, "{written}");
        for row in rows {
            assert!(screen.lines().any(|line| line == row), "{columns}: {row}\n{screen}");
        }
    }
}

#[test]
fn names_are_shortened_only_where_there_is_a_width() {
    let (place, whole) = (awkward_runs(), kernel("Fill"));
    let screen = shown(&place, 80, "$0 report old").stdout;
    for part in ["  vectorized_elementwise_kernel<…Add…>\n", "_kernel<…Fill…>\n", "行列行列"]
    {
        assert!(screen.contains(part), "{screen}");
    }
    assert!(screen.contains("  a wider terminal also shows Timed, Min, Deviation"), "{screen}");
    for script in ["$0 report old --all", "$0 report old --json", "$0 report old | cat"] {
        assert!(shown(&place, 80, script).stderr.contains(&whole), "{script}");
    }
    assert!(shown(&place, 80, "COLUMNS=400 $0 report old").stderr.contains(&whole));
    let piped = run(place.roctap(&["report", "old"]).env("COLUMNS", "80")).success().stdout;
    assert_eq!(piped.trim_end(), screen);
}

#[test]
fn colour_follows_the_variables_and_each_stream() {
    let place = awkward_runs();
    let written = shown(&place, 100, "$0 diff old new").stderr;
    for part in [format!("{BOLD}Kernels"), format!("{RED}+100.0%"), format!("{GREEN}-50.0%")] {
        assert!(written.contains(&part), "{written:?}");
    }
    for (command, own, other) in [
        ("report old", "1", "2"),
        ("--help", "1", "2"),
        ("report missing", "2", "1"),
        ("report --misspelt", "2", "1"),
    ] {
        let has_colour = |variables: &str, redirection: &str| {
            let script = format!(": >file; {variables} $0 {command} {redirection}; cat file");
            let written = shown(&place, 100, &script).stderr;
            assert!(written.len() > 20, "{script}");
            written.contains(RESET)
        };
        assert!(
            has_colour("", "") && has_colour("NO_COLOR=", &format!("{other}>file")),
            "{command}"
        );
        assert!(has_colour("CLICOLOR_FORCE=1", &format!("{own}>file")), "{command}");
        assert!(!has_colour("", &format!("{own}>file")), "{command}");
        for variables in ["NO_COLOR=1", "TERM=dumb", "NO_COLOR=1 CLICOLOR_FORCE=1"] {
            assert!(!has_colour(variables, ""), "{variables} {command}");
        }
    }
    assert!(!shown(&place, 100, "CLICOLOR_FORCE=1 $0 diff old new --json").stderr.contains(RESET));
}

/// One process file of a few megabytes, on the virtual GPU so that commands have something to say.
fn long_run() -> Place {
    let place = Place::new();
    let process = roctap_recording::Process { simulated: true, ..process(100) };
    let recorder = launch(&place, "run", process, &[("gemm", 1)]);
    thread(recorder, "busy", |t| {
        (10..CALLS).for_each(|id| t.call("hipGetDevice", id * id, id << 20, (id << 20) + 70_000));
    });
    recorder.finish();
    place
}

const CALLS: u64 = 150_000;

fn slowly(command: &str) -> String {
    format!(
        "LD_PRELOAD={} $0 {command}",
        program("slow_reads.c").shared().compile().unwrap().display()
    )
}

/// Holds the work up until the bar of `stage` has moved. Afterwards the screen must be as if there
/// had been no bar.
#[track_caller]
fn check_bar(place: &Place, command: &str, stage: &str) {
    let (mut running, start) = (Shown::start(place, 200, &slowly(command)), format!("{stage} ["));
    running.wait_for(|written| {
        let bars = written.split(&start).skip(1);
        let percents = bars.filter_map(|bar| Some(bar.split_once("] ")?.1.split_once('%')?.0));
        BTreeSet::from_iter(percents).len() > 1
    });
    File::create(place.path("hurry")).unwrap();
    let screen = running.finish().success().stdout;
    _ = fs::remove_dir_all(place.path("out"));
    assert_eq!(screen, shown(place, 200, &format!("$0 {command} 2>&1 | COLUMNS=200 cat")).stdout);
}

#[test]
fn a_bar_moves_within_one_file_for_a_report() {
    check_bar(&long_run(), "report run --json", "reading");
}

#[test]
fn a_bar_moves_for_a_critical_path() {
    check_bar(&long_run(), "critical-path run --range missing || :", "finding the critical path");
}

#[test]
fn a_bar_moves_for_a_diff() {
    check_bar(&long_run(), "diff run run --fail-above 1", "reading");
}

#[test]
fn a_bar_moves_for_an_export() {
    check_bar(&long_run(), "export run --format csv -o out", "exporting");
}

#[test]
fn a_bar_moves_for_an_import() {
    let place = Place::new();
    trace(&place, "trace.json", &[("gemm", 1); 10_000]);
    check_bar(&place, "report trace.json", "importing");
}

#[test]
fn a_bar_moves_for_a_merge() {
    let place = long_run();
    let file = fs::read_dir(place.path("run")).unwrap().next().unwrap().unwrap().path();
    File::options().write(true).open(file).unwrap().set_len(32 << 20).unwrap();
    check_bar(&place, "merge run -o out", "merging");
}

/// The reads alone take over a second, so each of these would have had a bar.
#[test]
fn there_is_no_bar_in_a_file_on_a_dumb_terminal_or_in_the_background() {
    let (place, slow) = (Place::new(), slowly("report trace.json >/dev/null"));
    trace(&place, "trace.json", &[("gemm", 1); 4000]);
    let scripts = [
        format!("{slow} 2>file; cat file"),
        format!("TERM=dumb {slow}"),
        format!("set -m; {slow} & wait $!"),
    ];
    for running in scripts.map(|script| Shown::start(&place, 80, &script)) {
        let written = running.finish().success().stderr;
        assert!(!written.contains("importing"), "{written:?}");
    }
}
