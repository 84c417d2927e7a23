//! Clocks that disagree, ends that are missing, and processes that were killed.

use roctap_recording::links::Act;

use crate::script::*;

/// The GPU's clock reads `gpu_origin` when the CPU's reads 1000.
fn skewed(gpu_origin: u64) -> Run {
    let mut s = Script::new();
    s.launch(1000, A, "a", (gpu_origin + 10, gpu_origin + 110)).sync(A, (1001, 1115));
    s.launch(1120, A, "b", (gpu_origin + 135, gpu_origin + 235)).sync(A, (1121, 1245)).run()
}

#[test]
fn a_gpu_clock_that_is_set_apart_is_shifted_and_reported() {
    assert_eq!(caveats(&skewed(1000).whole()), [""; 0]);
    for (gpu_origin, words) in [(300, "shown 690000 ns later"), (9000, "shown 7995000 ns earlier")]
    {
        let answer = skewed(gpu_origin).whole();
        assert_eq!((kernels(&answer), answer.length_ns()), (vec!["a", "b"], 245 * US));
        assert_eq!(caveats(&answer), ["skew"]);
        assert!(answer.caveats[0].text.ends_with(words), "{:?}", answer.caveats);
    }
}

#[test]
fn one_wild_timestamp_moves_only_its_own_kernel() {
    let mut s = Script::new();
    s.launch(1000, A, "wild", (0, 50)).launch(1001, A, "sane", (1060, 1200)).sync(A, (1002, 1205));
    let answer = s.run().whole();
    assert_eq!(path(&answer), "wild 50, queueing 10, sane 140, wake-up 5");
    assert_eq!(caveats(&answer), ["skew"]);
}

#[test]
fn a_sync_that_returns_long_before_its_work_did_not_wait_for_it() {
    let mut s = Script::new();
    s.launch(0, A, "k", (5, 1000)).sync(A, (10, 20)).at(2000, Act::Exit);
    let answer = s.run().whole();
    assert_eq!(path(&answer), "thread 1 10, hipStreamSynchronize 10, thread 1 1980");
    assert_eq!(caveats(&answer), ["contradicted"]);
}

#[test]
fn a_killed_process_gives_a_partial_path_up_to_its_last_kernel() {
    let mut s = Script::new();
    s.is_killed = true;
    s.push("step", 0).launch(5, A, "done", (10, 100));
    s.does("hipLaunchKernel", Act::Submit { stream: A, blocks: false }, (6, 6)).dispatch_id += 1;
    s.queued(6).enter("hipDeviceSynchronize", 7).on(2).call("hsa_signal_load_relaxed", (0, 900));
    let run = s.run();
    for answer in [run.whole(), run.ask("step", &[])] {
        assert_eq!(path(&answer), "step 5, launch latency 5, done 90");
        assert_eq!(caveats(&answer), ["killed", "unmatched"]);
        assert!(answer.caveats.iter().all(|it| it.is_partial));
        assert!(answer.caveats[1].text.contains("(1 kernel, 1 call, 1 range)"));
    }
}

#[test]
fn a_recording_with_no_event_is_an_error_and_not_an_empty_path() {
    assert!(Script::new().at(5, Act::Exit).run().error("", &[]).contains("has no event"));
}
