//! Writes the job as the plugins of the `critical-path` profile would.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::Result;
use roctap_recording::links::{Act, CRITICAL_TAG, GpuStream, Link};
use roctap_recording::offline::{Stream, write_file};
use roctap_recording::{Agent, Copy, CopyDirection, Dispatch, Kernel, Launch, Process, Record};

use super::job::{self, Call, Effect, KERNEL_NAMES, PID, START_NS, STREAMS, Sink, Truth};

const API_TAG: [u8; 4] = *b"apit";
const CPU: u64 = 1;
const GPU: u64 = 2;

#[derive(Clone, Copy)]
enum Operation {
    Launch,
    Copy,
    Record,
    Wait,
    Sync,
    Push,
    Pop,
}

const OPERATIONS: [(Operation, &str); 7] = [
    (Operation::Launch, "HIP_RUNTIME_API:hipLaunchKernel"),
    (Operation::Copy, "HIP_RUNTIME_API:hipMemcpyAsync"),
    (Operation::Record, "HIP_RUNTIME_API:hipEventRecord"),
    (Operation::Wait, "HIP_RUNTIME_API:hipStreamWaitEvent"),
    (Operation::Sync, "HIP_RUNTIME_API:hipStreamSynchronize"),
    (Operation::Push, "MARKER_CORE_API:roctxRangePushA"),
    (Operation::Pop, "MARKER_CORE_API:roctxRangePop"),
];

struct Streams {
    calls: Stream,
    links: Stream,
    /// That of the host's thread, which reports what has finished.
    finished: Stream,
    dispatches: u64,
    /// By stream: its latest dispatch, and the signal of its latest copy.
    tails: HashMap<u64, (u64, u64)>,
}

/// Writes one process file.
pub fn write(file: &Path, events: u64) -> Result<Truth> {
    let mut streams = Streams {
        calls: Stream::new(PID, API_TAG),
        links: Stream::new(PID, CRITICAL_TAG),
        finished: Stream::new(PID + 1, API_TAG),
        dispatches: 0,
        tails: HashMap::new(),
    };
    streams.begin();
    let truth = job::write(&mut streams, events)?;
    let end_ns = truth.end_ns + 1000;
    streams.link(Act::Exit, 0, [end_ns; 2]);

    let (program, start_ns) = ("/bin/train".into(), START_NS);
    let process = Process { program, pid: PID, start_ns, preloaded: true, ..Process::default() };
    let all = [streams.calls, streams.links, streams.finished];
    write_file(BufWriter::new(File::create(file)?), &process, Some(end_ns), 0, &all)?;
    Ok(truth)
}

impl Streams {
    fn begin(&mut self) {
        for (id, name) in OPERATIONS {
            self.calls.write(&Record::Operation { id: id as u16, name: name.as_bytes() });
        }
        for (node, id, name) in [(0, CPU, "cpu"), (1, GPU, "gfx90a")] {
            let agent = Agent { id, node, index: 0, is_gpu: id == GPU };
            self.calls.write(&Record::Agent(agent, name.as_bytes()));
        }
        for number in 0..KERNEL_NAMES {
            let kernel = Kernel { id: number + 1, sgprs: 32, vgprs: 64, accum_vgprs: 0 };
            self.calls.write(&Record::Kernel(kernel, job::kernel_name(number).as_bytes()));
        }
        for handle in STREAMS {
            let act = Act::NewStream { stream: gpu_stream(handle), is_blocking: false };
            self.link(act, 0, [START_NS; 2]);
        }
    }

    fn link(&mut self, act: Act, correlation_id: u64, [begin_ns, end_ns]: [u64; 2]) {
        let link = Link { act, correlation_id, begin_ns, end_ns, is_inferred: false };
        self.links.write(&Record::Link(link, &[]));
    }

    /// What HIP does with HSA's signals and barrier packets to carry a call out.
    fn signals(&mut self, call: &Call) {
        let signal_of = |correlation_id| address(1000 + correlation_id % 4096);
        let (id, queue, time) = (call.correlation_id, call.stream, [call.span[1] - 100; 2]);
        let (signal, tail) = (signal_of(id), self.tails.entry(queue).or_default());
        let after_dispatch = tail.0;
        let barrier = |first| {
            let after = [first, 0, 0, 0, 0];
            Some(Act::Barrier { queue, after_dispatch, is_any: false, signal, after })
        };
        let act = match call.effect {
            Effect::Kernel { .. } => {
                *tail = (self.dispatches, 0);
                None
            }
            Effect::Copy { .. } => {
                tail.1 = signal;
                Some(Act::CopySignals { signal, after: [0; 5] })
            }
            Effect::Record => barrier(tail.1),
            Effect::Wait(recorded) => barrier(signal_of(recorded.correlation_id)),
            Effect::Sync => None,
        };
        self.link(Act::Arm { signal }, id, [call.span[0] + 100; 2]);
        act.into_iter().for_each(|act| self.link(act, id, time));
    }

    fn kernel(&mut self, call: &Call, name: u64, [start_ns, end_ns]: [u64; 2]) {
        self.dispatches += 1;
        let launch = Launch {
            dispatch_id: self.dispatches,
            correlation_id: call.correlation_id,
            thread: PID,
            kernel_id: name + 1,
            agent_id: GPU,
            queue_id: call.stream,
            time_ns: call.span[1] - 100,
        };
        self.calls.write(&Record::Launch(launch));
        self.finished.write(&Record::Dispatch(Dispatch {
            launch: Launch { time_ns: start_ns, ..launch },
            end_ns,
            grid: [1 << 20, 1, 1],
            workgroup: [256, 1, 1],
            lds_bytes: 16384,
            scratch_bytes: 0,
        }));
    }

    fn copy(&mut self, call: &Call, is_to_device: bool, [start_ns, end_ns]: [u64; 2]) {
        let (direction, source_agent_id, destination_agent_id) = match is_to_device {
            true => (CopyDirection::HostToDevice, CPU, GPU),
            false => (CopyDirection::DeviceToHost, GPU, CPU),
        };
        self.finished.write(&Record::Copy(Copy {
            correlation_id: call.correlation_id,
            thread: PID,
            direction,
            source_agent_id,
            destination_agent_id,
            bytes: 1 << 20,
            start_ns,
            end_ns,
        }));
    }
}

fn gpu_stream(number: u64) -> GpuStream {
    GpuStream { handle: address(number), device: 0 }
}

/// Real handles are addresses, which take more bytes than small numbers.
fn address(number: u64) -> u64 {
    0x5581_2a40_0000 + 512 * number
}

impl Sink for Streams {
    fn call(&mut self, call: &Call) -> Result<()> {
        let (stream, event) = (gpu_stream(call.stream), |stream| address(100 + stream));
        let (operation, act) = match call.effect {
            Effect::Kernel { .. } => (Operation::Launch, Act::Submit { stream, blocks: false }),
            Effect::Copy { .. } => (Operation::Copy, Act::Submit { stream, blocks: false }),
            Effect::Record => {
                (Operation::Record, Act::RecordEvent { stream, event: event(call.stream) })
            }
            Effect::Wait(it) => {
                (Operation::Wait, Act::WaitEvent { stream, event: event(it.stream) })
            }
            Effect::Sync => (Operation::Sync, Act::SyncStream { stream }),
        };
        self.calls.enter(operation as u16, call.correlation_id, 1, call.span[0]);
        match call.effect {
            Effect::Kernel { name, span } => self.kernel(call, name, span),
            Effect::Copy { is_to_device, span } => self.copy(call, is_to_device, span),
            _ => {}
        }
        self.signals(call);
        self.calls.exit(1, call.span[1]);
        self.link(act, call.correlation_id, call.span);
        Ok(())
    }

    fn begin_step(&mut self, correlation_id: u64, time_ns: u64) {
        self.calls.enter(Operation::Push as u16, correlation_id, 1, time_ns);
        self.calls.write(&Record::Message(b"step"));
        self.calls.exit(1, time_ns + 100);
    }

    fn end_step(&mut self, correlation_id: u64, time_ns: u64) -> Result<()> {
        self.calls.enter(Operation::Pop as u16, correlation_id, 1, time_ns);
        self.calls.exit(1, time_ns + 100);
        Ok(())
    }
}
