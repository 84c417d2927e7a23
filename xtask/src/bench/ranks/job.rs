//! A made-up MPI job of any number of ranks, whose totals and straggler are known.
//!
//! In each step a rank copies, runs its kernels and waits for them, swaps halos with its neighbours
//! in a ring, and joins an all-reduce. One rank has one more kernel, for which all others wait.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use anyhow::Result;
use roctap_recording::job::{Message, Pattern, Share, Step};
use roctap_recording::offline::write_file;
use roctap_recording::{CopyDirection, Process};
use xtask::script::Random;

use super::streams::{Function, Profile, Streams, WORLD};

/// The kernel with this number is the slow rank's own.
const KERNEL_NAMES: u64 = 50;
pub const SLOW_KERNEL: &str = "refine_mesh";
pub const RANKS_PER_HOST: u32 = 8;
pub const KERNELS_PER_STEP: u64 = 100;
pub const HALO_BYTES: u64 = 1 << 16;

const US: u64 = 1000;
const STEP_NS: u64 = 5000 * US;
/// When in a step the slow rank has finished computing. The others have long before.
const LATE_NS: u64 = 4500 * US;
const START_UNIX_NS: u64 = 1_800_000_000_000_000_000;
const MOST_DATE_ERROR_NS: u64 = 50_000 * US;

#[derive(Clone, Copy)]
pub struct Shape {
    pub ranks: u32,
    pub steps: u64,
}

/// What a correct report adds up to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub calls: u64,
    pub calls_ns: u64,
    pub kernels: u64,
    pub kernels_ns: u64,
    pub copies: u64,
    pub ranges: u64,
    /// Timed calls of instrumented functions.
    pub functions: u64,
}

impl Totals {
    pub fn events(&self) -> u64 {
        self.calls + self.kernels + self.copies + self.functions
    }
}

impl Shape {
    pub fn slow_rank(self) -> u32 {
        self.ranks * 2 / 3
    }

    /// Writes one process file for each rank.
    pub fn write(self, directory: &Path, profile: Profile) -> Result<Totals> {
        fs::create_dir(directory)?;
        let mut totals = Totals::default();
        for rank in 0..self.ranks {
            let process = process(rank);
            let mut streams = Streams::new(&process, profile, &mut totals);
            streams.join(rank, self.ranks);
            let names = (0..KERNEL_NAMES).map(|number| format!("_Z7stencilILi{number}EEvPdi.kd"));
            streams.load_kernels(names.chain([SLOW_KERNEL.into()]));
            let mut random = Random(rank.into());
            for number in 0..self.steps {
                let start_ns = process.start_ns + number * STEP_NS;
                let ready_ns = self.compute(&mut streams, &mut random, rank, start_ns);
                self.communicate(&mut streams, rank, number, start_ns, ready_ns);
            }
            let end_ns = process.start_ns + self.steps * STEP_NS;
            let file = BufWriter::new(File::create(directory.join(format!("{rank}.roctap")))?);
            write_file(file, &process, Some(end_ns), 0, &streams.finish(end_ns))?;
        }
        Ok(totals)
    }

    /// Gives when the rank has seen its kernels finish.
    fn compute(self, streams: &mut Streams, random: &mut Random, rank: u32, start_ns: u64) -> u64 {
        streams.range(Some("step"), start_ns + US);
        let (mut thread_ns, mut gpu_ns) = (start_ns + 10 * US, start_ns + 100 * US);
        let call = [start_ns + 5 * US, thread_ns];
        streams.copy(CopyDirection::HostToDevice, call, [thread_ns + US, gpu_ns]);
        for number in 0..KERNELS_PER_STEP + u64::from(rank == self.slow_rank()) {
            let launch = [thread_ns + US, thread_ns + 4 * US + random.below(US)];
            let (name, end_ns) = match number {
                KERNELS_PER_STEP => (KERNEL_NAMES, start_ns + LATE_NS - 5 * US),
                _ => (random.below(KERNEL_NAMES), gpu_ns + 10 * US + random.below(20 * US)),
            };
            streams.kernel(name, 1, launch, [gpu_ns + US, end_ns]);
            (thread_ns, gpu_ns) = (launch[1], end_ns);
        }
        streams.synchronize([thread_ns + US, gpu_ns + 5 * US]);
        gpu_ns + 5 * US
    }

    fn communicate(self, streams: &mut Streams, rank: u32, number: u64, step_ns: u64, at_ns: u64) {
        let (left, right) = ((rank + self.ranks - 1) % self.ranks, (rank + 1) % self.ranks);
        let halo = |peer| Message { peer, tag: 1, bytes: HALO_BYTES };
        let (communicator, [inward, outward]) = (WORLD, [0x5581_2a40_0100, 0x5581_2a40_0200]);
        let receive = Step::Receive { communicator, request: inward, message: halo(left) };
        streams.mpi(Function::Irecv, [at_ns + US, at_ns + 2 * US], &[receive]);
        let send = Step::Send { communicator, request: outward, message: halo(right) };
        streams.mpi(Function::Isend, [at_ns + 3 * US, at_ns + 5 * US], &[send]);

        let is_held_up = rank == self.slow_rank() || left == self.slow_rank();
        let over_ns = step_ns + if is_held_up { LATE_NS + 50 * US } else { 3300 * US };
        let completions = [(inward, Some(halo(left))), (outward, None)]
            .map(|(request, message)| Step::Complete { request, message });
        streams.mpi(Function::Waitall, [at_ns + 6 * US, over_ns], &completions);

        let share = Share { pattern: Pattern::All, root: 0, sent_bytes: 8, received_bytes: 8 };
        let begin_ns = over_ns + if rank == self.slow_rank() { 20 * US } else { US };
        let meeting = Step::Collective { communicator, request: 0, number, share };
        streams.mpi(Function::Allreduce, [begin_ns, step_ns + LATE_NS + 100 * US], &[meeting]);
        streams.range(None, step_ns + STEP_NS - 10 * US);
    }
}

/// Each host booted at another time, and its date is a little wrong. All have the same process ids.
fn process(rank: u32) -> Process {
    let host = rank / RANKS_PER_HOST;
    let mut random = Random(host.into());
    Process {
        host: format!("node{host:04}"),
        boot_id: format!("{:016x}", random.below(u64::MAX)),
        program: "/bin/solver".into(),
        pid: 4000 + 2 * (rank % RANKS_PER_HOST),
        rank: Some(rank),
        start_ns: (100 + random.below(1_000_000)) * 1_000_000_000,
        start_unix_ns: START_UNIX_NS + random.below(MOST_DATE_ERROR_NS),
        preloaded: true,
        ..Process::default()
    }
}
