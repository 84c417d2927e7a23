//! Every report and export gives the good files of a recording, and names the bad ones.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Command;

use roctap_fuzz::{listing, seeds};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{commands, roctap};

const HEADLESS: &str = "run/a-a-100-5-0.roctap";

/// With GPU work and three chunks, and with samples.
fn good_files() -> [Vec<u8>; 2] {
    [0, 2].map(|number| listing::assemble(&seeds::listings()[number]).remove(0))
}

#[test]
fn one_bad_file_hides_no_other_and_each_is_named() {
    let (directory, [gpu, sampled]) = (tempdir().unwrap(), good_files());
    let at = |name: &str| directory.path().join(name);
    fs::create_dir_all(at("run/directory.roctap")).unwrap();
    fs::write(at("run/sparse.roctap"), sampled).unwrap();
    File::options().write(true).open(at("run/sparse.roctap")).unwrap().set_len(1 << 38).unwrap();
    fs::write(at(HEADLESS), [&[0xa5; 4096][..], &gpu[4096..]].concat()).unwrap();
    fs::write(at("run/cut.roctap"), &gpu[..10_000]).unwrap();
    fs::write(at("run/empty.roctap"), "").unwrap();
    fs::write(at("run/noise.roctap"), [0xa5; 9000]).unwrap();
    symlink("loop.roctap", at("run/loop.roctap")).unwrap();
    assert!(Command::new("mkfifo").arg(at("run/pipe.roctap")).status().unwrap().success());

    let named = [
        &format!("{HEADLESS} is damaged: bytes 0 to 4095 are a damaged header"),
        "run/cut.roctap is damaged: bytes 10000 to 16383 are cut off",
        "run/directory.roctap: it is not a regular file",
        "run/empty.roctap: it has no roctap header and no chunk in its 0 bytes",
        "run/loop.roctap: Too many levels of symbolic links",
        "run/noise.roctap: it has no roctap header and no chunk in its 9000 bytes",
        "run/pipe.roctap: it is not a regular file",
    ];
    for command in commands() {
        let (status, stdout, stderr) = roctap(directory.path(), &command);
        // Reports wrap their lines.
        let said =
            Vec::from_iter(stdout.split_whitespace().chain(stderr.split_whitespace())).join(" ");
        assert!(status == 0 && !said.contains("sparse.roctap"), "{command}: {said}");
        named
            .iter()
            .for_each(|note| assert!(said.contains(note), "{command} lacks {note}: {said}"));
    }
    let report: Value =
        serde_json::from_str(&roctap(directory.path(), "report run --json").1).unwrap();
    let processes = report["processes"].as_array().unwrap().iter();
    let mut rows = Vec::from_iter(
        processes.map(|it| json!([it["calls"], it["kernels"], it["samples"], it["damage"]])),
    );
    rows.sort_by_key(Value::to_string);
    let damage = |file, begin, end, flaw| json!({"file": file, "places": [{"begin": begin, "end": end, "flaw": flaw}]});
    let expected = [
        json!([2, 0, 8, null]),
        json!([7, 2, 0, damage(HEADLESS, 0, 4096, "header")]),
        json!([7, 2, 0, damage("run/cut.roctap", 10_000, 16_384, "cut_off")]),
    ];
    assert_eq!(rows, expected);
    let folded = fs::read_to_string(at("folded")).unwrap();
    let count = |line: &str| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    assert_eq!(folded.lines().map(count).sum::<u64>(), 8, "{folded}");
}

#[test]
fn a_stray_file_does_not_hide_the_ranks_directories() {
    let directory = tempdir().unwrap();
    for (name, bytes) in ["run/0", "run/1.roctap"].into_iter().zip(good_files()) {
        fs::create_dir_all(directory.path().join(name)).unwrap();
        fs::write(directory.path().join(name).join("a.roctap"), bytes).unwrap();
    }
    fs::write(directory.path().join("run/stray.roctap"), "").unwrap();
    let (_, stdout, stderr) = roctap(directory.path(), "report run --json");
    assert_eq!(
        serde_json::from_str::<Value>(&stdout).unwrap()["processes"].as_array().unwrap().len(),
        2
    );
    assert_eq!(Vec::from_iter(stderr.matches("cannot read run/")).len(), 1, "{stderr}");
    assert!(stderr.contains("run/stray.roctap"), "{stderr}");
}

#[test]
fn damage_that_leaves_nothing_is_given_as_the_reason() {
    let directory = tempdir().unwrap();
    fs::create_dir(directory.path().join("run")).unwrap();
    fs::write(directory.path().join("run/a.roctap"), &good_files()[0][..4096]).unwrap();
    for command in commands() {
        let (_, stdout, stderr) = roctap(directory.path(), &command);
        assert!(
            (stdout + &stderr).contains("run/a.roctap is damaged: bytes 4096 to 16383"),
            "{command}: {stderr}"
        );
    }
}

#[test]
fn with_no_good_file_the_bad_ones_are_still_named() {
    let directory = tempdir().unwrap();
    fs::create_dir(directory.path().join("run")).unwrap();
    (10..22)
        .for_each(|it| fs::write(directory.path().join(format!("run/{it}.roctap")), "").unwrap());
    let (status, _, stderr) = roctap(directory.path(), "report run");
    assert!(
        (10..20).all(|it| stderr.contains(&format!("cannot read run/{it}.roctap"))),
        "{stderr}"
    );
    assert!(stderr.contains("nor can 2 more files be read"), "{stderr}");
    assert_eq!((status, stderr.lines().count()), (1, 11));
}

#[test]
fn a_flight_recorder_is_known_by_its_chunks() {
    let (directory, [_, mut sampled]) = (tempdir().unwrap(), good_files());
    sampled[..4096].fill(0);
    fs::write(directory.path().join("renamed.roctap"), sampled).unwrap();
    let (_, stdout, _) = roctap(directory.path(), "report renamed.roctap --json");
    let report: Value = serde_json::from_str(&stdout).unwrap();
    let process = &report["processes"][0];
    assert_eq!([&process["pid"], &process["samples"], &process["damaged_chunks"]], [100, 8, 1]);
    // The names of its calls are in another stream, which only a flight recorder's reader asks.
    assert_eq!(report["ranges"][0]["name"], "step");
}
