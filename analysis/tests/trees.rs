//! Call trees of known contents: their times, estimates and filters, and the summary's use of them.

mod compiled;
mod synthetic;

use std::fs;
use std::path::Path;

use roctap_analysis::trees::{Role, Totals};
use roctap_analysis::{Recording, Summary, Table};
use roctap_recording::Process;
use roctap_recording::read::process_files;
use roctap_recording::tree::{SiteKind, Tracing, TracingText};
use synthetic::tree::{ALONE, Tree, traced_image, traced_sample};
use synthetic::{image, process, thread};
use tempfile::tempdir;

fn summary(directory: &Path) -> Summary {
    Summary::of(&Recording::open(directory).unwrap())
}

fn summary_of(texts: &[(TracingText, &str)], script: impl FnOnce(&mut Tree)) -> Summary {
    let directory = tempdir().unwrap();
    let mut tree = Tree::new(traced_image(directory.path(), process(100)));
    tree.settings(ALONE, texts);
    script(&mut tree);
    summary(directory.path())
}

/// Calls, total and self time, and any estimate.
fn line(name: &str, totals: &Totals) -> String {
    let Totals { calls, total_ns, self_ns, estimated_ns, .. } = *totals;
    let estimate = if estimated_ns > 0 { format!(" ~{estimated_ns}") } else { String::new() };
    format!("{name} {calls} {total_ns} {self_ns}{estimate}")
}

fn outline(summary: &Summary) -> Vec<String> {
    let nodes = summary.trees().flat_map(|(_, tree)| &tree.nodes);
    nodes
        .map(|node| ".".repeat(node.depth as usize) + &line(&node.callee.name, &node.totals))
        .collect()
}

fn flat(summary: &Summary) -> Vec<String> {
    summary.functions.rows().iter().map(|(callee, totals)| line(&callee.name, totals)).collect()
}

fn counts<K: Ord>(table: &Table<K>) -> Vec<[u64; 3]> {
    table.rows().iter().map(|(_, row)| [row.calls, row.timed_calls(), row.total_ns]).collect()
}

#[test]
fn kernels_hang_under_their_launch_and_open_calls_end_last() {
    let directory = tempdir().unwrap();
    let main = traced_sample(directory.path(), process(100), ALONE, &[]);
    let summary = summary(directory.path());
    let expected = [
        "main 1 8000 3300",
        ".step 1 4000 1300",
        "..hipEventQuery 110 2200 2200 ~2000",
        "..hipLaunchKernel 1 500 500",
        "...scale(float*, int) 1 6000 6000",
        "...MEMORY_COPY_HOST_TO_DEVICE 1 50 50",
        ".late 0 400 400",
        ".=load\x1b[2J 1 300 100",
        "..late 1 200 200",
        ".hipDeviceSynchronize 1 0 0",
    ];
    assert_eq!(outline(&summary), expected);
    let threads: Vec<_> = summary.trees().map(|(_, it)| (it.thread, &*it.thread_name)).collect();
    assert_eq!(threads, [(main, "main")]);
    assert_eq!(flat(&summary)[3], "late 1 600 600");
}

#[test]
fn each_call_is_counted_once_whatever_records_it() {
    for (owns_api, is_summary_only) in [(true, false), (true, true), (false, false), (false, true)]
    {
        let directory = tempdir().unwrap();
        let tracing = Tracing { owns_api, is_summary_only, ..ALONE };
        traced_sample(directory.path(), process(100), tracing, &[]);
        if !owns_api {
            thread(image(directory.path(), process(100)), "main", |t| {
                t.roctx("RangePushA", 1, 1999, "step");
                t.call("hipLaunchKernel", 2, 2100, 2601);
                let launch = t.launch(1, 7, 2, 2200);
                t.finish(launch, 2300, 8300);
                t.copy(99, 2400, 2450);
                t.roctx("RangePop", 3, 6001, "");
                t.enter("hipDeviceSynchronize", 2, 9000);
            });
        }
        let summary = summary(directory.path());
        let (api, ranges): (&[_], &[_]) = if owns_api {
            (&[[110, 10, 2200], [1, 1, 500]], &[[1, 1, 4000], [1, 1, 600]])
        } else {
            (&[[1, 1, 501], [1, 1, 1], [1, 1, 1]], &[[1, 1, 4001]])
        };
        assert_eq!((&*counts(&summary.api), &*counts(&summary.ranges)), (api, ranges));
        assert_eq!([&summary.kernels, &summary.copies].map(counts), [[[1, 1, 6000]], [[1, 1, 50]]]);
        assert_eq!(Vec::from_iter(summary.copied_bytes.values()), [&4096]);
        let open = summary.open_calls.iter().map(|it| (&*it.name, it.correlation_id, it.start_ns));
        let id = if owns_api && is_summary_only { 0 } else { 2 };
        assert_eq!(Vec::from_iter(open), [("hipDeviceSynchronize", id, 9000)]);
    }
}

#[test]
fn an_open_call_ends_with_an_image_that_ended() {
    let directory = tempdir().unwrap();
    let recorder = traced_image(directory.path(), process(100));
    let mut tree = Tree::new(recorder);
    tree.settings(ALONE, &[]);
    tree.named(None, SiteKind::Range, "forever").open_since(5);
    recorder.finish();
    let path = process_files(directory.path()).unwrap().remove(0);
    let end_ns = roctap_recording::read::ProcessFile::open(&path).unwrap().end_ns.unwrap();
    let summary = summary(directory.path());
    assert_eq!(flat(&summary), [format!("forever 1 {0} {0}", end_ns - 5)]);
    assert_eq!((summary.open_ranges[0].start_ns, summary.ranges.rows().len()), (5, 0));
}

#[test]
fn a_path_with_no_probe_goes_by_its_function_or_its_timed_calls() {
    let summary = summary_of(&[], |tree| {
        let [a, b] = ["a", "b"].map(|name| tree.region(None, name).timed(&[1_000_000]));
        tree.region(Some(a), "f").throttled(1000, 8, 100);
        tree.region(Some(b), "f").timed(&[600]).throttled(100, 0, 0);
        tree.region(None, "unprobed").timed(&[10, 30]).throttled(50, 0, 0);
        tree.region(None, "once slow").timed(&[900_000]).throttled(2, 0, 0);
    });
    let expected = [
        "a 1 1000000 899200",
        ".f 1008 100800 100800 ~100000",
        "b 1 1000000 989400",
        ".f 101 10600 10600 ~10000",
        "once slow 3 920000 920000 ~20000",
        "unprobed 52 1040 1040 ~1000",
    ];
    assert_eq!(outline(&summary), expected);
}

#[test]
fn what_is_too_much_is_taken_evenly_from_each_skipped_call() {
    let summary = summary_of(&[], |tree| {
        let main = tree.region(None, "main").timed(&[300_000 + 2030]);
        tree.region(Some(main), "steady").throttled(100, 1, 2000);
        tree.region(Some(main), "tiny").throttled(9900, 1, 30);
    });
    let expected = [
        "main 1 302030 0",
        ".steady 101 200030 200030 ~198030",
        ".tiny 9901 102000 102000 ~101970",
    ];
    assert_eq!(outline(&summary), expected);
}

#[test]
fn estimates_fit_what_was_measured_around_and_inside_them() {
    let summary = summary_of(&[], |tree| {
        let measured = tree.region(None, "measured").timed(&[10_000]);
        tree.region(Some(measured), "plain").timed(&[3400]);
        let outer = tree.region(Some(measured), "outer").throttled(400, 10, 40);
        tree.region(Some(outer), "inner").throttled(400, 10, 20);
        tree.region(Some(measured), "other").throttled(400, 10, 20);
        let skipped = tree.region(None, "skipped").throttled(10, 10, 10);
        tree.region(Some(skipped), "rare").timed(&[5000]);
    });
    let expected = [
        "measured 1 10000 0",
        ".outer 410 6400 0 ~6000",
        "..inner 410 6400 6400 ~6200",
        ".plain 1 3400 3400",
        ".other 410 200 200",
        "skipped 20 5000 0 ~4900",
        ".rare 1 5000 5000",
    ];
    assert_eq!(outline(&summary), expected);
}

#[test]
fn recursion_counts_once_in_a_flat_total() {
    let summary = summary_of(&[], |tree| {
        let mut parent = None;
        for (name, ns) in [("f", 100), ("g", 70), ("f", 30)] {
            let at = tree.region(parent, name).timed(&[ns]);
            tree.measure(at, "page_faults", &[ns / 10]);
            parent = Some(at);
        }
    });
    assert_eq!(flat(&summary), ["f 2 100 60", "g 1 70 40"]);
    let faults = summary.functions.rows()[0].1.measured("page_faults").unwrap().clone();
    assert_eq!((faults.values.calls, faults.total, faults.own, faults.unit()), (2, 10, 6, "count"));
}

#[test]
fn folded_calls_keep_their_flat_times() {
    let summary = summary_of(&[], |tree| {
        let main = tree.region(None, "main").timed(&[1000]);
        let [f, g] = ["f", "g"].map(|name| tree.site(SiteKind::Region, name, 0));
        tree.path(Some(main), f, Role::Folded).timed(&[801]);
        let gathering = tree.path(None, f, Role::Gathering);
        tree.path(Some(gathering), f, Role::FoldedRecursive).timed(&[500, 300]);
        tree.path(Some(gathering), g, Role::Folded).timed(&[200]);
    });
    assert_eq!(flat(&summary), ["main 1 1000 199", "f 3 801 601", "g 1 200 200"]);
    assert_eq!(
        outline(&summary)[1..],
        [".f 1 801 301", "f 0 500 0", ".f 2 300 300", ".g 1 200 200"]
    );
}

#[test]
fn what_the_patterns_leave_out_becomes_its_callers_own_time() {
    let script = |tree: &mut Tree| {
        let main = tree.region(None, "main").timed(&[1000]);
        let wrapper = tree.region(Some(main), "wrapper").timed(&[600]);
        let inner = tree.region(Some(wrapper), "work").timed(&[400]);
        tree.region(Some(main), "work").timed(&[100]);
        tree.named(Some(wrapper), SiteKind::Call, "HIP_RUNTIME_API:hipFree").timed(&[50]);
        tree.named(Some(main), SiteKind::StartedRange, "wrapped").timed(&[9000]);
        for (at, faults) in [(main, 10), (wrapper, 7), (inner, 4)] {
            tree.measure(at, "page_faults", &[faults]);
        }
    };
    let summary = summary_of(&[(TracingText::Exclude, "^wrap|hip")], script);
    assert_eq!(outline(&summary), ["main 1 1000 450", ".work 2 500 500", ".hipFree 1 50 50"]);
    assert_eq!(summary.functions.rows()[0].1.measurements[0].own, 6);
    assert_eq!(summary.ranges.rows().len(), 0);
    let summary = summary_of(&[(TracingText::Include, "work")], script);
    assert_eq!(outline(&summary), ["work 2 500 500", "hipFree 1 50 50"]);
}

#[test]
fn the_highest_revision_of_the_settings_holds() {
    let summary = summary_of(&[(TracingText::Exclude, "a")], |tree| {
        tree.settings(Tracing { revision: 3, ..ALONE }, &[(TracingText::Exclude, "b")]);
        tree.settings(Tracing { revision: 2, ..ALONE }, &[(TracingText::Exclude, "c")]);
        for name in ["a", "b", "c"] {
            tree.region(None, name).timed(&[1]);
        }
    });
    assert_eq!(flat(&summary), ["a 1 1 1", "c 1 1 1"]);
}

#[test]
fn a_tree_may_be_deeper_than_any_stack() {
    let depth = 100_000;
    let summary = summary_of(&[(TracingText::Exclude, "g")], |tree| {
        (0..depth).fold(None, |parent, level| {
            Some(tree.region(parent, ["f", "g"][level as usize % 2]).timed(&[depth - level]))
        });
    });
    assert_eq!(flat(&summary), ["f 50000 100000 100000"]);
    assert_eq!(summary.processes[0].trees[0].nodes[49_999].depth, 49_999);
}

#[test]
fn a_function_is_one_place_in_one_build() {
    let directory = tempdir().unwrap();
    for (file, name) in [("a.c", "main"), ("b.c", "other")] {
        let source =
            format!("static int same(void) {{ return 0; }} int {name}(void) {{ return same(); }}");
        fs::write(directory.path().join(file), source).unwrap();
    }
    compiled::shell(directory.path(), "gcc -Wl,--build-id a.c b.c -o app; cp app copy");
    for (pid, file) in [(100, "app"), (101, "copy")] {
        let path = directory.path().join(file);
        let mut tree = Tree::new(traced_image(directory.path(), process(pid)));
        for (offset, ns) in compiled::offsets(&path, "same").into_iter().zip([10, 20]) {
            let site = tree.function(compiled::recorded(&compiled::module(&path)), offset);
            tree.path(None, site, Role::Exact).timed(&[ns]);
        }
    }
    assert_eq!(flat(&summary(directory.path())), ["same 2 40 40", "same 2 20 20"]);
}

#[test]
fn a_summary_does_not_read_a_timeline_that_it_does_not_need() {
    let directory = tempdir().unwrap();
    let recorder = traced_image(directory.path(), process(100));
    let mut tree = Tree::new(recorder);
    tree.settings(ALONE, &[]);
    tree.region(None, "f").timed(&[1]);
    let id = tree.table.id();
    thread(recorder, "main", |t| {
        t.write(roctap_recording::Record::Tree { id, is_timeline: true });
        t.call("hipInit", 1, 1, 2);
        t.launch(1, 7, 1, 1);
    });
    let recording = Recording::open(directory.path()).unwrap();
    let found = [Summary::of, Summary::with_timelines].map(|of| of(&recording).open_kernels.len());
    assert_eq!(found, [0, 1]);
}

#[test]
fn a_later_stream_does_not_undo_the_renaming_of_its_thread() {
    let directory = tempdir().unwrap();
    let recorder = traced_image(directory.path(), process(100));
    thread(recorder, "first", |t| {
        let mut tree = Tree::new(recorder);
        tree.region(None, "f").timed(&[1]);
        tree.table.write(&roctap_recording::Record::ThreadName(b"second"));
        t.restart();
    });
    assert_eq!(summary(directory.path()).processes[0].trees[0].thread_name, "second");
}

#[test]
fn a_call_that_exec_cut_short_lasts_until_the_next_image_begins() {
    let directory = tempdir().unwrap();
    let mut tree = Tree::new(traced_image(directory.path(), process(100)));
    tree.region(None, "replace").open_since(1000);
    let next = Process { exec_count: 1, image_id: 1, start_ns: 8000, ..process(100) };
    traced_image(directory.path(), next).finish();
    assert_eq!(summary(directory.path()).functions.rows()[0].1.total_ns, 7000);
}

#[test]
fn only_what_is_often_called_is_near_the_threshold() {
    for (throttle_count, least) in [(10_000, 100), (0, 100), (20, 20)] {
        let summary = summary_of(&[], |tree| {
            tree.settings(Tracing { revision: 2, throttle_count, ..ALONE }, &[]);
            tree.region(None, "rare").timed(&vec![50_000; least - 1]);
            tree.region(None, "near").timed(&vec![50_000; least]);
            tree.region(None, "slow").timed(&vec![100_000; least]);
        });
        let rows = summary.functions.rows().into_iter().filter(|row| row.1.is_near_threshold());
        assert_eq!(rows.map(|(callee, _)| &callee.name).collect::<Vec<_>>(), ["near"]);
    }
}
