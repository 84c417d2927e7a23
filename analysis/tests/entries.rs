//! The entries of recordings of known contents, and searches among them.

mod synthetic;

use std::ops::{Bound, RangeBounds};
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use roctap_analysis::entries::{Entries, Entry};
use roctap_analysis::{Kind, Recording};
use synthetic::tree::{Tree, traced_image};
use synthetic::{image, process, thread};
use tempfile::tempdir;

fn entries(directory: &Path) -> Entries {
    let recording = Recording::open(directory).unwrap();
    Entries::of(&recording.images().next().unwrap().unwrap()).unwrap()
}

/// Each entry's times, its kind, and its name after those of its ancestors.
fn lines(entries: &Entries) -> Vec<String> {
    let line = |(id, entry): (usize, &Entry)| {
        let mut names: Vec<_> = entries.ancestors(entry).map(|it| &*it.name).collect();
        assert_eq!((entry.id, entry.depth as usize), (id, names.len()));
        names.reverse();
        names.push(&entry.name);
        let end = if entry.is_finished { "" } else { "+" };
        let Entry { begin_ns, end_ns, kind, .. } = entry;
        format!("{begin_ns}-{end_ns}{end} {} {}", kind.name(), names.join(" > "))
    };
    entries.all().iter().enumerate().map(line).collect()
}

#[test]
fn everything_has_its_parent_and_its_place() {
    let directory = tempdir().unwrap();
    let [main, worker] = synthetic::sample(directory.path(), process(100));
    let entries = entries(directory.path());
    let expected = [
        "1001-2001 range step",
        "1050-2100 range =load, \"a\"\n\x1b[2J",
        "1060-1067 api ncclAllReduce",
        "1070-1070 range ready",
        "1080-1081 api roctxNameOsThread",
        "1091-2300+ range forever",
        "1100-1200 api step > hipMemcpyAsync",
        "1110-1130 api step > hipMemcpyAsync > hsa_signal_create",
        "1150-1650 copy step > hipMemcpyAsync > MEMORY_COPY_HOST_TO_DEVICE",
        "1300-1340 api step > hipGraphLaunch",
        "1400-1600 kernel step > hipGraphLaunch > scale(float*, int)",
        "1400-1410 api step > hipMemsetAsync",
        "1500-1900 kernel step > hipGraphLaunch > scale(float*, int)",
        "1900-1950 copy step > hipMemsetAsync > __amd_rocclr_fillBufferAligned",
        "2200-2230 api hipLaunchKernel",
        "2210-2300+ kernel hipLaunchKernel > scale(float*, int)",
        "2300-2300+ api hipDeviceSynchronize",
    ];
    assert_eq!(lines(&entries), expected);
    let ids = |id: usize| {
        let Entry { pid, thread, gpu, queue, correlation_id, .. } = entries.all()[id];
        (pid, thread, gpu, queue, correlation_id)
    };
    assert_eq!(ids(2), (100, worker, None, None, 102));
    assert_eq!(ids(8), (100, main, Some(0), None, 2));
    assert_eq!(ids(10), (100, main, Some(0), Some(1), 4), "another thread saw it finish");

    let running = entries.query(1600..=1600, |entry| entry.kind == Kind::Kernel);
    assert_eq!(running.map(|entry| entry.id).collect::<Vec<_>>(), [10, 12]);
}

#[test]
fn two_plugins_nest_by_time_and_a_skewed_kernel_keeps_its_parent() {
    let directory = tempdir().unwrap();
    let api = image(directory.path(), process(100));
    let tracer = traced_image(directory.path(), process(100));
    thread(api, "main", |t| {
        t.symbol(7, "early");
        t.call("hipLaunchKernel", 1, 20, 30);
        let launch = t.launch(1, 7, 1, 25);
        t.finish(launch, 5, 8);
        t.copy(0, 40, 45);
        t.call("hipFree", 0, 50, 50);
        t.call("hipMalloc", 3, 55, 70);

        t.stream = roctap_recording::write::Stream::new(tracer);
        let mut tree = Tree::new(tracer);
        let [outer, inner, last] = ["outer", "inner", "last"].map(|it| tree.region(None, it).site);
        tree.draw_on(t);
        t.stream.enter_frame(outer, false, 20);
        t.stream.enter_frame(inner, false, 20);
        t.stream.exit_frame(false, 30);
        t.stream.exit_frame(false, 30);
        t.stream.enter_frame(last, false, 40);
        t.stream.exit_frame(false, 60);
    });
    let expected = [
        "5-8 kernel outer > inner > hipLaunchKernel > early",
        "20-30 region outer",
        "20-30 region outer > inner",
        "20-30 api outer > inner > hipLaunchKernel",
        "40-60 region last",
        "40-45 copy MEMORY_COPY_HOST_TO_DEVICE",
        "50-50 api last > hipFree",
        "55-70 api hipMalloc",
    ];
    assert_eq!(lines(&entries(directory.path())), expected);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(6), ..Default::default() })]

    #[test]
    fn a_search_finds_what_trying_every_instant_does(
        copies in prop::collection::vec((0..200u64, prop_oneof![200 => 0..3u64, 1 => 0..200u64]), 0..900),
        bounds in prop::collection::vec((0..3usize, 0..220u64, 0..3usize, 0..220u64), 40),
    ) {
        let directory = tempdir().unwrap();
        thread(image(directory.path(), process(100)), "main", |t| {
            copies.iter().zip(0..).for_each(|(&(ns, length), id)| t.copy(id, ns, ns + length));
        });
        let entries = entries(directory.path());
        prop_assert_eq!(entries.all().len(), copies.len());
        let bound = |kind: usize, ns| [Bound::Included(ns), Bound::Excluded(ns), Bound::Unbounded][kind];
        let extremes = [(1, u64::MAX, 2, 0), (2, 0, 1, 0), (0, 0, 0, u64::MAX)];
        for (low, low_ns, high, high_ns) in bounds.into_iter().chain(extremes) {
            let time = (bound(low, low_ns), bound(high, high_ns));
            let is_wanted = |entry: &Entry| !entry.correlation_id.is_multiple_of(3);
            let is_found =
                |it: &&Entry| is_wanted(it) && (it.begin_ns..=it.end_ns).any(|ns| time.contains(&ns));
            prop_assert!(entries.query(time, is_wanted).eq(entries.all().iter().filter(is_found)));
        }
    }
}
