//! Every view and export of random samples agrees with a plain count of them, and damage to them
//! never makes a command fail.

mod running;
#[path = "../../analysis/tests/synthetic/mod.rs"]
mod synthetic;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use roctap_recording::read::process_files;
use roctap_recording::samples::{Cut, Quantity, Sample, State};
use running::Run;
use serde_json::Value;
use synthetic::samples::{BOTH_CLOCKS, MS, Sampler, run_of};
use synthetic::{image, process, thread};

const NAMES: [&str; 4] = ["main", "solve", "step", "step2"];
const VIEWS: [&str; 3] = ["--tree", "--bottom-up", "--timeline=7"];

/// A run of samples: its functions, whether it is blocked and whether cut, its count and its faults.
type Drawn = (Vec<usize>, bool, bool, u64, Option<u64>);

fn threads() -> impl Strategy<Value = Vec<Vec<Drawn>>> {
    let flags = (any::<bool>(), prop::bool::weighted(0.1));
    let run = (vec(0..NAMES.len(), 1..7), flags, 1..6_u64, prop::option::of(0..100_u64));
    let run =
        run.prop_map(|(stack, (blocked, cut), count, faults)| (stack, blocked, cut, count, faults));
    vec(vec(run, 1..30), 1..4)
}

fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(5);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// The ranges `early` and `late` meet at `split_ms`. Also gives each sample's stack as it is shown.
fn record(threads: &[Vec<Drawn>], split_ms: u64) -> (Run, Vec<(Vec<&'static str>, Sample)>) {
    let (run, mut written) = (Run::new(), Vec::new());
    thread(image(&run.input(), process(100)), "app", |t| {
        t.roctx_with_id("RangeStartA", 1, 0, "early", Some(1));
        t.roctx_with_id("RangeStartA", 2, split_ms * MS - 1, "late", Some(2));
        t.roctx_with_id("RangeStop", 3, split_ms * MS, "", Some(1));
    });
    let mut sampler = Sampler::new(&run.input(), process(100), BOTH_CLOCKS, "page_faults");
    for (runs, id) in threads.iter().zip(100..) {
        sampler.thread(id, "app").reading(Quantity::GpuBusy, id, 1, 50);
        let mut time_ms = 0;
        for &(ref functions, is_blocked, is_cut, count, faults) in runs {
            let state = if is_blocked { State::Blocked } else { State::Running };
            time_ms += run_of(state, count, 0).wall_ns / MS;
            let mut sample = run_of(state, count, time_ms);
            sample.cut = if is_cut { Cut::Depth } else { Cut::Whole };
            sample.measurements[0] = faults;
            let mut names: Vec<_> = functions.iter().map(|&it| NAMES[it]).collect();
            sampler.sample(sample, &names.join(" "));
            names.splice(..0, is_cut.then_some("[truncated]"));
            written.push((names, sample));
        }
    }
    (run, written)
}

/// Samples, CPU time, wall time and faults.
type Sums = [u64; 4];

fn sums(weights: &Value) -> Sums {
    let faults = &weights["measurements"]["page_faults"];
    [&weights["samples"], &weights["cpu_ns"], &weights["wall_ns"], faults]
        .map(|it| it.as_u64().unwrap_or(0))
}

fn add_up<K: Ord>(all: impl IntoIterator<Item = (K, Sums)>) -> BTreeMap<K, Sums> {
    let mut table = BTreeMap::<K, Sums>::new();
    for (key, more) in all.into_iter().filter(|(_, more)| *more != [0; 4]) {
        table.entry(key).or_default().iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
    }
    table
}

/// One side of each row, by its path from the top. Rows with no depth are all at the top.
fn by_path<'a>(rows: &'a Value, side: &'a str) -> impl Iterator<Item = (String, Sums)> {
    rows.as_array().unwrap().iter().scan(Vec::new(), move |path, row| {
        path.truncate(row["depth"].as_u64().unwrap_or(0) as usize);
        path.push(row["name"].as_str().unwrap());
        Some((path.join(";"), sums(&row[side])))
    })
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn views_and_exports_agree_with_a_plain_count(threads in threads(), split_ms in 1..300_u64) {
        let (run, written) = record(&threads, split_ms);
        let count = |keys: &dyn Fn(&[&str]) -> BTreeSet<String>| {
            add_up(written.iter().flat_map(|(names, it)| {
                let sums = [it.count, it.cpu_ns, it.wall_ns, it.measurements[0].unwrap_or(0)];
                keys(names).into_iter().map(move |key| (key, sums))
            }))
        };
        let prefixes = |names: &[&str]| (1..=names.len()).map(|end| names[..end].join(";")).collect();
        let stacks = count(&|names| [names.join(";")].into());
        let leaves = count(&|names| [names[names.len() - 1].into()].into());
        let anywhere = count(&|names| names.iter().map(|&name| name.into()).collect());
        let outward = count(&|names| prefixes(&Vec::from_iter(names.iter().rev().copied())));

        let merged = run.json(&VIEWS)["sampling"].take();
        let apart = run.json(&[&VIEWS[..], &["--per-thread"]].concat())["sampling"].take();
        let halves = ["early", "late"].map(|range| run.json(&[&VIEWS[..], &["--range", range]].concat()));
        let halves = halves.map(|mut report| report["sampling"].take());
        for groups in [&[merged][..], apart["threads"].as_array().unwrap(), &halves] {
            let view = |view, side| add_up(groups.iter().flat_map(|it| by_path(&it[view], side)));
            prop_assert_eq!(&view("tree", "self"), &stacks);
            prop_assert_eq!(view("tree", "total"), count(&prefixes));
            prop_assert_eq!(&view("functions", "self"), &leaves);
            prop_assert_eq!(&view("functions", "total"), &anywhere);
            prop_assert_eq!(&view("bottom_up", "total"), &outward);
            let buckets = groups.iter().flat_map(|it| it["timeline"].as_array().unwrap());
            prop_assert_eq!(&add_up(buckets.flat_map(|it| by_path(&it["functions"], "self"))), &leaves);
        }

        let mut lines: Vec<_> = stacks.iter().map(|(stack, sums)| format!("{stack} {}", sums[0])).collect();
        lines.sort();
        prop_assert_eq!(run.folded(&[]), lines);
        let sheet = fs::read_to_string(run.export("csv", &[]).0.join("sample_stats.csv")).unwrap();
        let totals = sheet.lines().skip(1).map(|line| {
            let cells: Vec<_> = line.split(',').collect();
            let total = |column: usize| cells.get(column).and_then(|it| it.parse().ok()).unwrap_or(0);
            (cells[0].trim_matches('"').to_owned(), [5, 7, 9, 11].map(total))
        });
        prop_assert_eq!(add_up(totals), anywhere);
    }
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn damage_never_makes_a_command_fail(
        threads in threads(),
        damage in vec((any::<prop::sample::Index>(), any::<u8>()), 1..12),
    ) {
        let (run, _) = record(&threads, 50);
        let path = process_files(&run.input()).unwrap().remove(0);
        let mut bytes = fs::read(&path).unwrap();
        let used: Vec<_> = (4096..bytes.len()).filter(|&at| bytes[at] != 0).collect();
        damage.iter().for_each(|(at, byte)| bytes[*at.get(&used)] = *byte);
        fs::write(&path, bytes).unwrap();
        run.text(&[&VIEWS[..], &["--per-thread"]].concat());
        run.export("perfetto", &[]);
    }
}

#[test]
fn the_greatest_values_saturate() {
    let run = Run::sampled(BOTH_CLOCKS, "", |s| {
        s.thread(100, "app");
        for (time_ns, state) in
            [(u64::MAX, State::Blocked), (0, State::Kernel), (u64::MAX, State::Running)]
        {
            let (count, cpu_ns, wall_ns) = (u64::MAX, u64::MAX, u64::MAX);
            s.sample(
                Sample { time_ns, state, count, cpu_ns, wall_ns, ..Sample::default() },
                "main",
            );
        }
    });
    assert_eq!(sums(&run.json(&VIEWS)["sampling"]["total"]), [u64::MAX, u64::MAX, u64::MAX, 0]);
    assert_eq!(run.folded(&[])[0], format!("main {}", u64::MAX));
    assert!(run.text(&VIEWS).contains("100.0%"));
}
