//! Writes small Kineto traces. Times are a begin and an end, in microseconds.

use roctap_analysis::Recording;
use serde_json::{Value, json};

pub const PID: u32 = 40;

pub struct Torch {
    pub events: Vec<Value>,
    /// That of the next calls and ranges.
    pub thread: u32,
    /// That of the next work.
    pub device: u32,
}

impl Torch {
    pub fn new() -> Self {
        Self { events: Vec::new(), thread: PID, device: 0 }
    }

    pub fn op(&mut self, name: &str, times: [u64; 2]) -> &mut Self {
        self.event("cpu_op", name, [PID, self.thread], times, json!({}))
    }

    pub fn call(&mut self, id: u64, name: &str, times: [u64; 2]) -> &mut Self {
        self.event("cuda_runtime", name, [PID, self.thread], times, json!({"correlation": id}))
    }

    pub fn work(&mut self, id: u64, name: &str, stream: u32, times: [u64; 2]) -> &mut Self {
        let category = if name.starts_with("Memcpy") { "gpu_memcpy" } else { "kernel" };
        let args = json!({"correlation": id, "device": self.device, "stream": stream});
        self.event(category, name, [self.device, stream], times, args)
    }

    /// A kernel, and its launch of 5 µs.
    pub fn launch(
        &mut self,
        id: u64,
        name: &str,
        at: u64,
        stream: u32,
        times: [u64; 2],
    ) -> &mut Self {
        self.work(id, name, stream, times).call(id, "cudaLaunchKernel", [at, at + 5])
    }

    /// A `cuda_sync` event for the call with this id.
    pub fn stated(&mut self, id: u64, mut args: Value) -> &mut Self {
        (args["correlation"], args["device"]) = (id.into(), self.device.into());
        self.event("cuda_sync", "Sync", [self.device, 0], [0, 0], args)
    }

    pub fn text(&self) -> String {
        let lines: Vec<_> = self.events.iter().map(Value::to_string).collect();
        format!("{{\"schemaVersion\": 1, \"traceEvents\": [\n{}\n]}}\n", lines.join(",\n"))
    }

    pub fn open(&self) -> Recording {
        crate::seen::open(self.text())
    }

    fn event(
        &mut self,
        cat: &str,
        name: &str,
        [pid, tid]: [u32; 2],
        [ts, end]: [u64; 2],
        args: Value,
    ) -> &mut Self {
        let dur = end - ts;
        let event = json!({"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args});
        self.events.push(event);
        self
    }
}

/// A step with some of everything.
pub fn step() -> Torch {
    let mut torch = Torch::new();
    torch.op("ProfilerStep#3", [100, 2000]).op("aten::mm é", [110, 140]);
    torch.launch(1, "gemm", 120, 7, [130, 530]).call(2, "cudaStreamWaitEvent", [150, 152]);
    torch.launch(3, "reduce", 160, 20, [533, 1533]);
    torch.thread = PID + 1;
    torch.op("autograd::engine::evaluate_function: MmBackward0", [200, 300]);
    torch.launch(4, "grad", 210, 7, [531, 631]);
    torch.thread = PID;
    torch.work(5, "Memcpy DtoH (Device -> Pageable)", 7, [632, 640]);
    torch.call(5, "cudaMemcpyAsync", [320, 645]).call(6, "cudaDeviceSynchronize", [700, 1540]);
    torch
}
