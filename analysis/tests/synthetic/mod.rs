//! Writes recordings with exactly known contents, for the tests of everything that reads one.

// Each test program uses a part of this.
#![allow(dead_code)]

pub mod samples;
pub mod tree;

use std::path::Path;
use std::{fs, thread};

use roctap_recording::write::{Depth, Recorder, Stream};
use roctap_recording::{Agent, Copy, CopyDirection, Dispatch, Kernel, Launch, Process, Record};

pub const CPU: u64 = 50;
pub const GPU: u64 = 51;

/// A process under `roctap record`.
pub fn process(pid: u32) -> Process {
    let (host, program) = ("node1".into(), "/opt/app".into());
    Process { host, program, pid, parent_pid: 1, preloaded: true, ..Process::default() }
}

/// The image is incomplete until its recorder is finished.
pub fn image(directory: &Path, process: Process) -> &'static Recorder {
    Recorder::open(directory, process, *b"apit").unwrap()
}

/// Writes the stream of a new thread, and returns the thread's id.
pub fn thread(
    recorder: &'static Recorder,
    name: &str,
    script: impl FnOnce(&mut Thread) + Send,
) -> u32 {
    let run = || {
        let link = fs::read_link("/proc/thread-self").unwrap();
        let id = link.file_name().unwrap().to_str().unwrap().parse().unwrap();
        script(&mut Thread { id, stream: Stream::new(recorder), operations: Vec::new(), recorder });
        id
    };
    let builder = thread::Builder::new().name(name.into());
    thread::scope(|scope| builder.spawn_scoped(scope, run).unwrap().join().unwrap())
}

pub struct Thread {
    pub id: u32,
    pub stream: Stream,
    operations: Vec<String>,
    recorder: &'static Recorder,
}

impl Thread {
    /// `function` gets its usual domain unless it names one.
    pub fn enter(&mut self, function: &str, correlation_id: u64, time_ns: u64) -> Depth {
        let domains = [
            ("hip", "HIP_RUNTIME_API:"),
            ("hsa", "HSA_CORE_API:"),
            ("nccl", "RCCL_API:"),
            ("roctxName", "MARKER_NAME_API:"),
            ("roctx", "MARKER_CORE_API:"),
        ];
        let domain = domains.iter().find(|(prefix, _)| function.starts_with(prefix));
        let name = format!("{}{function}", domain.map_or("", |(_, domain)| domain));
        if !self.operations.contains(&name) {
            self.operations.push(name.clone());
        }
        let id = self.operations.iter().position(|known| *known == name).unwrap();
        if !self.stream.knows(id as u16) {
            self.stream.name(id as u16, name.as_bytes());
        }
        self.stream.enter(id as u16, correlation_id, time_ns)
    }

    pub fn exit(&mut self, depth: Depth, time_ns: u64) {
        self.stream.exit(depth, time_ns);
    }

    pub fn write(&mut self, record: Record) {
        self.stream.write(&record);
    }

    pub fn call(&mut self, function: &str, correlation_id: u64, start_ns: u64, end_ns: u64) {
        let depth = self.enter(function, correlation_id, start_ns);
        self.exit(depth, end_ns);
    }

    /// A ROCTx call of 1 ns, with a message unless that is empty.
    pub fn roctx(&mut self, function: &str, correlation_id: u64, start_ns: u64, message: &str) {
        self.roctx_with_id(function, correlation_id, start_ns, message, None);
    }

    pub fn roctx_with_id(
        &mut self,
        function: &str,
        correlation_id: u64,
        start_ns: u64,
        message: &str,
        range_id: Option<u64>,
    ) {
        let depth = self.enter(&format!("roctx{function}"), correlation_id, start_ns);
        if !message.is_empty() {
            self.write(Record::Message(message.as_bytes()));
        }
        if let Some(id) = range_id {
            self.write(Record::RangeId(id));
        }
        self.exit(depth, start_ns + 1);
    }

    /// Goes on in a new stream, as a thread does after its local storage is destroyed.
    pub fn restart(&mut self) {
        self.stream = Stream::new(self.recorder);
    }

    pub fn agents(&mut self) {
        self.write(Record::Agent(Agent { id: CPU, node: 0, index: 0, is_gpu: false }, b"cpu"));
        self.write(Record::Agent(Agent { id: GPU, node: 1, index: 0, is_gpu: true }, b"gfx90a"));
    }

    pub fn symbol(&mut self, id: u64, symbol: &str) {
        let kernel = Kernel { id, sgprs: 16, vgprs: 8, accum_vgprs: 4 };
        self.write(Record::Kernel(kernel, symbol.as_bytes()));
    }

    /// Queues a kernel on queue 1.
    pub fn launch(&mut self, dispatch_id: u64, kernel_id: u64, cause: u64, time_ns: u64) -> Launch {
        let (thread, correlation_id) = (self.id, cause);
        let (agent_id, queue_id) = (GPU, 1);
        let launch =
            Launch { dispatch_id, correlation_id, thread, kernel_id, agent_id, queue_id, time_ns };
        self.write(Record::Launch(launch));
        launch
    }

    pub fn finish(&mut self, launch: Launch, start_ns: u64, end_ns: u64) {
        self.write(Record::Dispatch(Dispatch {
            launch: Launch { time_ns: start_ns, ..launch },
            end_ns,
            grid: [1024, 6, 9],
            workgroup: [64, 2, 3],
            lds_bytes: 512,
            scratch_bytes: 32,
        }));
    }

    /// Copies 4096 bytes to the GPU.
    pub fn copy(&mut self, correlation_id: u64, start_ns: u64, end_ns: u64) {
        self.write(Record::Copy(Copy {
            correlation_id,
            thread: self.id,
            direction: CopyDirection::HostToDevice,
            source_agent_id: CPU,
            destination_agent_id: GPU,
            bytes: 4096,
            start_ns,
            end_ns,
        }));
    }
}

/// One of everything, in an image that was killed. Returns the ids of its two threads.
///
/// The first stream uses agents and kernels that the second defines, and stops a range that the
/// second starts.
pub fn sample(directory: &Path, process: Process) -> [u32; 2] {
    let recorder = image(directory, process);
    let mut launches = Vec::new();
    let main = thread(recorder, "main", |t| {
        t.roctx("RangePushA", 1, 1000, "step");
        let outer = t.enter("hipMemcpyAsync", 2, 1100);
        t.call("hsa_signal_create", 3, 1110, 1130);
        t.exit(outer, 1200);
        t.copy(2, 1150, 1650);

        let graph = t.enter("hipGraphLaunch", 4, 1300);
        launches.extend([t.launch(1, 7, 4, 1310), t.launch(2, 7, 4, 1320)]);
        t.exit(graph, 1340);
        t.finish(launches[1], 1500, 1900);

        let memset = t.enter("hipMemsetAsync", 5, 1400);
        launches.push(t.launch(3, 8, 5, 1405));
        t.exit(memset, 1410);
        t.roctx("RangePop", 6, 2001, "");
        t.roctx_with_id("RangeStop", 7, 2100, "", Some(90));

        let last = t.enter("hipLaunchKernel", 8, 2200);
        t.launch(4, 7, 8, 2210);
        t.exit(last, 2230);
        t.enter("hipDeviceSynchronize", 9, 2300);
    });
    let worker = thread(recorder, "worker", |t| {
        t.agents();
        t.symbol(7, "_Z5scalePfi.kd");
        t.symbol(8, "__amd_rocclr_fillBufferAligned.kd");
        t.roctx_with_id("RangeStartA", 101, 1049, "=load, \"a\"\n\x1b[2J", Some(90));
        t.call("ncclAllReduce", 102, 1060, 1067);
        t.roctx("MarkA", 103, 1070, "ready");
        t.roctx("NameOsThread", 104, 1080, "loader");
        t.roctx("RangePushA", 105, 1090, "forever");
        t.finish(launches[0], 1400, 1600);
        t.finish(launches[2], 1900, 1950);
    });
    [main, worker]
}
