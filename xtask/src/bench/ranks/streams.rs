//! Writes one process as the plugins would, and counts what it writes.

use roctap_recording::job::{Communicator, Exchange, JobRecord, Library, Members, Step};
use roctap_recording::links::{Act, CRITICAL_TAG, GpuStream, Link};
use roctap_recording::offline::Stream;
use roctap_recording::{Agent, Copy, CopyDirection, Dispatch, Kernel, Launch, Process, Record};

use super::job::Totals;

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

#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    Default,
    /// It adds the links.
    CriticalPath,
}

pub struct Streams<'a> {
    /// What the next call does inside the runtime: the ids and spans of its own calls.
    pub nested: Vec<(u16, [u64; 2])>,
    /// Whether the calling thread reports what finishes, as it does while it synchronizes.
    pub reports_itself: bool,
    thread: u32,
    calls: Stream,
    links: Option<Stream>,
    /// That of the host's thread, which reports what has finished.
    finished: Stream,
    functions: u16,
    /// That of the latest outermost call.
    correlation_id: u64,
    next_correlation_id: u64,
    dispatch_id: u64,
    totals: &'a mut Totals,
}

impl<'a> Streams<'a> {
    pub fn new(process: &Process, profile: Profile, totals: &'a mut Totals) -> Self {
        let thread = process.pid;
        let [mut calls, finished] = [thread, thread + 1].map(|id| Stream::new(id, *b"apit"));
        for (node, id) in [(0, CPU), (1, GPU)] {
            calls.write(&Record::Agent(Agent { id, node, index: 0, is_gpu: id == GPU }, b"agent"));
        }
        let mut streams = Self {
            nested: Vec::new(),
            reports_itself: false,
            thread,
            calls,
            links: (profile == Profile::CriticalPath).then(|| Stream::new(thread, CRITICAL_TAG)),
            finished,
            functions: 0,
            correlation_id: 0,
            next_correlation_id: 1,
            dispatch_id: 0,
            totals,
        };
        FUNCTIONS.iter().for_each(|name| _ = streams.define(name));
        streams.link(Act::NewStream { stream: STREAM, is_blocking: false }, [process.start_ns; 2]);
        streams
    }

    /// Gives the id of one more function.
    pub fn define(&mut self, name: &str) -> u16 {
        self.calls.write(&Record::Operation { id: self.functions, name: name.as_bytes() });
        self.functions += 1;
        self.functions - 1
    }

    /// Their ids count from 0.
    pub fn load_kernels(&mut self, symbols: impl Iterator<Item = String>) {
        for (id, name) in (0..).zip(symbols) {
            self.calls.write(&Record::Kernel(Kernel { id, ..Kernel::default() }, name.as_bytes()));
        }
    }

    /// Makes the process a member of [`WORLD`].
    pub fn join(&mut self, rank: u32, size: u32) {
        let (library, members) = (Library::Mpi, Members::encode(&Vec::from_iter(0..size)));
        let world = Communicator { id: WORLD, library, key: 0x5eed, rank, size, remote_size: 0 };
        self.calls.write(&Record::Job(JobRecord::Communicator(world, &members)));
    }

    pub fn finish(mut self, end_ns: u64) -> Vec<Stream> {
        self.correlation_id = 0;
        self.link(Act::Exit, [end_ns; 2]);
        [self.calls].into_iter().chain(self.links).chain([self.finished]).collect()
    }

    /// Pushes a range of this name or, with none, pops one.
    pub fn range(&mut self, name: Option<&str>, time_ns: u64) {
        let function = if name.is_some() { Function::Push } else { Function::Pop };
        self.totals.ranges += u64::from(name.is_some());
        self.call(
            function as u16,
            [time_ns, time_ns + 100],
            name.map(|it| Record::Message(it.as_bytes())),
        );
    }

    pub fn copy(&mut self, direction: CopyDirection, call: [u64; 2], [start_ns, end_ns]: [u64; 2]) {
        self.call(Function::Copy as u16, call, None);
        self.link(Act::Submit { stream: STREAM, blocks: false }, call);
        self.totals.copies += 1;
        let is_upload = direction == CopyDirection::HostToDevice;
        let [source_agent_id, destination_agent_id] =
            if is_upload { [CPU, GPU] } else { [GPU, CPU] };
        self.report(&Record::Copy(Copy {
            correlation_id: self.correlation_id,
            thread: self.thread,
            direction,
            source_agent_id,
            destination_agent_id,
            bytes: 1 << 20,
            start_ns,
            end_ns,
        }));
    }

    pub fn kernel(
        &mut self,
        kernel_id: u64,
        queue_id: u64,
        call: [u64; 2],
        [start_ns, end_ns]: [u64; 2],
    ) {
        self.dispatch_id += 1;
        let launch = Launch {
            dispatch_id: self.dispatch_id,
            correlation_id: self.next_correlation_id,
            thread: self.thread,
            kernel_id,
            agent_id: GPU,
            queue_id,
            time_ns: call[1] - 100,
        };
        self.call(Function::Launch as u16, call, Some(Record::Launch(launch)));
        self.link(Act::Submit { stream: STREAM, blocks: false }, call);
        self.totals.kernels += 1;
        self.totals.kernels_ns += end_ns - start_ns;
        let (launch, grid) = (Launch { time_ns: start_ns, ..launch }, [1 << 20, 1, 1]);
        let (workgroup, lds_bytes, scratch_bytes) = ([256, 1, 1], 16384, 0);
        let dispatch = Dispatch { launch, end_ns, grid, workgroup, lds_bytes, scratch_bytes };
        self.report(&Record::Dispatch(dispatch));
    }

    pub fn synchronize(&mut self, call: [u64; 2]) {
        self.call(Function::Synchronize as u16, call, None);
        self.link(Act::SyncStream { stream: STREAM }, call);
    }

    pub fn mpi(&mut self, function: Function, [begin_ns, end_ns]: [u64; 2], steps: &[Step]) {
        self.call(function as u16, [begin_ns, end_ns], None);
        for &step in steps {
            let exchange = Exchange { step, correlation_id: self.correlation_id, begin_ns, end_ns };
            self.calls.write(&Record::Job(JobRecord::Exchange(exchange)));
        }
    }

    pub fn call(&mut self, function: u16, span: [u64; 2], inside: Option<Record>) {
        self.correlation_id = self.next_correlation_id;
        self.enter(function, 1, span);
        for at in 0..self.nested.len() {
            let (function, span) = self.nested[at];
            self.enter(function, 2, span);
            self.calls.exit(2, span[1]);
        }
        self.nested.clear();
        inside.iter().for_each(|record| self.calls.write(record));
        self.calls.exit(1, span[1]);
    }

    fn enter(&mut self, function: u16, depth: u32, [begin_ns, end_ns]: [u64; 2]) {
        self.calls.enter(function, self.next_correlation_id, depth, begin_ns);
        self.next_correlation_id += 1;
        self.totals.calls += 1;
        self.totals.calls_ns += end_ns - begin_ns;
    }

    fn report(&mut self, finished: &Record) {
        if self.reports_itself { &mut self.calls } else { &mut self.finished }.write(finished);
    }

    fn link(&mut self, act: Act, [begin_ns, end_ns]: [u64; 2]) {
        let correlation_id = self.correlation_id;
        let link = Link { act, correlation_id, begin_ns, end_ns, is_inferred: false };
        self.links.iter_mut().for_each(|links| links.write(&Record::Link(link, &[])));
    }
}
