//! What a visitor is given for a recording of known contents.

mod synthetic;

use std::path::Path;

use roctap_analysis::{Call, Dispatch, Image, Launch, Outcome, Range, Recording, Visitor};
use roctap_recording::Process;
use roctap_recording::write::Depth;
use synthetic::{Thread, image, process, thread};
use tempfile::tempdir;

#[derive(Default)]
struct Log {
    calls: Vec<String>,
    ranges: Vec<String>,
    kernels: Vec<String>,
}

impl Visitor for Log {
    fn call_ended(&mut self, call: &Call, outcome: Outcome, _message: &[u8]) {
        self.calls.push(format!("{} {} {outcome:?}", call.operation.name, call.start_ns));
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        self.ranges.push(format!("{} {} {end_ns:?}", range.name, range.start_ns));
    }

    fn kernel(&mut self, dispatch: &Dispatch) {
        self.kernels.push(format!("finished {}", dispatch.launch.dispatch_id));
    }

    fn open_kernel(&mut self, launch: &Launch) {
        self.kernels.push(format!("open {}", launch.dispatch_id));
    }
}

fn images(directory: &Path) -> Vec<Image> {
    Recording::open(directory).unwrap().images().map(Result::unwrap).collect()
}

fn log(image: &Image) -> Log {
    let mut log = Log::default();
    image.visit(&mut log).unwrap();
    log
}

fn log_of_threads(scripts: &[fn(&mut Thread)]) -> Log {
    let directory = tempdir().unwrap();
    let recorder = image(directory.path(), process(100));
    for script in scripts {
        thread(recorder, "t", script);
    }
    log(&images(directory.path())[0])
}

#[test]
fn every_entry_gets_one_outcome() {
    let log = log_of_threads(&[|t| {
        // The return from a `fork` that was called in the parent.
        t.exit(Depth(1), 5);
        let outer = t.enter("hipA", 1, 10);
        t.call("hsa_b", 2, 11, 12);
        t.enter("hsa_jumped_over", 3, 13);
        t.exit(outer, 20);
        t.call("hipBackwards", 4, 30, 25);
        t.enter("hipC", 5, 40);
        t.enter("hsa_d", 6, 41);
    }]);
    let expected = [
        "hsa_b 11 Returned(12)",
        "hsa_jumped_over 13 Abandoned(20)",
        "hipA 10 Returned(20)",
        "hipBackwards 30 Returned(30)",
        "hsa_d 41 Unfinished",
        "hipC 40 Unfinished",
    ];
    assert_eq!(log.calls, expected);
}

#[test]
fn pushed_ranges_belong_to_their_thread_across_its_streams() {
    let log = log_of_threads(&[
        |t| {
            t.roctx("RangePop", 1, 0, "");
            t.roctx("RangePushA", 2, 10, "unclosed");
            t.roctx("RangePushA", 3, 20, "outer");
            t.roctx("RangePushA", 4, 30, "inner");
            t.roctx("MarkA", 5, 35, "mark");
            t.roctx("RangePop", 6, 40, "");
            t.restart();
            t.roctx("RangePop", 7, 50, "");
        },
        |t| t.roctx("RangePop", 8, 60, ""),
    ]);
    let expected =
        ["mark 35 Some(35)", "inner 31 Some(40)", "outer 21 Some(50)", "unclosed 11 None"];
    assert_eq!(log.ranges, expected);
}

#[test]
fn started_ranges_stop_by_id_in_any_stream() {
    let log = log_of_threads(&[
        |t| {
            t.roctx_with_id("RangeStop", 1, 5, "", Some(4));
            t.roctx_with_id("RangeStartA", 2, 10, "a", Some(1));
            t.roctx_with_id("RangeStartA", 3, 20, "stopped later", Some(2));
            t.roctx_with_id("RangeStop", 4, 30, "", Some(1));
            t.roctx_with_id("RangeStop", 5, 35, "", Some(1));
            t.roctx_with_id("RangeStop", 6, 70, "", Some(3));
        },
        |t| {
            t.roctx_with_id("RangeStop", 7, 40, "", Some(2));
            t.roctx_with_id("RangeStartA", 8, 50, "stopped earlier", Some(3));
            t.roctx_with_id("RangeStartA", 9, 60, "stopped too soon", Some(4));
        },
    ]);
    let expected = [
        "a 11 Some(30)",
        "stopped later 21 Some(40)",
        "stopped earlier 51 Some(70)",
        "stopped too soon 61 None",
    ];
    assert_eq!(log.ranges, expected);
}

#[test]
fn a_launch_is_open_only_if_no_stream_finishes_it() {
    fn finish(t: &mut Thread, dispatch_id: u64) {
        t.finish(Launch { dispatch_id, ..Launch::default() }, 10, 20);
    }
    let log = log_of_threads(&[
        |t| finish(t, 63),
        |t| {
            for dispatch_id in [63, 64, 65, 127] {
                t.launch(dispatch_id, 7, 1, 5);
            }
        },
        |t| finish(t, 65),
    ]);
    assert_eq!(log.kernels, ["finished 63", "open 64", "open 127", "finished 65"]);
}

#[test]
fn a_running_process_is_seen_as_it_was_when_opened() {
    let directory = tempdir().unwrap();
    thread(image(directory.path(), process(100)), "t", |t| {
        let depth = t.enter("hipLaunchKernel", 1, 10);
        let launch = t.launch(1, 7, 1, 11);
        let before = images(directory.path());
        t.exit(depth, 20);
        t.finish(launch, 30, 40);

        let (before, after) = (log(&before[0]), log(&images(directory.path())[0]));
        assert_eq!([before.calls, before.kernels], [["hipLaunchKernel 10 Unfinished"], ["open 1"]]);
        assert_eq!(
            [after.calls, after.kernels],
            [["hipLaunchKernel 10 Returned(20)"], ["finished 1"]]
        );
    });
}

#[test]
fn an_image_that_called_exec_is_complete() {
    let directory = tempdir().unwrap();
    // More than ten, as file names sort `10` before `2`.
    for image_id in 0..12 {
        image(directory.path(), Process { image_id, ..process(100) });
    }
    image(directory.path(), Process { host: "node2".into(), exec_count: 12, ..process(100) });
    image(directory.path(), process(101)).finish();

    let images = images(directory.path());
    let incomplete = images.iter().filter(|image| !image.complete).map(|image| &image.process);
    let incomplete: Vec<_> = incomplete.map(|p| (&*p.host, p.exec_count)).collect();
    assert_eq!((images.len(), incomplete), (14, vec![("node1", 11), ("node2", 12)]));
}

#[test]
fn only_the_kernels_that_never_finish_are_open_among_many_that_finish_elsewhere() {
    // The first two have the same count and sum as two that finish with no launch.
    const OPEN: [u64; 4] = [20_001, 20_004, 49_151, 49_152];
    const UNLAUNCHED: [u64; 2] = [20_002, 20_003];
    fn finish(t: &mut Thread, parity: u64) {
        for dispatch_id in (0..70_000).filter(|id| id % 2 == parity && !OPEN.contains(id)) {
            t.finish(Launch { dispatch_id, ..Launch::default() }, 5, 6);
        }
    }
    let log = log_of_threads(&[
        |t| finish(t, 0),
        |t| {
            (0..70_000)
                .filter(|id| !UNLAUNCHED.contains(id))
                .for_each(|id| _ = t.launch(id, 1, id, 1))
        },
        |t| finish(t, 1),
    ]);
    let open = log.kernels.into_iter().filter(|it| it.starts_with("open"));
    assert_eq!(Vec::from_iter(open), OPEN.map(|id| format!("open {id}")));
}

#[test]
fn an_image_that_is_opened_again_has_the_names_of_its_later_chunks() {
    let directory = tempdir().unwrap();
    let id = thread(image(directory.path(), process(100)), "main", |t| {
        let mut ids = 1..;
        let mut fill = |t: &mut Thread| {
            ids.by_ref()
                .take(20_000)
                .for_each(|id| t.call("hipInit", id, 1000 * id, 1000 * id + 500));
        };
        fill(t);
        t.symbol(7, "late");
        fill(t);
        t.roctx("NameOsThread", 50_000, 40_000_600, "first");
        fill(t);
        t.roctx("NameOsThread", 70_000, 70_000_000, "second");
    });
    let recording = Recording::open(directory.path()).unwrap();
    for _ in 0..2 {
        let image = recording.images().next().unwrap().unwrap();
        let (kernel, thread) = (image.catalog.kernel(7).name(), image.catalog.thread_name(id));
        assert_eq!((kernel, thread, log(&image).calls.len()), ("late", Some("second"), 60_002));
        assert!(image.has_events());
    }
}
