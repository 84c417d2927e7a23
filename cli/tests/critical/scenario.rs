//! Recordings with links, whose paths can be worked out by hand. Times are in microseconds.

use std::fs::{self, File};

use roctap_recording::links::{Act, CRITICAL_TAG, GpuStream, Link};
use roctap_recording::memory::{MemoryAct, MemoryEvent};
use roctap_recording::offline::{Stream, write_file};
use roctap_recording::{Agent, Copy, CopyDirection, Dispatch, Kernel, Launch, Process, Record};

use crate::running::Run;
use crate::synthetic::{CPU, GPU, process};

const US: u64 = 1000;

pub const HOSTILE: &str = "it's \"é\"\n\x1b[2J\u{202e}$(x)";

/// One thread, whose id is that of its process.
pub struct Script {
    process: Process,
    calls: Stream,
    /// `None` for a recording without the critical trace.
    links: Option<Stream>,
    /// The last call's correlation id, which is also the id of its kernel.
    id: u64,
    pub now: u64,
}

impl Script {
    pub fn new(process: Process, thread_name: &str, has_links: bool) -> Self {
        let mut calls = Stream::new(process.pid, *b"apit");
        calls.write(&Record::ThreadName(thread_name.as_bytes()));
        calls.write(&Record::Agent(Agent { id: CPU, node: 0, index: 0, is_gpu: false }, b"cpu"));
        calls.write(&Record::Agent(Agent { id: GPU, node: 1, index: 0, is_gpu: true }, b"gpu"));
        let links = has_links.then(|| Stream::new(process.pid, CRITICAL_TAG));
        Self { process, calls, links, id: 0, now: 1000 }
    }

    fn call(&mut self, function: &str, message: &str, length: u64, act: Option<Act>) {
        let message = (!message.is_empty()).then_some(Record::Message(message.as_bytes()));
        self.call_with(function, message, length, act);
    }

    fn call_with(&mut self, function: &str, inside: Option<Record>, length: u64, act: Option<Act>) {
        let (begin_ns, end_ns) = (self.now * US, (self.now + length) * US);
        (self.id, self.now) = (self.id + 1, self.now + length);
        let domain = if function.starts_with("hip") { "HIP_RUNTIME" } else { "MARKER_CORE" };
        let name = format!("{domain}_API:{function}");
        self.calls.write(&Record::Operation { id: 1, name: name.as_bytes() });
        self.calls.enter(1, self.id, 1, begin_ns);
        inside.iter().for_each(|record| self.calls.write(record));
        self.calls.exit(1, end_ns);
        if let (Some(links), Some(act)) = (&mut self.links, act) {
            let link = Link { act, correlation_id: self.id, begin_ns, end_ns, is_inferred: false };
            links.write(&Record::Link(link, b""));
        }
    }

    pub fn range(&mut self, name: &str, inside: impl FnOnce(&mut Self)) {
        self.call("roctxRangePushA", name, 0, None);
        inside(self);
        self.call("roctxRangePop", "", 0, None);
    }

    /// A call of 100 us. Each stream has a hardware queue of its own.
    pub fn launch(&mut self, name: &str, queue: u64, start: u64, length: u64) {
        let act = Act::Submit { stream: stream(queue), blocks: false };
        self.call("hipLaunchKernel", "", 100, Some(act));
        let kernel = Kernel { id: self.id, ..Kernel::default() };
        self.calls.write(&Record::Kernel(kernel, name.as_bytes()));
        let launch = Launch {
            dispatch_id: self.id,
            correlation_id: self.id,
            thread: self.process.pid,
            kernel_id: self.id,
            agent_id: GPU,
            queue_id: queue,
            time_ns: start * US,
        };
        let end_ns = (start + length) * US;
        self.calls.write(&Record::Dispatch(Dispatch { launch, end_ns, ..Dispatch::default() }));
    }

    fn download(&mut self, queue: u64, start: u64, length: u64) {
        let act = Act::Submit { stream: stream(queue), blocks: false };
        self.call("hipMemcpyAsync", "", 100, Some(act));
        self.calls.write(&Record::Copy(Copy {
            correlation_id: self.id,
            thread: self.process.pid,
            direction: CopyDirection::DeviceToHost,
            source_agent_id: GPU,
            destination_agent_id: CPU,
            bytes: 4096,
            start_ns: start * US,
            end_ns: (start + length) * US,
        }));
    }

    /// A call of 500 us, which allocates or frees the one block.
    pub fn memory(&mut self, function: &str, act: MemoryAct, bytes: u64) {
        let event = MemoryEvent { act, time_ns: self.now * US, address: 0x1000, bytes };
        self.call_with(function, Some(Record::Memory(event)), 500, None);
    }

    pub fn synchronize(&mut self, until: u64) {
        let act = Act::SyncDevice { device: None };
        self.call("hipDeviceSynchronize", "", until - self.now, Some(act));
    }

    /// `produce` takes 10 ms. Then `side` takes 12 ms on its stream, while on another `consume`
    /// is followed by a copy of 2 ms. The thread waits for both, and then works for 1 ms.
    pub fn step(&mut self, name: &str, consume: u64) {
        let start = self.now;
        self.range(name, |it| {
            it.launch("produce", 1, start + 300, 10_000);
            it.call(
                "hipEventRecord",
                "",
                10,
                Some(Act::RecordEvent { stream: stream(1), event: 9 }),
            );
            it.call(
                "hipStreamWaitEvent",
                "",
                10,
                Some(Act::WaitEvent { stream: stream(2), event: 9 }),
            );
            it.launch("consume", 2, start + 10_400, consume);
            it.launch("side", 1, start + 10_350, 12_000);
            it.download(2, start + 10_500 + consume, 2000);
            it.synchronize(start + 12_550 + consume);
            it.now += 1000;
        });
    }

    pub fn finish(mut self, run: &Run) {
        if let Some(links) = &mut self.links {
            let (act, ns) = (Act::Exit, self.now * US);
            let link =
                Link { act, correlation_id: 0, begin_ns: ns, end_ns: ns, is_inferred: false };
            links.write(&Record::Link(link, b""));
        }
        let end_ns = self.now * US;
        self.write(run, Some(end_ns));
    }

    pub fn kill(self, run: &Run) {
        self.write(run, None);
    }

    fn write(self, run: &Run, end_ns: Option<u64>) {
        fs::create_dir_all(run.input()).unwrap();
        let file = File::create(run.input().join(format!("{}.roctap", self.process.pid))).unwrap();
        let streams: Vec<_> = [self.calls].into_iter().chain(self.links).collect();
        write_file(file, &self.process, end_ns, 0, &streams).unwrap();
    }
}

fn stream(queue: u64) -> GpuStream {
    GpuStream { handle: 0x1000 * queue, device: 0 }
}

/// Process 100 runs three steps, in which `consume` takes 20, 30 and 24 ms.
pub fn training(has_links: bool) -> Run {
    let (run, mut script) = (Run::new(), Script::new(process(100), "main", has_links));
    for (name, consume) in [("step 0", 20_000), ("step 1", 30_000), ("step 2", 24_000)] {
        script.step(name, consume);
    }
    script.finish(&run);
    run
}

/// Adds a process whose one kernel takes 5 ms, in the range `load`.
pub fn add_loader(run: &Run, pid: u32, has_links: bool) {
    let mut script = Script::new(process(pid), "loader", has_links);
    script.range("load", |it| {
        it.launch("decode", 1, 1100, 5000);
        it.synchronize(6100);
    });
    script.finish(run);
}

/// Kernels of 1 ms that follow each other at once, except that the 51st takes 99 ms.
pub fn long(kernels: u64) -> Run {
    let (run, mut script) = (Run::new(), Script::new(process(100), "main", true));
    let mut start = script.now + 100;
    for number in 0..kernels {
        let usual = (["even", "odd"][number as usize % 2], 1000);
        let (name, length) = if number == 50 { ("large", 99_000) } else { usual };
        script.launch(name, 1, start, length);
        start += length;
    }
    script.synchronize(start + 50);
    script.finish(&run);
    run
}

/// Its program, its thread, its two ranges and a kernel are all named [`HOSTILE`].
pub fn hostile() -> Run {
    let process = Process { program: HOSTILE.into(), ..process(100) };
    let (run, mut script) = (Run::new(), Script::new(process, HOSTILE, true));
    script.range(HOSTILE, |it| it.now += 1000);
    script.range(HOSTILE, |it| {
        it.launch(HOSTILE, 1, 2100, 5000);
        it.launch(&"é".repeat(1000), 1, 7100, 1000);
        it.synchronize(8100);
        it.now += 1000;
    });
    script.finish(&run);
    run
}
