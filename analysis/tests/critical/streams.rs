//! Launches, streams, events, synchronization and copies.

use roctap_recording::links::{Act, GpuStream};

use crate::script::*;

/// The two-stream workload, with its milliseconds as hundreds of microseconds.
fn workload() -> Run {
    let mut s = Script::new();
    s.launch(0, A, "produce", (10, 2010)).at(1, Act::RecordEvent { stream: A, event: 7 });
    s.launch(2, A, "side", (2012, 3012)).launch(3, B, "early", (13, 413));
    s.at(4, Act::WaitEvent { stream: B, event: 7 }).launch(5, B, "consume", (2015, 5015));
    s.at(6, Act::RecordEvent { stream: B, event: 7 }).at(7, Act::WaitEvent { stream: A, event: 7 });
    s.launch(8, A, "finish", (5020, 5520)).sync_all((9, 5540)).at(5600, Act::Exit).run()
}

#[test]
fn every_instant_goes_to_work_or_to_a_gap_with_its_cause() {
    let answer = workload().whole();
    assert_eq!(
        path(&answer),
        "launch latency 10, produce 2000, queueing 5, consume 3000, queueing 5, finish 500, \
         wake-up 20, thread 1 60"
    );
    assert_eq!(["early", "side", "consume"].map(|it| slack(&answer, it)), [1597, 2003, 0]);
    let places: Vec<_> =
        answer.by_place.iter().map(|(it, ns)| format!("{it} {}", ns / US)).collect();
    assert_eq!(places, ["GPU 0 queue 11 3005", "GPU 0 queue 10 2515", "thread 1 80"]);
    assert_eq!(
        answer.verdict(),
        "This run is bound by the GPU: kernels take 98% of the critical path, led by consume at 54%."
    );
    assert!(answer.caveats.is_empty());
}

#[test]
fn a_what_if_moves_the_path() {
    let run = workload();
    let saved = |what_if: &[&str]| 5600 - run.predict(what_if) as i64;
    assert_eq!(
        [saved(&["consume=0.5"]), saved(&["consume=0"]), saved(&["side=0.5"])],
        [1500, 2003, 0]
    );
    assert_eq!([saved(&["consume=0", "side=0.5"]), saved(&["side=4"])], [2503, -997]);
    assert_eq!([saved(&["sum=0.5", "con=0.5", "side=0"]), saved(&["queueing=0"])], [2250, 10]);

    let answer = run.ask("", &["consume=0"]);
    let then =
        |name| answer.by_name.iter().find(|it| it.name == name).unwrap().predicted_on_path_ns;
    assert_eq!(["produce", "consume", "side"].map(then), [2000 * US, 0, 1000 * US]);
    assert_eq!(answer.what_if[0].events, 1);
}

#[test]
fn a_what_if_that_matches_nothing_is_an_error_and_our_own_names_are_not_caught() {
    let run = workload();
    assert!(run.error("", &["consme=0.5"]).ends_with("the nearest is `consume`"));
    assert!(run.error("", &["queue=0"]).ends_with("the nearest is `queueing`"));
    assert!(run.error("", &["read=0"]).contains("has `read` in its name"));
    assert_eq!(run.predict(&["thread 1=0"]), 5540);
}

#[test]
fn a_sync_that_finds_its_work_done_is_cpu_time() {
    let mut s = Script::new();
    s.launch(0, A, "k", (10, 110)).sync(A, (500, 504));
    let run = s.run();
    assert_eq!(path(&run.whole()), "thread 1 500, hipStreamSynchronize 4");
    assert_eq!((slack(&run.whole(), "k"), run.predict(&["k=5"])), (390, 514));
}

#[test]
fn a_stream_sync_waits_for_no_other_stream() {
    let mut s = Script::new();
    s.launch(0, A, "a", (0, 100)).launch(0, B, "b", (0, 101)).sync(A, (1, 102));
    assert_eq!(kernels(&s.launch(103, A, "c", (103, 200)).run().whole()), ["a", "c"]);
}

#[test]
fn an_event_stands_for_what_was_on_its_stream_when_it_was_last_recorded() {
    let mut s = Script::new();
    s.launch(0, A, "first", (0, 100)).at(1, Act::RecordEvent { stream: A, event: 7 });
    s.launch(2, A, "second", (100, 101)).link(Act::SyncEvent { event: 7 }, (3, 102));
    s.launch(102, B, "third", (102, 200)).at(103, Act::RecordEvent { stream: B, event: 7 });
    s.link(Act::SyncEvent { event: 7 }, (104, 201)).link(Act::SyncEvent { event: 8 }, (202, 203));
    assert_eq!(kernels(&s.run().whole()), ["first", "third"]);
}

#[test]
fn the_null_stream_and_the_blocking_streams_wait_for_each_other() {
    for (stream, is_blocking) in [(A, true), (A, false), (stream(GpuStream::PER_THREAD), true)] {
        let mut s = Script::new();
        if stream == A {
            s.at(0, Act::NewStream { stream, is_blocking });
        }
        s.launch(0, stream, "before", (0, 100)).launch(1, NULL, "null", (100, 200));
        let answer = s.launch(2, stream, "after", (200, 300)).run().whole();
        let expected =
            if is_blocking { &["before", "null", "after"][..] } else { &["before", "after"] };
        assert_eq!(kernels(&answer), expected);
    }
}

#[test]
fn a_sync_of_the_null_stream_waits_for_the_blocking_streams_of_its_device_alone() {
    let (mut s, far) = (Script::new(), GpuStream { handle: 12, device: 1 });
    for (stream, is_blocking) in [(A, true), (B, false), (far, true)] {
        s.at(0, Act::NewStream { stream, is_blocking });
    }
    s.launch(0, A, "a", (0, 100)).launch(0, B, "b", (0, 101)).launch(0, far, "far", (0, 102));
    assert_eq!(kernels(&s.sync(NULL, (1, 110)).run().whole()), ["a"]);
}

#[test]
fn a_reused_handle_starts_empty_and_its_old_work_still_counts_for_the_device() {
    let mut s = Script::new();
    s.launch(0, A, "old", (0, 100)).at(1, Act::NewStream { stream: A, is_blocking: false });
    s.does("hipLaunchKernel", Act::Submit { stream: A, blocks: false }, (2, 2)).kernel(
        "new",
        5,
        (2, 50),
    );
    let answer = s.sync(A, (3, 51)).sync_all((52, 101)).run().whole();
    assert_eq!((kernels(&answer), caveats(&answer)), (vec!["old"], vec![]));
}

#[test]
fn streams_that_share_a_queue_take_turns() {
    let mut s = Script::new();
    for (stream, name, span) in [(A, "a", (0, 100)), (B, "b", (103, 200))] {
        s.does("hipLaunchKernel", Act::Submit { stream, blocks: false }, (0, 0))
            .kernel(name, 1, span);
    }
    assert_eq!(path(&s.run().whole()), "a 100, queueing 3, b 97");
}

#[test]
fn a_blocking_copy_waits_for_its_stream_and_holds_its_thread() {
    let mut s = Script::new();
    s.launch(0, NULL, "k", (0, 100));
    s.does("hipMemcpy", Act::Submit { stream: NULL, blocks: true }, (5, 400));
    let run = s.copy((120, 200)).copy((230, 390)).at(410, Act::Exit).run();
    assert_eq!(
        path(&run.whole()),
        "k 100, blocking copy 20, MEMORY_COPY_HOST_TO_DEVICE 80, blocking copy 30, \
         MEMORY_COPY_HOST_TO_DEVICE 160, wake-up 10, thread 1 10"
    );
    assert!(run.whole().verdict().starts_with("This run is bound by copies: they take 59%"));
    assert_eq!(run.predict(&["COPY=0.5"]), 290);
}

#[test]
fn a_blocking_call_works_on_the_cpu_until_it_submits() {
    let cases = [
        (2, "thread 1 5, hipMemcpy 295, blocking copy 20"),
        (100, "k 100, hipMemcpy 200, blocking copy 20"),
        (310, "k 310, blocking copy 10"),
    ];
    for (kernel_end, expected) in cases {
        let mut s = Script::new();
        s.launch(0, NULL, "k", (0, kernel_end));
        s.does("hipMemcpy", Act::Submit { stream: NULL, blocks: true }, (5, 400)).copy((320, 400));
        let answer = s.at(300, Act::CopySignals { signal: 1, after: [0; 5] }).run().whole();
        assert_eq!(path(&answer), format!("{expected}, MEMORY_COPY_HOST_TO_DEVICE 80"));
        assert!(answer.caveats.is_empty());
    }
}

#[test]
fn an_asynchronous_copy_leaves_its_call_when_it_is_submitted() {
    let mut s = Script::new();
    s.does("hipMemcpyAsync", Act::Submit { stream: A, blocks: false }, (0, 90)).copy((100, 200));
    let answer = s.at(30, Act::CopySignals { signal: 1, after: [0; 5] }).run().whole();
    assert_eq!(
        path(&answer),
        "hipMemcpyAsync 30, launch latency 70, MEMORY_COPY_HOST_TO_DEVICE 100"
    );
}

#[test]
fn a_copy_that_was_held_up_waited_for_the_engine() {
    let mut s = Script::new();
    for (stream, span) in [(A, (0, 100)), (B, (101, 200))] {
        s.does("hipMemcpyAsync", Act::Submit { stream, blocks: false }, (0, 0)).copy(span);
    }
    assert_eq!(s.run().predict(&["COPY=0"]), 1);
}

#[test]
fn work_leaves_its_call_when_it_is_queued() {
    let cases = [
        (Some(30), 35, "hipLaunchKernel 30, launch latency 5, k 100"),
        (None, 60, "hipLaunchKernel 50, launch latency 10, k 100"),
        (None, 35, "hipLaunchKernel 15, launch latency 20, k 100"),
    ];
    for (queued, begin, expected) in cases {
        let mut s = Script::new();
        s.does("hipLaunchKernel", Act::Submit { stream: A, blocks: false }, (0, 50));
        s.kernel("k", 1, (begin, begin + 100));
        queued.into_iter().for_each(|time| _ = s.queued(time));
        assert_eq!(path(&s.run().whole()), expected);
    }
}

#[test]
fn a_sync_waits_for_both_of_two_kernels_that_overlap_on_one_stream() {
    let mut s = Script::new();
    s.launch(0, A, "long", (0, 500)).launch(1, A, "short", (2, 50)).sync(A, (3, 510));
    assert_eq!(path(&s.run().whole()), "long 500, wake-up 10");
}

#[test]
fn the_wait_for_kernels_at_exit_is_not_cpu_work() {
    let mut s = Script::new();
    s.launch(0, A, "k", (0, 500))
        .link(Act::SyncDevice { device: None }, (10, 520))
        .at(520, Act::Exit);
    assert_eq!(path(&s.run().whole()), "k 500, wake-up 20");
}

#[test]
fn one_call_may_launch_on_several_devices() {
    let (mut s, far) = (Script::new(), GpuStream { handle: 12, device: 1 });
    s.does("hipExtLaunchMultiKernelMultiDevice", Act::Submit { stream: A, blocks: false }, (0, 0));
    s.at(0, Act::Submit { stream: far, blocks: false }).kernel("a", 1, (0, 100)).kernel(
        "b",
        2,
        (0, 101),
    );
    assert_eq!(kernels(&s.sync(A, (1, 110)).run().whole()), ["a"]);
}
