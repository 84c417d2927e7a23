//! The fuzz targets, on their seeds and on seeded changes to them.

use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::TestRunner;
use roctap_fuzz::{CHOICES, EXTREMES, TARGETS, Target, listing, put_number, seeds};

use crate::{roctap, seeded};

#[derive(Clone, Debug)]
enum Change {
    Cut,
    Byte(u8),
    /// A number in the text or, if there is no text, a word of this many bytes.
    Number(u64, usize),
}

fn changes() -> impl Strategy<Value = Vec<(Index, Change)>> {
    let number = (select(&EXTREMES), select(&[2, 4, 8])).prop_map(|it| Change::Number(it.0, it.1));
    let change =
        prop_oneof![1 => Just(Change::Cut), 4 => any::<u8>().prop_map(Change::Byte), 20 => number];
    prop::collection::vec((any::<Index>(), change), 1..8)
}

fn changed(seed: &[u8], changes: &[(Index, Change)]) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for (at, change) in changes {
        // Most of a binary file is padding.
        let used = Vec::from_iter((0..bytes.len()).filter(|&it| bytes[it] != 0));
        match *change {
            _ if used.is_empty() => {}
            Change::Cut => bytes.truncate(*at.get(&used)),
            Change::Byte(byte) => bytes[*at.get(&used)] = byte,
            Change::Number(number, width) => {
                put_number(&mut bytes, at.index(1 << 32), number, width)
            }
        }
    }
    bytes
}

pub fn target(name: &str) -> &'static Target {
    TARGETS.iter().find(|target| target.name == name).unwrap()
}

/// A seed that gives nothing would leave the fuzzer at the door.
#[test]
fn each_seed_gives_its_events_or_symbols() {
    let found =
        TARGETS.map(|it| (it.name, Vec::from_iter((it.seeds)().iter().map(|seed| (it.run)(seed)))));
    let [others @ .., (_, symbols)] = &found;
    let expected: [(&str, &[u64]); 10] = [
        ("file", &[9, 117, 10, 7, 7]),
        ("records", &[9, 117, 10, 14]),
        ("kineto", &[10]),
        ("gzip", &[10, 10, 15]),
        ("rocprof-csv", &[15]),
        ("rocprof-json", &[15]),
        ("rocpd", &[15]),
        ("omnitrace", &[6]),
        ("elf-disk", &[6; 3]),
        ("elf-loaded", &[3; 3]),
    ];
    assert_eq!(*others, expected.map(|(name, counts)| (name, counts.to_vec())));
    // How many lookups hit a function depends on the compiler.
    assert!(symbols.iter().all(|&count| count > 0), "{symbols:?}");
}

#[test]
fn each_export_takes_each_recording() {
    let Target { run, seeds, .. } = target("records");
    for seed in seeds() {
        let longer = (0..CHOICES).map(|lines| run(&[&seed[..], &vec![b'\n'; lines]].concat()));
        assert_eq!(Vec::from_iter(longer), [run(&seed); CHOICES]);
    }
}

fn survives(name: &str, cases: u32) {
    let Target { run, seeds, .. } = target(name);
    let seeds = seeds();
    let check = |(seed, changes): (Index, Vec<_>)| {
        run(&changed(&seeds[seed.index(seeds.len())], &changes));
        Ok(())
    };
    TestRunner::new(seeded(cases)).run(&(any::<Index>(), changes()), check).unwrap();
}

#[test]
fn changed_recordings_are_survived() {
    survives("file", 60);
    survives("records", 200);
}

/// The command's own arithmetic is in no target.
#[test]
fn changed_recordings_are_printed() {
    const REPORTS: [&str; 5] = [
        "report run --all",
        "report run --json",
        "report run --tree --bottom-up --timeline",
        "critical-path run --events --what-if e=2",
        "critical-path run --json --range step",
    ];
    let seeds = seeds::listings();
    let check = |(seed, changes): (Index, Vec<_>)| {
        let directory = tempfile::tempdir()?;
        let run = directory.path().join("run");
        fs::create_dir(&run)?;
        listing::write(&changed(&seeds[seed.index(seeds.len())], &changes), &run);
        // It fails at a panic or a signal.
        REPORTS.iter().for_each(|words| _ = roctap(directory.path(), words));
        Ok(())
    };
    TestRunner::new(seeded(12)).run(&(any::<Index>(), changes()), check).unwrap();
}

#[test]
fn changed_traces_are_survived() {
    for name in ["kineto", "gzip", "rocprof-csv", "rocprof-json", "rocpd", "omnitrace"] {
        survives(name, 20);
    }
}

#[test]
fn changed_libraries_are_survived() {
    survives("elf-disk", 300);
    survives("elf-loaded", 600);
    survives("symbols", 60);
}
