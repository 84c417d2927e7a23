//! A program that runs short of something goes on, and each event is either recorded or counted as lost.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use roctap_tests::{Finished, Place, list, release, run};
use serde_json::Value;

use crate::{calls, column, instrumented};

const MARKS: u64 = 3 * 20_000;

const PLUGINS: [&str; 4] = ["api_trace", "tracer", "sampler", "critical_trace"];

fn starved() -> PathBuf {
    instrumented("starved.c").compile().unwrap()
}

/// `shell` runs its arguments.
fn record_in(mut shell: Command, profile: &str, scenario: &str) -> Finished {
    shell.arg(release().join("roctap")).args(["record", "-o", "run", "--profile", profile, "--"]);
    unharmed(run(shell.arg(starved()).arg(scenario)))
}

fn limited(place: &Place, limit: &str) -> Command {
    place.command("sh", &["-c", &format!("ulimit {limit} && exec \"$@\""), "sh"])
}

fn record(place: &Place, profile: &str, scenario: &str) -> Finished {
    record_in(limited(place, "-n 1024"), profile, scenario)
}

/// Loads every plugin into what `shell` runs, with no launcher.
fn load_in(mut shell: Command, output: &str, scenario: &str) -> Command {
    let plugins = PLUGINS.map(|name| release().join(format!("libroctap_{name}.so")));
    let (mut tools, mut preload) = ("ROCP_TOOL_LIBRARIES=".to_owned(), "LD_PRELOAD=".to_owned());
    tools += list(&plugins.each_ref().map(PathBuf::as_path)).to_str().unwrap();
    preload += release().join("libroctap_preload.so").to_str().unwrap();
    shell.args(["env", &tools, &preload, &format!("ROCTAP_OUTPUT={output}")]);
    shell.arg(starved()).arg(scenario);
    shell
}

#[track_caller]
fn unharmed(finished: Finished) -> Finished {
    let is_done = finished.stdout.ends_with("done\n") && !finished.stderr.contains("panicked");
    assert!(finished.status.code() == Some(42) && is_done, "{finished:?}");
    finished
}

fn lost(report: &Value) -> u64 {
    column(report, "processes", "lost_events").iter().map(|count| count.as_u64().unwrap()).sum()
}

#[track_caller]
fn assert_whole(place: &Place) {
    let report = place.report();
    assert_eq!((calls(&report, "ranges", "after"), lost(&report)), (MARKS, 0));
}

/// Whatever reads the recording gives the count and the cause.
#[track_caller]
fn assert_loss_is_shown(place: &Place, record: &Finished, cause: &str) {
    let report = place.report();
    let (kept, lost) = (calls(&report, "ranges", "after"), lost(&report));
    assert_eq!(calls(&report, "ranges", "before"), 10);
    assert!(kept < MARKS && lost >= MARKS - kept, "kept {kept}, lost {lost}");

    let note = format!("{lost} events were lost while recording, as {cause}");
    assert!(record.stderr.contains(&note), "{record:?}");
    assert!(report["notes"].to_string().contains(&note), "{}", report["notes"]);
    let exports = ["perfetto", "csv", "rocpd", "hatchet", "folded", "call-chain", "parquet"];
    let exports = exports.map(|format| vec!["export", "run", "--format", format, "-o", format]);
    for command in
        exports.into_iter().chain([vec!["report", "run"], vec!["report", "run", "--tree"]])
    {
        let Finished { stdout, stderr, .. } = run(&mut place.roctap(&command)).success();
        assert!((stdout + &stderr).contains(&note), "{command:?}: {stderr}");
    }
    let path = run(&mut place.roctap(&["critical-path", "run", "--json"])).success().stdout;
    assert!(path.contains(&format!("{lost} lost events")), "{path}");
}

#[track_caller]
fn assert_child_is_missed(place: &Place, cause: &str) {
    let notes = place.report()["notes"].to_string();
    let note = format!("its process's events are lost, as {cause}");
    assert_eq!(notes.matches(&note).count(), 1, "{notes}");
}

#[test]
fn a_full_disk() {
    let place = Place::new();
    let script = "\"$@\"; status=$?; cp -r run ..; exit $status";
    let Some(shell) = place.on_small_disk("1m", script) else { return };
    assert_loss_is_shown(&place, &record_in(shell, "full", "fill_disk"), "the disk was full");
    assert_child_is_missed(&place, "the disk was full");
}

#[test]
fn a_quota() {
    let place = Place::new();
    assert_loss_is_shown(&place, &record(&place, "full", "use_up_quota"), "your quota was used up");
}

#[test]
fn a_limit_on_the_size_of_files() {
    let (place, cause) = (Place::new(), "files were limited in size; raise `ulimit -f`");
    assert_loss_is_shown(&place, &record(&place, "full", "limit_files"), cause);
    assert_child_is_missed(&place, cause);
}

#[test]
fn a_limit_that_leaves_no_room_for_a_header_or_for_roctaps_own_words() {
    let place = Place::new();
    let script = "(ulimit -f 0; \"$@\" 2>said; echo $?) | cat";
    let mut shell = place.command("sh", &["-c", script, "sh"]);
    shell.arg(release().join("roctap")).args(["record", "-o", "run", "--profile", "full", "--"]);
    assert_eq!(run(shell.arg(starved()).arg("nothing")).stdout, "done\n42\n");
    let report = run(&mut place.roctap(&["report", "run"]));
    assert!(!report.status.success() && report.stderr.contains("raise `ulimit -f`"), "{report:?}");
    run(&mut place.record(&["--force"], "true".as_ref(), &[])).success();
}

/// A mark is an entry, a message and an exit. A thread whose chunk ends inside one loses only the rest.
#[test]
fn every_event_is_recorded_or_counted() {
    for scenario in ["use_up_quota", "close_and_take_descriptors", "take_memory"] {
        let place = Place::new();
        record(&place, "default", scenario);
        let report = place.report();
        let missing = 3 * (MARKS - calls(&report, "ranges", "after"));
        assert!(
            missing > 0 && (missing - 2..=missing).contains(&lost(&report)),
            "{scenario}: {} of {missing}",
            lost(&report)
        );
    }
}

#[test]
fn with_no_descriptor_left_nothing_is_lost_even_in_a_child() {
    let place = Place::new();
    record(&place, "full", "take_descriptors");
    assert_whole(&place);
    assert_eq!(calls(&place.report(), "ranges", "child"), 1);
}

#[test]
fn a_program_that_closes_ours_and_takes_their_place() {
    let place = Place::new();
    let finished = record(&place, "full", "close_and_take_descriptors");
    assert_loss_is_shown(&place, &finished, "no descriptor was left; raise `ulimit -n`");
}

#[test]
fn a_program_with_few_descriptors_keeps_them_all() {
    let place = Place::new();
    let alone = unharmed(run(limited(&place, "-n 12").arg(starved()).arg("count_descriptors")));
    assert_eq!(
        record_in(limited(&place, "-n 12"), "full", "count_descriptors").stdout,
        alone.stdout
    );
    assert_eq!(calls(&place.report(), "ranges", "before"), 10);
}

#[test]
fn no_memory_at_all() {
    let place = Place::new();
    assert_loss_is_shown(&place, &record(&place, "full", "take_memory"), "no memory was left");
}

#[test]
fn record_ends_as_the_program_did_even_with_no_memory_to_sum_up() {
    let place = Place::new();
    let said = record(&place, "full", "starve_parent").stderr;
    assert!(said.contains("out of memory"), "{said}");
    assert_whole(&place);
}

/// The libraries and each thread need some room. Below that the loader or the program may refuse, but
/// nothing of ours crashes.
#[test]
fn every_limit_on_the_address_space() {
    for kilobytes in (0..120).map(|step| 4000 + 250 * step) {
        let place = Place::new();
        let limit = format!("-s 256 && ulimit -v {kilobytes}");
        let finished = run(&mut load_in(limited(&place, &limit), "run", "nothing"));
        let is_refused =
            ["pthread_create", "error while loading", "cannot allocate TLS", "find-object data"]
                .iter()
                .any(|words| finished.stderr.contains(words));
        if !is_refused || finished.status.code().is_none() || kilobytes >= 30_000 {
            println!("{kilobytes} kB");
            unharmed(finished);
        }
    }
}

#[test]
fn a_read_only_directory() {
    let place = Place::new();
    let script = "mkdir run && mount -o remount,ro . && \"$@\"";
    let Some(shell) = place.on_small_disk("1m", script) else { return };
    let said = unharmed(run(&mut load_in(shell, "run", "nothing"))).stderr;
    assert!(said.contains("nothing is recorded") && said.contains("Read-only"), "{said}");
}

#[test]
fn a_deleted_recording_is_said_to_be() {
    let cause = "the recording was deleted, moved or out of reach while the process ran";
    let place = Place::new();
    let said = record(&place, "full", "delete_directory").stderr;
    assert_eq!((said.lines().count(), said.contains(cause)), (1, true), "{said}");
    assert!(!place.path("run").exists());

    assert!(record(&place, "full", "delete_files").stderr.contains(cause));
    assert!(run(&mut place.roctap(&["report", "run"])).stderr.contains(cause));
}

#[test]
fn a_moved_recording_is_whole() {
    let place = Place::new();
    record(&place, "default", "move_directory");
    fs::rename(place.path("moved"), place.path("run")).unwrap();
    assert_whole(&place);
}

#[test]
fn a_child_in_a_jail_makes_nothing_there_and_is_missed() {
    let place = Place::new();
    let script = "mkdir jail; \"$@\"; status=$?; rmdir jail && cp -r run .. && exit $status";
    let Some(shell) = place.on_small_disk("16m", script) else { return };
    let said = record_in(shell, "default", "enter_jail").stderr;
    assert!(said.contains("1 event was lost") && said.contains("out of reach"), "{said}");
    assert_eq!(calls(&place.report(), "ranges", "after"), MARKS);
}

#[test]
fn a_flight_recorder_that_the_disk_keeps_small_says_so() {
    let place = Place::new();
    let mut shell = limited(&place, "-f 512");
    shell.env("ROCTAP_FLIGHT_RECORDER_MEGABYTES", "8");
    let said = record_in(shell, "default", "nothing").stderr;
    assert!(
        said.contains("before it had reached its size, as files were limited in size"),
        "{said}"
    );
}
