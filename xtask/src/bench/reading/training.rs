//! Writes the critical path's training job as the default profile would.
//!
//! A framework makes small calls between its launches, and HIP calls HSA from within. Those are
//! added at random, and every time gets nanoseconds of its own, so that no length is predictable.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use anyhow::Result;
use roctap_recording::offline::write_file;
use roctap_recording::{CopyDirection, Process};
use xtask::script::Random;

use crate::bench::critical::job::{self, Call, Effect, KERNEL_NAMES, PID, START_NS, Sink};
use crate::bench::ranks::job::Totals;
use crate::bench::ranks::streams::{Profile, Streams};

const HIP: &str = "hipEventRecord hipStreamWaitEvent hipGetDevice hipSetDevice hipGetLastError \
    hipPeekAtLastError hipGetDeviceCount hipDeviceGetAttribute hipEventQuery hipStreamQuery \
    hipStreamIsCapturing hipStreamGetCaptureInfo hipPointerGetAttributes hipFuncGetAttributes \
    hipCtxGetCurrent hipDevicePrimaryCtxGetState hipEventCreateWithFlags hipEventDestroy";
const HSA: &str = "hsa_queue_add_write_index_screlease hsa_queue_load_read_index_relaxed \
    hsa_queue_load_read_index_scacquire hsa_signal_store_screlease hsa_signal_load_relaxed \
    hsa_signal_load_scacquire hsa_signal_silent_store_relaxed hsa_signal_wait_scacquire \
    hsa_amd_pointer_info hsa_system_get_info hsa_agent_get_info hsa_amd_signal_async_handler";

/// The thread itself reports the last kernels of a step, from its synchronizing call.
const POLLED_KERNELS: u64 = 370;

struct Training<'a> {
    streams: Streams<'a>,
    random: Random,
    hip: Vec<u16>,
    hsa: Vec<u16>,
    kernels_in_step: u64,
}

/// Writes at least so many events.
pub fn write(directory: &Path, events: u64) -> Result<Totals> {
    let (program, start_ns) = ("/bin/train".into(), START_NS);
    let process = Process { program, pid: PID, start_ns, preloaded: true, ..Process::default() };
    let mut totals = Totals::default();
    let mut streams = Streams::new(&process, Profile::Default, &mut totals);
    streams.load_kernels((0..KERNEL_NAMES).map(job::kernel_name));
    let [hip, hsa] = [("HIP_RUNTIME_API", HIP), ("HSA_CORE_API", HSA)].map(|(domain, names)| {
        names.split_whitespace().map(|name| streams.define(&format!("{domain}:{name}"))).collect()
    });
    let mut training = Training { streams, random: Random(2), hip, hsa, kernels_in_step: 0 };
    // The added calls are a little over a third of all events.
    let end_ns = job::write(&mut training, events * 2 / 3)?.end_ns + 1000;
    fs::create_dir(directory)?;
    let file = BufWriter::new(File::create(directory.join("train.roctap"))?);
    write_file(file, &process, Some(end_ns), 0, &training.streams.finish(end_ns))?;
    Ok(totals)
}

impl Training<'_> {
    /// With a chance of one half, a call of one of these within the 900 ns from `from_ns`.
    fn small_call(random: &mut Random, ids: &[u16], from_ns: u64) -> Option<(u16, [u64; 2])> {
        let id = *ids.get(random.below(2 * ids.len() as u64) as usize)?;
        let begin_ns = from_ns + random.below(400);
        Some((id, [begin_ns, begin_ns + 30 + random.below(470)]))
    }

    fn blurred(&mut self, [begin_ns, end_ns]: [u64; 2]) -> [u64; 2] {
        [begin_ns + self.random.below(400), end_ns - self.random.below(400)]
    }
}

impl Sink for Training<'_> {
    fn call(&mut self, call: &Call) -> Result<()> {
        let span = self.blurred(call.span);
        if let Some((id, span)) = Self::small_call(&mut self.random, &self.hip, span[0] - 2000) {
            self.streams.call(id, span, None);
        }
        self.streams.nested.extend(Self::small_call(&mut self.random, &self.hsa, span[0]));
        match call.effect {
            Effect::Kernel { name, span: run } => {
                self.kernels_in_step += 1;
                self.streams.reports_itself = self.kernels_in_step > POLLED_KERNELS;
                let run = self.blurred(run);
                self.streams.kernel(name, call.stream, span, run);
            }
            Effect::Copy { is_to_device, span: run } => {
                use CopyDirection::{DeviceToHost, HostToDevice};
                let run = self.blurred(run);
                self.streams.reports_itself = false;
                self.streams.copy(
                    if is_to_device { HostToDevice } else { DeviceToHost },
                    span,
                    run,
                );
            }
            Effect::Record => self.streams.call(self.hip[0], span, None),
            Effect::Wait(_) => self.streams.call(self.hip[1], span, None),
            Effect::Sync => self.streams.synchronize(span),
        }
        Ok(())
    }

    fn begin_step(&mut self, _: u64, time_ns: u64) {
        self.kernels_in_step = 0;
        self.streams.range(Some("step"), time_ns);
    }

    fn end_step(&mut self, _: u64, time_ns: u64) -> Result<()> {
        self.streams.range(None, time_ns);
        Ok(())
    }
}
