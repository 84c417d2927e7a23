//! The dependencies of Kineto traces, as the critical path and its predictions show them.

use roctap_analysis::critical::{Place, Work};
use serde_json::json;

use crate::seen::{ask, gpu_path, notes};
use crate::torch::{PID, Torch, step};

/// The GPU's part of the path, and what was inferred.
fn outcome(torch: &Torch) -> (Vec<u64>, String) {
    let recording = torch.open();
    let inferred = notes(&recording).concat();
    let list = inferred.rsplit(": ").next().unwrap().into();
    (gpu_path(&ask(&recording, None, &[])), list)
}

fn saving_us(torch: &Torch, what_if: &str) -> i64 {
    let answer = ask(&torch.open(), None, &[what_if]);
    (answer.length_ns() as i64 - answer.predicted_length_ns as i64) / 1000
}

const SYNC: &str = "what a synchronising call waits for (1)";

/// The thread goes on long after a wait that ends at 1010, when stream 9 is still busy.
fn three_streams() -> Torch {
    let mut torch = Torch::new();
    torch.op("all", [0, 5000]).launch(1, "wanted", 0, 7, [10, 1000]);
    torch.launch(3, "short", 20, 8, [30, 400]).launch(4, "long", 30, 9, [40, 3000]);
    torch
}

#[test]
fn a_stream_sync_is_stated_or_is_for_the_stream_that_ran_dry() {
    let mut torch = three_streams();
    torch.call(5, "cudaStreamSynchronize", [50, 1010]);
    assert_eq!(outcome(&torch), (vec![1], SYNC.into()));
    torch.stated(5, json!({"stream": 7}));
    assert_eq!(outcome(&torch), (vec![1], "".into()));
    assert_eq!(saving_us(&torch, "wanted=0.5"), 495);
}

#[test]
fn a_sync_that_finds_its_stream_idle_would_wait_for_slower_work() {
    let mut torch = Torch::new();
    torch.op("all", [0, 900]).launch(1, "quick", 0, 7, [10, 110]);
    torch.call(2, "hipStreamSynchronize", [500, 500]);
    assert_eq!(outcome(&torch), (vec![], SYNC.into()));
    assert_eq!(saving_us(&torch, "quick=6"), -110);
}

#[test]
fn an_event_sync_is_for_the_work_before_the_record() {
    let mut torch = three_streams();
    torch.call(2, "cudaEventRecord", [10, 12]).launch(6, "later", 40, 7, [1001, 2500]);
    torch.call(7, "cudaEventSynchronize", [50, 1010]);
    assert_eq!(outcome(&torch), (vec![1], SYNC.into()));
    torch.stated(7, json!({"stream": -1, "wait_on_stream": 7}));
    assert_eq!(outcome(&torch), (vec![1], SYNC.into()));
    torch.events.pop();
    torch.stated(7, json!({"wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": 2}));
    assert_eq!(outcome(&torch), (vec![1], "".into()));
}

#[test]
fn a_query_waits_for_nothing() {
    let mut torch = three_streams();
    torch.call(2, "cudaEventRecord", [10, 12]).call(7, "cudaEventQuery", [995, 1005]);
    torch.stated(7, json!({"wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": 2}));
    assert_eq!(outcome(&torch), (vec![], "".into()));
}

#[test]
fn a_device_sync_or_a_free_is_for_the_device_that_the_thread_last_used() {
    for function in ["hipDeviceSynchronize", "cudaFree"] {
        let mut torch = Torch::new();
        torch.op("all", [0, 5000]).launch(1, "elsewhere", 0, 0, [10, 4000]).device = 1;
        torch.launch(2, "here", 10, 0, [20, 900]).call(3, function, [30, 910]);
        assert_eq!(outcome(&torch), (vec![2], SYNC.into()), "{function}");
    }
    assert_eq!(outcome(three_streams().call(5, "cudaFree", [50, 1010])), (vec![], "".into()));
}

#[test]
fn a_stream_waits_for_another() {
    let mut torch = Torch::new();
    torch.launch(1, "produce", 0, 7, [10, 1010]).call(2, "cudaEventRecord", [10, 12]);
    torch.launch(3, "more", 20, 7, [1011, 1400]).call(4, "cudaStreamWaitEvent", [30, 32]);
    torch.launch(5, "consume", 40, 8, [1013, 2000]);
    let guess = "waits of one stream for another (1)";
    assert_eq!(outcome(&torch), (vec![1, 5], guess.into()));
    assert_eq!(saving_us(&torch, "produce=0.5"), 500);
    torch.stated(4, json!({"stream": 8, "wait_on_stream": 7}));
    assert_eq!(outcome(&torch), (vec![1, 5], guess.into()));
    torch.events.pop();
    torch.stated(
        4,
        json!({"stream": 8, "wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": 2}),
    );
    assert_eq!(outcome(&torch), (vec![1, 5], "".into()));
}

#[test]
fn a_wait_that_held_nothing_up_is_inferred_from_a_change_of_streams() {
    let mut torch = Torch::new();
    torch.launch(1, "produce", 0, 7, [10, 110]).call(2, "cudaStreamWaitEvent", [500, 502]);
    torch.launch(3, "consume", 505, 8, [510, 1000]);
    assert_eq!(saving_us(&torch, "produce=6"), -100);
    torch.events.remove(2);
    assert_eq!(saving_us(&torch, "produce=6"), 0);
}

#[test]
fn a_copy_blocks_by_its_call_and_its_memory() {
    let cases = [
        ("hipMemcpyWithStream", "Memcpy HtoD (Host -> Device)", true, ""),
        ("cudaMemcpy", "Memcpy DtoH (Device -> Pinned)", true, ""),
        (
            "cudaMemcpyAsync",
            "Memcpy DtoH (Device -> Pageable)",
            true,
            "asynchronous copies that block their caller (1)",
        ),
        ("cudaMemcpyAsync", "Memcpy DtoH (Device -> Pinned)", false, ""),
        ("cudaMemcpy", "Memcpy DtoD (Device -> Device)", false, ""),
    ];
    for (function, copy, blocks, inferred) in cases {
        let mut torch = Torch::new();
        torch.op("all", [0, 2000]).launch(1, "k", 0, 7, [10, 500]);
        torch.call(2, function, [20, 610]).work(2, copy, 7, [501, 600]);
        let path = if blocks { vec![1, 2] } else { vec![] };
        assert_eq!(outcome(&torch), (path, inferred.into()), "{function} {copy}");
    }
}

#[test]
fn a_graph_forks_and_joins() {
    let mut torch = Torch::new();
    torch.launch(1, "before", 0, 7, [10, 100]).call(2, "cudaGraphLaunch", [10, 30]);
    torch.work(2, "root", 7, [102, 200]).work(2, "left", 7, [201, 500]);
    torch.work(2, "right", 13, [203, 803]).work(2, "join", 7, [805, 900]);
    torch.launch(3, "after", 40, 7, [901, 1000]);
    let answer = ask(&torch.open(), None, &[]);
    let kernels: Vec<_> =
        answer.path().filter(|it| it.work == Work::Kernel).map(|it| it.name).collect();
    assert_eq!(kernels, ["before", "root", "right", "join", "after"]);
    assert_eq!(outcome(&torch).1, "the order within a graph launch (1)");
    assert_eq!([saving_us(&torch, "right=0.75"), saving_us(&torch, "right=0")], [150, 303]);
}

#[test]
fn the_path_passes_through_the_autograd_thread_in_each_step() {
    let mut torch = Torch::new();
    for at in [0, 1000] {
        torch.thread = PID;
        torch.op("step", [at, at + 1000]).op("forward", [at + 10, at + 200]);
        torch.op("optimize", [at + 800, at + 900]).thread = PID + 1;
        torch.op("autograd::engine::evaluate_function: A", [at + 250, at + 450]);
        torch.op("autograd::engine::evaluate_function: B", [at + 460, at + 760]);
    }
    // Neither a loader nor a watchdog takes part.
    torch.thread = PID + 2;
    torch.op("load", [300, 400]).thread = PID + 3;
    (0..20).for_each(|n| _ = torch.call(n + 1, "cudaEventQuery", [50 * n, 50 * n + 1]));

    let answer = ask(&torch.open(), None, &[]);
    let thread = |place: &Place| if let Place::Thread { id, .. } = place { id - PID } else { 9 };
    let mut turns: Vec<_> =
        answer.path().map(|it| (thread(it.place), it.begin_ns / 1000)).collect();
    turns.dedup_by_key(|turn| turn.0);
    assert_eq!(turns, [(0, 0), (1, 250), (0, 760), (1, 1250), (0, 1760)]);
    assert_eq!(saving_us(&torch, "function: B=0.5"), 300);
    assert_eq!(outcome(&torch).1, "hand-overs to the autograd thread and back (2)");
}

#[test]
fn a_backward_pass_on_the_forward_thread_is_no_hand_over() {
    let mut torch = Torch::new();
    torch.op("forward", [0, 100]).op("autograd::engine::evaluate_function: A", [200, 300]);
    assert_eq!(outcome(&torch), (vec![], "".into()));
}

#[test]
fn a_busy_thread_that_launches_nothing_neither_hands_over_nor_ends_the_run() {
    let mut torch = step();
    torch.thread = PID + 2;
    torch.op("threading.py(320): wait", [90, 2010]);
    (0..30).for_each(|n| _ = torch.op("poll", [100 + 10 * n, 101 + 10 * n]));
    let (path, inferred) = outcome(&torch);
    assert_eq!(path, [1, 3]);
    assert!(inferred.ends_with("and back (1), which thread ends the run (1)"), "{inferred}");
}

#[test]
fn a_step_is_found_by_its_name() {
    let answer = ask(&step().open(), Some("ProfilerStep"), &[]);
    assert_eq!((answer.length_ns(), gpu_path(&answer)), (1_900_000, vec![1, 3]));
}
