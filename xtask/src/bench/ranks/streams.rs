//! Writes one rank as the plugins of the `critical-path` profile would, and counts what it writes.

use roctap_recording::job::{Communicator, Exchange, JobRecord, Library, Members, Step};
use roctap_recording::links::{Act, CRITICAL_TAG, GpuStream, Link};
use roctap_recording::offline::Stream;
use roctap_recording::{Agent, Copy, CopyDirection, Dispatch, Kernel, Launch, Process, Record};

use super::job::Totals;

/// The kernel with this number is the slow rank's own.
pub const KERNEL_NAMES: u64 = 50;
pub const SLOW_KERNEL: &str = "refine_mesh";
pub const WORLD: u64 = 1;

const CPU: u64 = 1;
const GPU: u64 = 2;
const STREAM: GpuStream = GpuStream { handle: 0x5581_2a40_0000, device: 0 };

#[derive(Clone, Copy)]
pub enum Function {
    Launch,
    Copy,
    Synchronize,
    Push,
    Pop,
    Irecv,
    Isend,
    Waitall,
    Allreduce,
}

/// In the order of [`Function`].
const FUNCTIONS: [&str; 9] = [
    "HIP_RUNTIME_API:hipLaunchKernel",
    "HIP_RUNTIME_API:hipMemcpyAsync",
    "HIP_RUNTIME_API:hipStreamSynchronize",
    "MARKER_CORE_API:roctxRangePushA",
    "MARKER_CORE_API:roctxRangePop",
    "MPI_API:MPI_Irecv",
    "MPI_API:MPI_Isend",
    "MPI_API:MPI_Waitall",
    "MPI_API:MPI_Allreduce",
];

pub struct Streams<'a> {
    thread: u32,
    calls: Stream,
    links: Stream,
    /// That of the host's thread, which reports what has finished.
    finished: Stream,
    /// That of the latest call.
    correlation_id: u64,
    dispatch_id: u64,
    totals: &'a mut Totals,
}

impl<'a> Streams<'a> {
    pub fn new(process: &Process, size: u32, totals: &'a mut Totals) -> Self {
        let (thread, rank) = (process.pid, process.rank.unwrap_or(0));
        let [mut calls, finished] = [thread, thread + 1].map(|id| Stream::new(id, *b"apit"));
        for (id, name) in (0..).zip(FUNCTIONS) {
            calls.write(&Record::Operation { id, name: name.as_bytes() });
        }
        for (node, id) in [(0, CPU), (1, GPU)] {
            calls.write(&Record::Agent(Agent { id, node, index: 0, is_gpu: id == GPU }, b"agent"));
        }
        let names = (0..KERNEL_NAMES).map(|number| format!("_Z7stencilILi{number}EEvPdi.kd"));
        for (id, name) in (0..).zip(names.chain([SLOW_KERNEL.into()])) {
            calls.write(&Record::Kernel(Kernel { id, ..Kernel::default() }, name.as_bytes()));
        }
        let (library, members) = (Library::Mpi, Members::encode(&Vec::from_iter(0..size)));
        let world = Communicator { id: WORLD, library, key: 0x5eed, rank, size, remote_size: 0 };
        calls.write(&Record::Job(JobRecord::Communicator(world, &members)));

        let links = Stream::new(thread, CRITICAL_TAG);
        let mut streams =
            Self { thread, calls, links, finished, correlation_id: 0, dispatch_id: 0, totals };
        streams.link(Act::NewStream { stream: STREAM, is_blocking: false }, [process.start_ns; 2]);
        streams
    }

    pub fn finish(mut self, end_ns: u64) -> [Stream; 3] {
        self.correlation_id = 0;
        self.link(Act::Exit, [end_ns; 2]);
        [self.calls, self.links, self.finished]
    }

    /// Pushes a range of this name or, with none, pops one.
    pub fn range(&mut self, name: Option<&str>, time_ns: u64) {
        let function = if name.is_some() { Function::Push } else { Function::Pop };
        self.call(
            function,
            [time_ns, time_ns + 100],
            name.map(|it| Record::Message(it.as_bytes())),
        );
    }

    pub fn copy(&mut self, call: [u64; 2], [start_ns, end_ns]: [u64; 2]) {
        self.call(Function::Copy, call, None);
        self.link(Act::Submit { stream: STREAM, blocks: false }, call);
        self.totals.copies += 1;
        self.finished.write(&Record::Copy(Copy {
            correlation_id: self.correlation_id,
            thread: self.thread,
            direction: CopyDirection::HostToDevice,
            source_agent_id: CPU,
            destination_agent_id: GPU,
            bytes: 1 << 20,
            start_ns,
            end_ns,
        }));
    }

    pub fn kernel(&mut self, kernel_id: u64, call: [u64; 2], [start_ns, end_ns]: [u64; 2]) {
        self.dispatch_id += 1;
        let launch = Launch {
            dispatch_id: self.dispatch_id,
            correlation_id: self.correlation_id + 1,
            thread: self.thread,
            kernel_id,
            agent_id: GPU,
            queue_id: 1,
            time_ns: call[1] - 100,
        };
        self.call(Function::Launch, call, Some(Record::Launch(launch)));
        self.link(Act::Submit { stream: STREAM, blocks: false }, call);
        self.totals.kernels += 1;
        self.totals.kernels_ns += end_ns - start_ns;
        let (launch, grid) = (Launch { time_ns: start_ns, ..launch }, [1 << 20, 1, 1]);
        let (workgroup, lds_bytes, scratch_bytes) = ([256, 1, 1], 16384, 0);
        let dispatch = Dispatch { launch, end_ns, grid, workgroup, lds_bytes, scratch_bytes };
        self.finished.write(&Record::Dispatch(dispatch));
    }

    pub fn synchronize(&mut self, call: [u64; 2]) {
        self.call(Function::Synchronize, call, None);
        self.link(Act::SyncStream { stream: STREAM }, call);
    }

    pub fn mpi(&mut self, function: Function, [begin_ns, end_ns]: [u64; 2], steps: &[Step]) {
        self.call(function, [begin_ns, end_ns], None);
        for &step in steps {
            let exchange = Exchange { step, correlation_id: self.correlation_id, begin_ns, end_ns };
            self.calls.write(&Record::Job(JobRecord::Exchange(exchange)));
        }
    }

    fn call(&mut self, function: Function, [begin_ns, end_ns]: [u64; 2], inside: Option<Record>) {
        self.correlation_id += 1;
        self.totals.calls += 1;
        self.totals.calls_ns += end_ns - begin_ns;
        self.calls.enter(function as u16, self.correlation_id, 1, begin_ns);
        inside.iter().for_each(|record| self.calls.write(record));
        self.calls.exit(1, end_ns);
    }

    fn link(&mut self, act: Act, [begin_ns, end_ns]: [u64; 2]) {
        let correlation_id = self.correlation_id;
        let link = Link { act, correlation_id, begin_ns, end_ns, is_inferred: false };
        self.links.write(&Record::Link(link, &[]));
    }
}
