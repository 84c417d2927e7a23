//! What becomes of each kind of event.

use roctap_analysis::{Dispatch, Summary, Visitor};

use crate::seen::{events, is_complete, notes, open};
use crate::torch::Torch;

#[test]
fn an_amd_trace_keeps_its_nanoseconds_names_and_sizes() {
    let recording = open(
        r#"{"deviceProperties": [{"id": 2, "name": "MI250"}], "traceEvents": [
        {"ph": "X", "cat": "user_annotation", "name": "step", "pid": 9, "tid": 9, "ts": 1712195495519689.047, "dur": 63.813},
        {"ph": "X", "cat": "python_function", "name": "train.py(3): f", "pid": 9, "tid": 9, "ts": 1712195495519689.048, "dur": 1e1},
        {"ph": "X", "cat": "cuda_runtime", "name": "hipMemcpyWithStream", "pid": 9, "tid": 9, "ts": 1712195495519690.001,
         "dur": 5, "args": {"stream": "0x0", "correlation": 117, "size": "2560", "kind": "1"}},
        {"ph": "s", "id": 117, "pid": 9, "tid": 9, "ts": 1712195495519690.001, "cat": "ac2g", "name": "ac2g"},
        {"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD", "pid": 2, "tid": 0, "ts": 1712195495519691.999, "dur": 0.002,
         "args": {"device": 2, "stream": 0, "correlation": 117}},
        {"ph": "X", "cat": "gpu_user_annotation", "name": "step", "pid": 2, "tid": 0, "ts": 1712195495519691.999, "dur": 1},
        {"ph": "X", "cat": "Trace", "name": "PyTorch Profiler (0)", "pid": "Spans", "tid": "PyTorch Profiler", "ts": 1, "dur": 9},
        {"ph": "M", "name": "process_name", "pid": 9, "tid": 0, "args": {"name": "python3"}},
        {"ph": "M", "name": "thread_name", "pid": 9, "tid": 9, "args": {"name": "thread 9 (pt_main)"}},
        {"ph": "M", "name": "thread_name", "pid": 2, "tid": 9, "args": {"name": "stream 9"}}
        ], "baseTimeNanoseconds": 1000, "distributedInfo": {"backend": "nccl", "rank": 5}}"#,
    );
    assert_eq!(
        events(&recording),
        [
            "1712195495519689.047..1712195495519752.860 t9 Pushed step",
            "1712195495519689.048..1712195495519699.048 t9 Pushed train.py(3): f",
            "1712195495519690.001..1712195495519695.001 t9 HIP_RUNTIME_API:hipMemcpyWithStream #117",
            "1712195495519691.999..1712195495519692.001 t9 copy Memcpy HtoD #117 gpu2 q0",
        ]
    );
    assert_eq!(notes(&recording), [""; 0]);
    let image = recording.images().next().unwrap().unwrap();
    let process = &image.process;
    assert_eq!((process.pid, process.rank, &*process.program), (9, Some(5), "python3"));
    assert_eq!(
        [process.start_ns, process.start_unix_ns],
        [1712195495519689047, 1712195495519690047]
    );
    assert_eq!((image.catalog.thread_name(9), image.complete), (Some("pt_main"), true));
    let summary = Summary::of(&recording);
    assert_eq!(summary.copied_bytes["Memcpy HtoD"], 2560);
    assert_eq!((summary.kernels.rows().len(), summary.api.rows().len()), (0, 1));
}

#[test]
fn an_old_trace_has_other_categories_and_texts_for_ids() {
    let recording = open(
        r#"[{"ph": "X", "cat": "Operator", "name": "aten::to", "pid": 5, "tid": "123", "ts": 200, "dur": 60},
        {"ph": "X", "cat": "Memset", "name": "Memset (Device)", "pid": 1, "tid": "stream 7", "ts": 420, "dur": 5, "args": {"correlation": 3}},
        {"ph": "X", "cat": "Runtime", "name": "cudaMemsetAsync", "pid": 5, "tid": "-456", "ts": 390, "dur": 10, "args": {"correlation": 3}},
        {"ph": "X", "cat": "Kernel", "name": "_Z1fv", "pid": 0, "tid": "stream 7", "ts": 430, "dur": 15, "args": {"correlation": 4, "device": 0}},
        {"ph": "X", "cat": "cuda_driver", "name": "cuLaunchKernel", "pid": 5, "tid": 123, "ts": 405, "dur": 5, "args": {"correlation": 4}},
        {"ph": "X", "name": "add", "pid": "CPU functions", "tid": "worker", "ts": 500, "dur": 1}]"#,
    );
    assert_eq!(
        events(&recording),
        [
            "200..260 t123 Pushed aten::to",
            "390..400 t456 CUDA_RUNTIME_API:cudaMemsetAsync #3",
            "405..410 t123 CUDA_DRIVER_API:cuLaunchKernel #4",
            "420..425 t456 copy Memset (Device) #3 gpu1 q7",
            "430..445 t123 kernel f() #4 gpu0 q1000007",
            "500..501 t8388608 Pushed add",
        ]
    );
}

#[test]
fn a_grid_is_counted_in_work_items() {
    struct Shapes(Vec<([u32; 3], [u32; 3], u32)>);
    impl Visitor for Shapes {
        fn kernel(&mut self, it: &Dispatch) {
            self.0.push((it.grid, it.workgroup, it.lds_bytes));
        }
    }
    let recording = open(
        r#"[{"ph": "X", "cat": "kernel", "name": "k", "ts": 1, "dur": 1,
             "args": {"grid": [8, 16, 5], "block": [128, 2, 1], "shared memory": 512}}]"#,
    );
    let mut shapes = Shapes(Vec::new());
    recording.images().next().unwrap().unwrap().visit(&mut shapes).unwrap();
    assert_eq!(shapes.0, [([1024, 32, 5], [128, 2, 1], 512)]);
}

#[test]
fn what_is_left_out_or_left_open_is_counted() {
    let recording = open(
        r#"[{"ph": "E", "tid": 1, "ts": 1},
{"ph": "X", "name": "n/a", "tid": 1, "ts": NaN, "dur": 1},
{"ph": "X", "name": "negative", "tid": 1, "ts": 5, "dur": -1},
{"ph": "X", "name": "too late", "tid": 1, "ts": 1e16, "dur": 1},
{"ph": "X", "cat": "mtia_runtime", "name": "run", "tid": 1, "ts": 5, "dur": 1},
{"ph": "B", "name": "open", "tid": 1, "ts": 2}, {"ph": "B", "tid": 1, "ts": 3}, {"ph": "E", "tid": 1, "ts": 4}]"#,
    );
    assert_eq!(events(&recording), ["2.. t1 Pushed open", "3..4 t1 Pushed unnamed event"]);
    assert_eq!(
        notes(&recording),
        [
            "unmatched_events: the trace has begins or ends that lack their other end: 2",
            "skipped_events: the trace has events with no usable `ph`, `ts` or `dur`, the first up \
             to line 2, column 58 (byte 90), which are left out: 3",
            "skipped_events: the trace has events left out for their category (mtia_runtime): 1",
        ]
    );
    assert!(!is_complete(&recording));
}

#[test]
fn a_file_with_the_calls_of_two_processes_is_warned_of() {
    let mut torch = Torch::new();
    torch.call(1, "a", [0, 1]).call(1, "b", [2, 3]).events[1]["pid"] = 41.into();
    let notes = notes(&torch.open());
    assert!(notes.len() == 1 && notes[0].starts_with("merged_processes: "), "{notes:?}");
}

#[test]
fn the_order_of_the_file_does_not_matter() {
    let mut torch = crate::torch::step();
    let wanted = events(&torch.open());
    torch.events.reverse();
    assert_eq!((events(&torch.open()), wanted.len()), (wanted, 13));
}

#[test]
fn a_thread_may_fill_many_chunks_and_call_many_functions() {
    let mut torch = Torch::new();
    let name = |n: u64| format!("f{}{}", n % 2500, "_".repeat(400));
    torch.op("all", [0, 90_000]).call(1, "outer", [0, 90_000]);
    (1..6000).for_each(|n| _ = torch.call(7 * n, &name(n), [10 * n, 10 * n + 5]));
    let line =
        |n| format!("{}..{} t40 CUDA_RUNTIME_API:{} #{}", 10 * n, 10 * n + 5, name(n), 7 * n);
    let seen = events(&torch.open());
    assert_eq!(seen[..2], ["0..90000 t40 CUDA_RUNTIME_API:outer #1", "0..90000 t40 Pushed all"]);
    assert!(seen[2..].iter().cloned().eq((1..6000).map(line)));
}
