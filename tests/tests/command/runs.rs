//! Small synthetic runs, for the tests of `diff` and of the command's manners.

use std::fs;

use roctap_recording::Process;
use roctap_recording::write::Recorder;
use roctap_tests::Place;

use crate::synthetic::{image, process, thread};

pub const MS: u64 = 1_000_000;

/// Launches each kernel, with its milliseconds, by a call of 1 ms. The image is left incomplete.
pub fn launch(
    place: &Place,
    name: &str,
    process: Process,
    kernels: &[(&str, u64)],
) -> &'static Recorder {
    let recorder = image(&place.path(name), process);
    thread(recorder, "main", |t| {
        t.agents();
        for (id, &(name, ms)) in (1..).zip(kernels) {
            let start_ns = id * 1000 * MS;
            t.symbol(id, &format!("{name}.kd"));
            let call = t.enter("hipLaunchKernel", id, start_ns);
            let launch = t.launch(id, id, id, start_ns);
            t.exit(call, start_ns + MS);
            t.finish(launch, start_ns + MS, start_ns + (1 + ms) * MS);
        }
    });
    recorder
}

/// The same in a complete run, whose wall time is whatever this machine's clock makes it.
pub fn recording(place: &Place, name: &str, kernels: &[(&str, u64)]) {
    launch(place, name, process(100), kernels).finish();
}

/// A PyTorch trace of these kernels one after another, in which every time is exact.
pub fn trace(place: &Place, name: &str, kernels: &[(&str, u64)]) {
    let mut now_us = 1000;
    let events = (1..).zip(kernels).flat_map(|(id, &(name, ms))| {
        let start_us = now_us;
        now_us += 10 + 1000 * ms;
        [
            serde_json::json!({"ph": "X", "cat": "cuda_runtime", "name": "hipLaunchKernel", "pid": 7,
                "tid": 7, "ts": start_us, "dur": 10, "args": {"correlation": id}}),
            serde_json::json!({"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": 1,
                "ts": start_us + 10, "dur": 1000 * ms,
                "args": {"correlation": id, "device": 0, "stream": 1}}),
        ]
    });
    let trace = serde_json::json!({"traceEvents": Vec::from_iter(events)});
    fs::write(place.path(name), trace.to_string()).unwrap();
}
