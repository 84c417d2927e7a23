//! Generates a job. Scripts give true times, and each rank records them as its host's clock would.

use std::fs::{self, File};

use roctap_analysis::Recording;
use roctap_recording::job::*;
use roctap_recording::offline::{Stream, write_file};
use roctap_recording::{Agent, Dispatch, Kernel, Launch, Process, Record};

use serde_json::Value;

use crate::running::Run;
use crate::synthetic::process;

pub const US: u64 = 1000;
pub const MS: u64 = 1000 * US;
pub const S: u64 = 1000 * MS;

/// The id of the communicator that every rank has.
pub const WORLD: u64 = 1;

const EPOCH_NS: u64 = 1_800_000_000 * S;

#[derive(Clone, Copy, Debug, Default)]
pub struct Host {
    pub number: u32,
    /// What its clock shows at true time 0.
    pub uptime_ns: u64,
    pub fast_by_ppm: i64,
    pub unix_error_ns: i64,
    pub unix_fast_by_ppm: i64,
}

impl Host {
    /// Its Unix time is right.
    pub fn up_for(number: u32, uptime_ns: u64) -> Self {
        Self { number, uptime_ns, ..Self::default() }
    }

    pub fn own(&self, true_ns: u64) -> u64 {
        self.uptime_ns + sped_up(true_ns, self.fast_by_ppm)
    }

    pub fn unix(&self, true_ns: u64) -> u64 {
        (EPOCH_NS + sped_up(true_ns, self.unix_fast_by_ppm)).strict_add_signed(self.unix_error_ns)
    }
}

fn sped_up(ns: u64, ppm: i64) -> u64 {
    (i128::from(ns) * i128::from(1_000_000 + ppm) / 1_000_000) as u64
}

/// One image.
pub struct Member {
    pub process: Process,
    pub host: Host,
    pub is_killed: bool,
    streams: Vec<Stream>,
    thread: usize,
    operations: Vec<(usize, String)>,
    kernels: Vec<String>,
    last_id: u64,
    last_ns: u64,
}

impl Member {
    pub fn new(rank: u32, host: Host, start_ns: u64) -> Self {
        let process = Process {
            host: format!("node{}", host.number),
            boot_id: format!("boot{}", host.number),
            rank: Some(rank),
            start_ticks: start_ns,
            start_ns: host.own(start_ns),
            start_unix_ns: host.unix(start_ns),
            ..process(100 + rank)
        };
        let streams =
            Vec::from_iter((0..3).map(|at| Stream::new(process.pid + (at ^ 1) * 50_000, *b"apit")));
        let (is_killed, operations, kernels, last_id) = Default::default();
        Self {
            process,
            host,
            is_killed,
            streams,
            thread: 1,
            operations,
            kernels,
            last_id,
            last_ns: start_ns,
        }
    }

    /// Threads are read in the order of their numbers. Kernels finish on thread 0, and 1 is the usual.
    pub fn on_thread(&mut self, thread: usize) -> &mut Self {
        self.thread = thread;
        self
    }

    pub fn write(&mut self, record: Record) {
        self.streams[self.thread].write(&record);
    }

    /// Its key is its id. `members` are world ranks.
    pub fn join(&mut self, library: Library, id: u64, members: &[u32]) {
        let rank = members.iter().position(|&it| Some(it) == self.process.rank).unwrap() as u32;
        let on =
            Communicator { id, library, key: id, rank, size: members.len() as u32, remote_size: 0 };
        let text = if library == Library::Mpi { Members::encode(members) } else { Vec::new() };
        self.write(Record::Job(JobRecord::Communicator(on, &text)));
    }

    pub fn clock_pair(&mut self, true_ns: u64) {
        let (time_ns, unix_ns) = (self.host.own(true_ns), self.host.unix(true_ns));
        self.write(Record::Job(JobRecord::Clocks { time_ns, unix_ns }));
    }

    /// Enters a call, and is killed there.
    pub fn hang_in(&mut self, function: &str, begin_ns: u64) {
        self.enter(function, begin_ns);
        self.is_killed = true;
    }

    fn enter(&mut self, function: &str, begin_ns: u64) {
        let domains = [("MPI_", "MPI_API"), ("nccl", "RCCL_API"), ("hip", "HIP_RUNTIME_API")];
        let domain = domains.iter().find(|it| function.starts_with(it.0)).unwrap().1;
        let operation = (self.thread, format!("{domain}:{function}"));
        let id = self.operations.iter().position(|it| *it == operation).unwrap_or_else(|| {
            let id = self.operations.len();
            self.write(Record::Operation { id: id as u16, name: operation.1.as_bytes() });
            self.operations.push(operation);
            id
        });
        self.last_id += 1;
        self.streams[self.thread].enter(id as u16, self.last_id, 1, self.host.own(begin_ns));
    }

    /// Gives its correlation id.
    pub fn call(&mut self, function: &str, [begin_ns, end_ns]: [u64; 2], steps: &[Step]) -> u64 {
        self.enter(function, begin_ns);
        self.last_ns = self.last_ns.max(end_ns);
        let [begin_ns, end_ns] = [begin_ns, end_ns].map(|ns| self.host.own(ns));
        let correlation_id = self.last_id;
        self.streams[self.thread].exit(1, end_ns);
        for &step in steps {
            self.exchange(Exchange { step, correlation_id, begin_ns, end_ns });
        }
        correlation_id
    }

    /// Runs a kernel for an RCCL call.
    pub fn carry(&mut self, correlation_id: u64, times: [u64; 2]) {
        let step = Step::Carry { dispatch_id: self.kernel("device_work", times) };
        let begin_ns = self.host.own(times[0]);
        self.exchange(Exchange { step, correlation_id, begin_ns, end_ns: begin_ns });
    }

    pub fn exchange(&mut self, exchange: Exchange) {
        self.write(Record::Job(JobRecord::Exchange(exchange)));
    }

    /// Gives its dispatch id. It runs on GPU `rank % 2`.
    pub fn kernel(&mut self, name: &str, [begin_ns, end_ns]: [u64; 2]) -> u64 {
        let index = self.process.rank.unwrap_or(0) % 2;
        let kernel_id = self.kernels.iter().position(|it| it == name).unwrap_or_else(|| {
            let id = self.kernels.len() as u64;
            self.write(Record::Agent(
                Agent { id: 9, node: 1 + index, index, is_gpu: true },
                b"gfx90a",
            ));
            self.write(Record::Kernel(Kernel { id, ..Kernel::default() }, name.as_bytes()));
            self.kernels.push(name.into());
            id as usize
        }) as u64;
        (self.last_id, self.last_ns) = (self.last_id + 1, self.last_ns.max(end_ns));
        let (dispatch_id, time_ns) = (self.last_id, self.host.own(begin_ns));
        let launch = Launch { dispatch_id, kernel_id, agent_id: 9, time_ns, ..Launch::default() };
        let end_ns = self.host.own(end_ns);
        self.streams[0].write(&Record::Dispatch(Dispatch {
            launch,
            end_ns,
            ..Dispatch::default()
        }));
        dispatch_id
    }
}

/// One member of [`WORLD`] for each host given.
pub fn world(hosts: &[Host], start_ns: u64) -> Vec<Member> {
    let ranks = Vec::from_iter(0..hosts.len() as u32);
    let member = |(&rank, &host)| {
        let mut member = Member::new(rank, host, start_ns);
        member.join(Library::Mpi, WORLD, &ranks);
        member
    };
    ranks.iter().zip(hosts).map(member).collect()
}

pub fn send(communicator: u64, request: u64, peer: u32, bytes: u64) -> Step {
    Step::Send { communicator, request, message: Message { peer, tag: 0, bytes } }
}

pub fn receive(communicator: u64, request: u64, peer: u32, bytes: u64) -> Step {
    Step::Receive { communicator, request, message: Message { peer, tag: 0, bytes } }
}

/// With the source and the bytes, if it ends a receive.
pub fn complete(request: u64, message: Option<(u32, u64)>) -> Step {
    Step::Complete {
        request,
        message: message.map(|(peer, bytes)| Message { peer, tag: 0, bytes }),
    }
}

pub fn one_host(ranks: usize) -> Vec<Member> {
    world(&vec![Host::up_for(0, 0); ranks], 0)
}

/// Some fields of each row, as one line a row.
pub fn lines(rows: &Value, fields: &[&str]) -> Vec<String> {
    let field =
        |row: &Value, name| row.pointer(&format!("/{name}")).unwrap().to_string().replace('"', "");
    let line = |row| Vec::from_iter(fields.iter().map(|name| field(row, name))).join(" ");
    rows.as_array().unwrap().iter().map(line).collect()
}

pub fn collective(communicator: u64, number: u64, pattern: Pattern, bytes: u64) -> Step {
    let share = Share { pattern, root: 0, sent_bytes: bytes, received_bytes: bytes };
    Step::Collective { communicator, request: 0, number, share }
}

/// Each rank enters at its time, and all leave 10 µs after the last. Gives that time.
pub fn allreduce(members: &mut [Member], number: u64, entry_ns: impl Fn(u32) -> u64) -> u64 {
    let entry = |member: &Member| entry_ns(member.process.rank.unwrap());
    let end_ns = members.iter().map(entry).max().unwrap() + 10 * US;
    for member in members {
        let step = collective(WORLD, number, Pattern::All, 8000);
        member.call("MPI_Allreduce", [entry(member), end_ns], &[step]);
    }
    end_ns
}

pub fn recorded(members: &[Member]) -> Run {
    let run = Run::new();
    fs::create_dir(run.input()).unwrap();
    for (at, Member { process, host, is_killed, streams, last_ns, .. }) in
        members.iter().enumerate()
    {
        let file = File::create(run.input().join(format!("{at}.roctap"))).unwrap();
        let end_ns = (!is_killed).then(|| host.own(*last_ns));
        write_file(file, process, end_ns, 0, streams).unwrap();
    }
    run
}

pub fn open(run: &Run) -> Recording {
    Recording::open(&run.input()).unwrap()
}
