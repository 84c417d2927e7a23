//! A run of a program, to be written in any format.

/// What the clock read at the program's time 0. As on a real machine, it has 16 digits.
pub const ORIGIN_NS: u64 = 1_550_151_853_000_001;

/// The handles of the streams that rocprofv3 calls 1, 2 and 3, and of an event.
pub const A: &str = "0x7f0000001000";
pub const B: &str = "0x7f0000002000";
pub const C: &str = "0x7f0000003000";
pub const EVENT: &str = "0x55aa00";

pub type Arguments = Vec<(&'static str, &'static str)>;

#[derive(Clone, Debug)]
pub enum What {
    Call { name: &'static str, arguments: Arguments, error: u64 },
    Marker(String),
    Kernel { name: String, stream: u64, gpu: u64 },
    Copy { stream: u64 },
}

#[derive(Clone, Debug)]
pub struct Event {
    pub id: u64,
    pub begin_ns: u64,
    pub end_ns: u64,
    pub what: What,
}

/// One thread, whose id is the pid. Events count from 1, and work has the id of the last call.
#[derive(Clone, Debug)]
pub struct Program {
    pub pid: u32,
    pub events: Vec<Event>,
    last_id: u64,
}

impl Program {
    pub fn new(pid: u32) -> Self {
        Self { pid, events: Vec::new(), last_id: 0 }
    }

    pub fn call(
        self,
        name: &'static str,
        times: [u64; 2],
        with: &[(&'static str, &'static str)],
    ) -> Self {
        self.add(1, times, What::Call { name, arguments: with.into(), error: 0 })
    }

    pub fn failed(mut self) -> Self {
        if let Some(Event { what: What::Call { error, .. }, .. }) = self.events.last_mut() {
            *error = 600;
        }
        self
    }

    pub fn launch(self, stream: &'static str, times: [u64; 2]) -> Self {
        self.call("hipLaunchKernel", times, &[("sharedMemBytes", "0"), ("stream", stream)])
    }

    pub fn marker(self, message: &str, times: [u64; 2]) -> Self {
        self.add(1, times, What::Marker(message.into()))
    }

    pub fn kernel(self, name: &str, stream: u64, times: [u64; 2]) -> Self {
        self.kernel_on(0, name, stream, times)
    }

    pub fn kernel_on(self, gpu: u64, name: &str, stream: u64, times: [u64; 2]) -> Self {
        self.add(0, times, What::Kernel { name: name.into(), stream, gpu })
    }

    pub fn copy(self, stream: u64, times: [u64; 2]) -> Self {
        self.add(0, times, What::Copy { stream })
    }

    fn add(mut self, step: u64, times: [u64; 2], what: What) -> Self {
        self.last_id += step;
        let [begin_ns, end_ns] = times.map(|time_ns| ORIGIN_NS + time_ns);
        self.events.push(Event { id: self.last_id, begin_ns, end_ns, what });
        self
    }
}

pub fn domain(function: &str) -> &'static str {
    match &function[..3] {
        "hip" => "HIP_RUNTIME_API_EXT",
        "hsa" => "HSA_CORE_API",
        _ => "RCCL_API",
    }
}

/// Two streams, of which the second waits for the first's first kernel.
pub fn example(pid: u32) -> Program {
    Program::new(pid)
        .call("hipStreamCreateWithFlags", [0, 5], &[("stream", "0x7ffc10"), ("flags", "1")])
        .call("hipStreamCreateWithFlags", [5, 10], &[("stream", "0x7ffc18"), ("flags", "1")])
        .marker("step 1, \"warm\"", [10, 900])
        .call("hipMemcpy", [20, 100], &[("kind", "HostToDevice")])
        .copy(0, [30, 90])
        .launch(A, [110, 120])
        .kernel("void produce<int, 2>(int*, int)", 1, [130, 300])
        .call("hipEventRecord", [121, 125], &[("event", EVENT), ("stream", A)])
        .launch(A, [126, 130])
        .kernel("side()", 1, [301, 400])
        .call("hipStreamWaitEvent", [131, 135], &[("stream", B), ("event", EVENT), ("flags", "0")])
        .launch(B, [140, 150])
        .kernel("consume()", 2, [305, 700])
        .call("hipStreamSynchronize", [160, 710], &[("stream", B)])
        .call("hsa_signal_wait_scacquire", [165, 705], &[])
        .marker("done", [720, 720])
        .call("ncclAllReduce", [730, 740], &[])
        .call("hipDeviceSynchronize", [750, 755], &[])
}
