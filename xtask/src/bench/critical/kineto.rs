//! Writes the job as PyTorch's profiler does on a CUDA GPU, with its synchronisation events on.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::job::{self, Call, Effect, PID, Sink, Truth};

struct Trace {
    out: BufWriter<File>,
    separator: &'static str,
    step_begin_ns: u64,
}

pub fn write(file: &Path, events: u64) -> Result<Truth> {
    let mut trace =
        Trace { out: BufWriter::new(File::create(file)?), separator: "", step_begin_ns: 0 };
    write!(
        trace.out,
        r#"{{"schemaVersion": 1, "distributedInfo": {{"rank": 0}}, "traceEvents": ["#
    )?;
    let truth = job::write(&mut trace, events)?;
    writeln!(trace.out, "]}}")?;
    trace.out.flush()?;
    Ok(truth)
}

impl Trace {
    fn put(&mut self, event: Value) -> Result<()> {
        Ok(write!(self.out, "{}\n{event}", std::mem::replace(&mut self.separator, ","))?)
    }

    /// On a stream of GPU 0 or, with none, on the thread.
    fn span(
        &mut self,
        [cat, name]: [&str; 2],
        stream: Option<u64>,
        span: [u64; 2],
        args: Value,
    ) -> Result<()> {
        let (pid, tid) = stream.map_or((PID, PID.into()), |stream| (0, stream));
        let (ts, dur) = (span[0] / 1000, (span[1] - span[0]) / 1000);
        self.put(json!({
            "ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur,
            "args": args,
        }))
    }

    /// What the call did on the GPU, and the arrow to it.
    fn on_gpu(
        &mut self,
        call: &Call,
        names: [&str; 2],
        span: [u64; 2],
        mut args: Value,
    ) -> Result<()> {
        let (id, stream) = (call.correlation_id, call.stream);
        let common = [
            ("External id", id),
            ("device", 0),
            ("context", 1),
            ("stream", stream),
            ("correlation", id),
        ];
        common.into_iter().for_each(|(key, value)| args[key] = value.into());
        self.span(names, Some(stream), span, args)?;
        let (from, to) = (call.span[0] / 1000, span[0] / 1000);
        self.put(json!({
            "ph": "s", "id": id, "pid": PID, "tid": PID, "ts": from, "cat": "ac2g", "name": "ac2g",
        }))?;
        self.put(json!({
            "ph": "f", "id": id, "pid": 0, "tid": stream, "ts": to, "cat": "ac2g", "name": "ac2g",
            "bp": "e",
        }))
    }
}

impl Sink for Trace {
    fn call(&mut self, call: &Call) -> Result<()> {
        let (operator, function) = match call.effect {
            Effect::Kernel { .. } => (Some("aten::addmm"), "cudaLaunchKernel"),
            Effect::Copy { .. } => (Some("aten::copy_"), "cudaMemcpyAsync"),
            Effect::Record => (None, "cudaEventRecord"),
            Effect::Wait(_) => (None, "cudaStreamWaitEvent"),
            Effect::Sync => (None, "cudaStreamSynchronize"),
        };
        let id = call.correlation_id;
        if let Some(operator) = operator {
            let span = [call.span[0] - 2000, call.span[1] + 1000];
            self.span(["cpu_op", operator], None, span, json!({"External id": id, "Ev Idx": id}))?;
        }
        let args = json!({"External id": id, "cbid": 211, "correlation": id});
        self.span(["cuda_runtime", function], None, call.span, args)?;
        match call.effect {
            Effect::Kernel { name, span } => {
                let args = json!({
                    "registers per thread": 64, "shared memory": 16384, "grid": [4096, 1, 1],
                    "block": [256, 1, 1],
                });
                self.on_gpu(call, ["kernel", &job::kernel_name(name)], span, args)
            }
            Effect::Copy { is_to_device, span } => {
                let name = match is_to_device {
                    true => "Memcpy HtoD (Pinned -> Device)",
                    false => "Memcpy DtoH (Device -> Pinned)",
                };
                self.on_gpu(call, ["gpu_memcpy", name], span, json!({"bytes": 1 << 20}))
            }
            Effect::Record => Ok(()),
            Effect::Wait(recorded) => {
                let args = json!({
                    "cuda_sync_kind": "Stream Wait Event", "wait_on_stream": recorded.stream,
                    "wait_on_cuda_event_record_corr_id": recorded.correlation_id,
                    "wait_on_cuda_event_id": recorded.stream,
                });
                self.on_gpu(call, ["cuda_sync", "Stream Wait Event"], call.span, args)
            }
            Effect::Sync => {
                let args = json!({"cuda_sync_kind": "Stream Sync"});
                self.on_gpu(call, ["cuda_sync", "Stream Sync"], call.span, args)
            }
        }
    }

    fn begin_step(&mut self, _: u64, time_ns: u64) {
        self.step_begin_ns = time_ns;
    }

    fn end_step(&mut self, id: u64, time_ns: u64) -> Result<()> {
        let span = [self.step_begin_ns, time_ns];
        self.span(["user_annotation", "step"], None, span, json!({"External id": id}))
    }
}
