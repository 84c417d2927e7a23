//! Exit statuses, output that cannot be written, and a newcomer's mistakes.

use std::fs::{self, File};
use std::process::{Output, Stdio};

use roctap_tests::{Place, run};

use crate::runs::{recording, trace};
use crate::synthetic::process;
use crate::synthetic::samples::{CPU_CLOCK, Sampler};

/// Every way to write to stdout.
const PRINTING: [&str; 28] = [
    "--help",
    "--version",
    "help diff",
    "record --help",
    "report run",
    "report run --json",
    "report run --tree",
    "critical-path run",
    "critical-path run --json",
    "diff run run",
    "diff run run --json",
    "export run --format perfetto -o /dev/stdout",
    "export run --format folded -o /dev/stdout",
    "export run --format pprof -o /dev/stdout",
    "export run --format firefox -o /dev/stdout",
    "export run --format call-chain -o /dev/stdout",
    "export run --format chrome -o /dev/stdout",
    "export run --format rocpd -o /dev/stdout",
    "export run --format hatchet -o /dev/stdout",
    "report run --html -o /dev/stdout",
    "ctl run status",
    "env -o fresh --force",
    "config",
    "tools",
    "tools --json",
    "doctor --virtual-gpu",
    "libdir",
    "completions bash",
];

fn runs() -> Place {
    let place = Place::new();
    recording(&place, "run", &[("gemm", 10)]);
    let mut sampler = Sampler::new(&place.path("run"), process(101), CPU_CLOCK, "");
    sampler.thread(101, "main").run(1..=5, "main solve").finish();
    trace(&place, "fast", &[("gemm", 10)]);
    trace(&place, "slow", &[("gemm", 20)]);
    place
}

fn writing_to(place: &Place, words: &str, stdout: impl Into<Stdio>) -> (Option<i32>, String) {
    let mut command = place.roctap(&Vec::from_iter(words.split(' ')));
    let Output { status, stderr, .. } = command.stdout(stdout).output().unwrap();
    (status.code(), String::from_utf8(stderr).unwrap())
}

/// A child that another test is starting may hold the reading end of a pipe for a moment. A socket
/// that is shut gives the same error, whoever holds it.
fn closed() -> Stdio {
    let (ours, _) = std::os::unix::net::UnixStream::pair().unwrap();
    ours.shutdown(std::net::Shutdown::Write).unwrap();
    std::os::fd::OwnedFd::from(ours).into()
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let place = runs();
    for words in PRINTING {
        let (_, usual) = writing_to(&place, words, Stdio::null());
        let (status, stderr) = writing_to(&place, words, closed());
        assert!(status == Some(0) && usual.starts_with(&stderr), "{words}: {status:?} {stderr}");
        let (status, stderr) = writing_to(&place, words, File::create("/dev/full").unwrap());
        let last = stderr.lines().last().unwrap_or_default();
        let is_said = last.starts_with("roctap: cannot write ") && last.contains("No space left");
        assert!(status == Some(1) && is_said, "{words}: {status:?} {stderr}");
    }
}

#[test]
fn a_closed_pipe_does_not_hide_a_regression() {
    assert_eq!(writing_to(&runs(), "diff fast slow --fail-above 10", closed()).0, Some(4));
}

#[test]
fn each_status_in_the_help_is_given_and_is_in_the_manual() {
    let place = runs();
    fs::write(place.path("text"), "").unwrap();
    let help = run(&mut place.roctap(&["--help"])).success().stdout;
    let listed = help.split_once("Exit status:\n").unwrap().1.lines();
    let listed = listed.filter_map(|line| line.split_whitespace().next()?.parse::<i32>().ok());
    let examples = [
        (0, "report run"),
        (1, "report missing"),
        (2, "report"),
        (3, "ctl run start"),
        (4, "diff fast slow --fail-above 10"),
        (125, "record -o run true"),
        (126, "record ./text"),
        (127, "record ./missing"),
    ];
    assert_eq!(Vec::from_iter(listed), examples.map(|it| it.0));
    let manual = include_str!("../../../docs/reference/commands.md");
    let manual = manual.split_once("## Exit status").unwrap().1;
    for (status, words) in examples {
        assert_eq!(writing_to(&place, words, Stdio::null()).0, Some(status), "{words}");
        assert!(manual.contains(&format!("\n| {status} | ")), "{status}");
    }
}

#[test]
fn a_newcomers_mistakes_are_met_with_the_cure() {
    let place = runs();
    for (words, status, cure) in [
        ("", 2, "  roctap record -o run -- ./app\n"),
        ("reprot run", 2, "'report'"),
        ("sh -c true", 2, "run `roctap record -- sh`"),
        ("run", 2, "run `roctap report run`"),
        ("--kernel-trace -- ./app", 2, "options follow a subcommand"),
        ("report", 2, "  roctap report run --tree\n"),
        ("export run -o out", 2, "the formats are perfetto, chrome, csv, "),
        ("diff run", 2, "<B>"),
        ("diff run run --floor 1ms", 2, "--fail-above"),
        ("report rnu", 1, "give the directory that `roctap record` wrote"),
    ] {
        let finished = run(place.roctap(&[]).args(words.split_whitespace()));
        assert!(finished.stderr.contains(cure), "{words}: {finished:?}");
        assert_eq!((finished.status.code(), &*finished.stdout), (Some(status), ""), "{words}");
    }
}
