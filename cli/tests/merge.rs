//! `roctap merge` on recordings of known contents.

mod running;
#[path = "../../analysis/tests/synthetic/mod.rs"]
mod synthetic;

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use proptest::prelude::*;
use roctap_recording::Process;
use roctap_recording::read::process_files;
use running::Run;
use serde_json::Value;
use synthetic::{image, process, sample, thread};

fn on(host: &str, pid: u32) -> Process {
    Process { host: host.into(), ..process(pid) }
}

/// Writes a finished image with that many calls of `hipInit`.
fn calls(directory: &Path, process: Process, count: u64) {
    let recorder = image(directory, process);
    thread(recorder, "main", |it| {
        (0..count).for_each(|at| it.call("hipInit", at, 10 * at, 10 * at + 5))
    });
    recorder.finish();
}

fn only_file(directory: &Path) -> PathBuf {
    let [file] = &process_files(directory).unwrap()[..] else { panic!() };
    file.clone()
}

/// Copies the one process file of a directory into another.
fn snapshot(run: &Run, from: &str, to: &str) -> PathBuf {
    let file = only_file(&run.path(from));
    let copy = run.path(to).join(file.file_name().unwrap());
    fs::create_dir_all(run.path(to)).unwrap();
    fs::copy(file, &copy).unwrap();
    copy
}

fn contents(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    files.map(|path| (path.file_name().unwrap().into(), fs::read(path).unwrap())).collect()
}

/// Merges into `run`, and gives the exit status and stderr.
fn try_merge(run: &Run, sources: &[&str]) -> (i32, String) {
    let output = run.roctap(&[&["merge"], sources, &["-o", "run"]].concat());
    assert!(output.stdout.is_empty());
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[track_caller]
fn merge(run: &Run, sources: &[&str]) -> String {
    let (status, said) = try_merge(run, sources);
    assert!(status == 0 && said.ends_with("next: roctap report run\n"), "{said}");
    said
}

/// The calls and the time of each function and kernel in the reports of these recordings.
fn totals(run: &Run, inputs: &[&str]) -> BTreeMap<String, [u64; 2]> {
    let mut totals = BTreeMap::<_, [u64; 2]>::new();
    for input in inputs {
        let report: Value =
            serde_json::from_slice(&run.roctap(&["report", input, "--json"]).stdout).unwrap();
        for row in ["api", "kernels"].iter().flat_map(|table| report[table].as_array().unwrap()) {
            let total = totals.entry(row["name"].as_str().unwrap().into()).or_default();
            total[0] += row["calls"].as_u64().unwrap();
            total[1] += row["total_ns"].as_u64().unwrap();
        }
    }
    totals
}

fn merged_calls(run: &Run) -> u64 {
    totals(run, &["run"])["hipInit"][0]
}

#[test]
fn the_report_is_the_sum_of_the_parts_and_those_are_unchanged() {
    let run = Run::new();
    sample(&run.path("a"), on("node1", 100));
    sample(&run.path("b/0"), on("node2", 100));
    calls(&run.path("b/1"), on("node2", 101), 7);
    fs::create_dir(run.path("idle")).unwrap();
    let sources = || ["a", "b/0", "b/1"].map(|name| contents(&run.path(name)));
    let before = sources();
    let said = merge(&run, &["a", "b", "idle"]);
    assert!(
        said.contains("added 3 process images to run") && said.contains("idle holds no"),
        "{said}"
    );
    let total = totals(&run, &["run"]);
    assert!(total.len() > 3 && total == totals(&run, &["a", "b"]), "{total:?}");
    assert!(sources() == before);

    let merged = contents(&run.input());
    assert!(
        merge(&run, &["b", "a", "a"]).contains("added 0 process images to run; 4 there already")
    );
    assert!(merged == contents(&run.input()) && merged == before.into_iter().flatten().collect());
}

#[test]
fn of_several_copies_the_most_complete_stays_in_any_order() {
    let run = Run::new();
    let recorder = image(&run.path("whole"), process(100));
    thread(recorder, "main", |it| {
        for at in 0..30_000 {
            if at == 100 {
                snapshot(&run, "whole", "early");
            }
            it.call("hipInit", at, 10 * at, 10 * at + 5);
        }
    });
    snapshot(&run, "whole", "late");
    recorder.finish();
    // It says that it is finished, but holds less than `late`.
    File::options()
        .write(true)
        .open(snapshot(&run, "whole", "cut"))
        .unwrap()
        .set_len(16384)
        .unwrap();
    let order = ["early", "cut", "late", "whole"];
    for (rank, lesser) in order.iter().enumerate() {
        for greater in &order[rank + 1..] {
            for (sources, said) in
                [([*lesser, greater], "1 replaced"), ([greater, *lesser], "1 there already")]
            {
                _ = fs::remove_dir_all(run.input());
                assert!(merge(&run, &sources).contains(said), "{sources:?}");
                assert!(contents(&run.input()) == contents(&run.path(greater)), "{sources:?}");
            }
        }
    }
    fs::remove_dir_all(run.input()).unwrap();
    assert!(merge(&run, &["early"]).contains("1 incomplete"));
    assert!(!merge(&run, &["whole"]).contains("incomplete"));
}

#[test]
fn a_copy_is_known_under_another_name_on_either_side() {
    let run = Run::new();
    calls(&run.path("a"), process(100), 5);
    fs::rename(snapshot(&run, "a", "b"), run.path("b/mine.roctap")).unwrap();
    merge(&run, &["b/mine.roctap"]);
    merge(&run, &["a"]);
    fs::rename(only_file(&run.input()), run.path("run/kept.roctap")).unwrap();
    merge(&run, &["a", "b"]);
    assert_eq!((only_file(&run.input()), merged_calls(&run)), (run.path("run/kept.roctap"), 5));
}

#[test]
fn the_copies_and_a_new_directory_are_private() {
    let run = Run::new();
    calls(&run.path("a"), process(100), 1);
    calls(&run.path("b"), process(101), 1);
    fs::set_permissions(only_file(&run.path("b")), Permissions::from_mode(0o640)).unwrap();
    merge(&run, &["a", "b"]);
    let paths = [run.input()].into_iter().chain(process_files(&run.input()).unwrap());
    let modes: Vec<_> =
        paths.map(|it| fs::metadata(it).unwrap().permissions().mode() & 0o777).collect();
    assert_eq!(modes, [0o700, 0o600, 0o600]);
}

#[test]
fn a_merge_that_is_killed_leaves_whole_files_and_the_next_tidies_up() {
    let run = Run::new();
    calls(&run.path("a"), process(100), 1);
    calls(&run.path("a"), process(101), 100_000);
    // The kernel kills it in the middle of the second file.
    let script =
        r#"ulimit -c 0; ulimit -f 128; exec env --default-signal=XFSZ "$0" merge a -o run"#;
    let mut limited = Command::new("sh");
    limited.args(["-c", script, env!("CARGO_BIN_EXE_roctap")]).current_dir(run.path(""));
    assert_eq!(limited.status().unwrap().code(), None);
    assert_eq!((contents(&run.input()).len(), merged_calls(&run)), (2, 1));
    assert!(merge(&run, &["a"]).contains("added 1 process image to run; 1 there already"));
    assert!(contents(&run.input()) == contents(&run.path("a")));
}

#[test]
fn maps_of_generated_code_come_along_and_none_is_lost_to_another() {
    let run = Run::new();
    for (node, map) in [("a", "1 1 f\n"), ("b", "1 1 f\n2 1 g\n"), ("c", "1 1 other\n")] {
        calls(&run.path(node), on(node, 100), 1);
        fs::write(run.path(node).join("perf-100.map"), map).unwrap();
    }
    assert!(merge(&run, &["a", "b", "c"]).contains("perf-100.map is left out"));
    assert_eq!(fs::read_to_string(run.path("run/perf-100.map")).unwrap(), "1 1 f\n2 1 g\n");
}

#[test]
fn a_bad_file_is_named_and_fails_the_merge_but_the_rest_is_copied() {
    let run = Run::new();
    calls(&run.path("a"), process(100), 3);
    fs::write(run.path("a/junk.roctap"), "junk").unwrap();
    let (status, said) = try_merge(&run, &["a"]);
    assert!(said.contains("cannot read a/junk.roctap: it has no roctap header"), "{said}");
    assert!(said.contains("1 file was not merged; keep the sources"), "{said}");
    assert_eq!((status, merged_calls(&run)), (1, 3));
}

#[test]
fn a_wrong_command_line_writes_nothing() {
    let run = Run::new();
    calls(&run.path("a"), process(100), 1);
    fs::create_dir(run.path("empty")).unwrap();
    fs::write(run.path("file"), "mine").unwrap();
    symlink("a", run.path("link")).unwrap();
    let (before, file) = (contents(&run.path("a")), only_file(&run.path("a")));
    for (args, reason) in [
        (&["a", "absent", "-o", "run"][..], "cannot read absent"),
        (&["empty", "-o", "run"], "nothing to merge"),
        (&["a", "-o", "file"], "file is not a directory"),
        (&["a", "-o", "a"], "would change the source a"),
        (&["a", "-o", "link/all"], "would change the source a"),
        (&["a", "-o", "run/../a"], "would change the source a"),
        (&[file.to_str().unwrap(), "-o", "a"], "would change the source"),
    ] {
        let output = run.roctap(&[&["merge"], args].concat());
        assert!(String::from_utf8_lossy(&output.stderr).contains(reason), "{output:?}");
        assert_eq!(output.status.code(), Some(1));
        assert!(!run.input().exists() && contents(&run.path("a")) == before);
    }
    assert_eq!(fs::read(run.path("file")).unwrap(), b"mine");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    /// Image N has 2^N calls, so the total says which were counted, and how often. They share two names.
    #[test]
    fn merges_that_run_at_once_keep_each_image_once(
        merges in prop::collection::vec(prop::collection::vec(0..6u32, 1..6), 1..5),
    ) {
        let run = Run::new();
        for number in 0..6 {
            let image = Process { image_id: number.into(), ..process(100 + number % 2) };
            calls(&run.path(&number.to_string()), image, 1 << number);
        }
        let start = |sources: &Vec<u32>| {
            let mut command = run.command(&["merge", "-o", "run"]);
            command.args(sources.iter().map(u32::to_string)).stderr(Stdio::null()).spawn().unwrap()
        };
        for mut child in merges.iter().map(start).collect::<Vec<_>>() {
            prop_assert!(child.wait().unwrap().success());
        }
        let expected = merges.iter().flatten().fold(0_u64, |all, number| all | 1 << number);
        prop_assert_eq!(merged_calls(&run), expected);
        prop_assert_eq!(contents(&run.input()).len() as u32, expected.count_ones());
    }
}

#[test]
fn the_mark_of_a_process_that_could_not_record_comes_along() {
    let run = Run::new();
    calls(&run.path("a"), process(100), 1);
    File::create(run.path("a/node1-0-101-5-0.e28.roctap")).unwrap();
    assert!(merge(&run, &["a"]).contains("added 2 process images"));
    assert!(merge(&run, &["a"]).contains("2 there already"));
    assert!(contents(&run.input()) == contents(&run.path("a")));
}

#[test]
fn a_good_copy_replaces_one_whose_header_is_damaged() {
    for (bytes, with) in [(0..4096, 0), (3456..4096, 0xff)] {
        let run = Run::new();
        calls(&run.path("a"), process(100), 7);
        let copy = snapshot(&run, "a", "run");
        let mut damaged = fs::read(&copy).unwrap();
        damaged[bytes].fill(with);
        fs::write(copy, damaged).unwrap();
        assert!(merge(&run, &["a"]).contains("1 replaced by a more complete copy"));
        assert!(contents(&run.input()) == contents(&run.path("a")));
    }
}

#[test]
fn a_copy_that_is_cut_short_is_said_to_be_damaged() {
    let run = Run::new();
    calls(&run.path("a"), process(100), 100_000);
    File::options().write(true).open(only_file(&run.path("a"))).unwrap().set_len(50_000).unwrap();
    assert!(merge(&run, &["a"]).contains("; 1 damaged"));
}
