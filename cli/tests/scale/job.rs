//! A job in which each rank was recorded in another way.

use std::path::Path;

use roctap_recording::job::{
    ANY, Communicator, Exchange, JobRecord, Library, Members, Message, Pattern, Share, Step,
};
use roctap_recording::samples::{Quantity, State};
use roctap_recording::tree::Tracing;
use roctap_recording::{Process, Record};
use xtask::script::Random;

use crate::synthetic::samples::{AWKWARD, BOTH_CLOCKS, Sampler, run_of};
use crate::synthetic::tree::{ALONE, Tree, traced_image, traced_sample};
use crate::synthetic::{Thread, image, process, sample, thread};

/// Two ranks share a host, and every host has the same process ids.
pub fn ranked(rank: u32) -> Process {
    Process { rank: Some(rank), host: format!("node{}", rank / 2), ..process(100 + rank % 2) }
}

pub fn write(directory: &Path, ranks: u32) {
    (0..ranks).for_each(|rank| write_rank(directory, rank));
}

pub fn write_rank(directory: &Path, rank: u32) {
    let process = ranked(rank);
    match rank % 6 {
        0 => _ = sample(directory, process),
        1 => _ = traced_sample(directory, process, ALONE, &[]),
        2 => _ = traced_sample(directory, process, Tracing { is_summary_only: true, ..ALONE }, &[]),
        3 => {
            sample(directory, process.clone());
            traced_sample(directory, process, Tracing { owns_api: false, ..ALONE }, &["late"]);
        }
        4 => sampled(directory, process, Random(rank.into())),
        _ => random_tree(directory, process, Random(rank.into())),
    }
}

fn sampled(directory: &Path, process: Process, mut random: Random) {
    let names = ["solve", "step", "step+4", "load", "read", AWKWARD];
    let mut sampler = Sampler::new(directory, process, BOTH_CLOCKS, "");
    for (thread, name) in [(100, "main"), (102, "worker")] {
        sampler.thread(thread, name);
        for time_ms in 1..20 {
            let callees = (0..random.below(4)).map(|_| names[random.below(6) as usize]);
            sampler.run([time_ms], &format!("main {}", Vec::from_iter(callees).join(" ")));
        }
        sampler.sample(run_of(State::Blocked, 5, 80), "main load futex");
    }
    sampler.reading(Quantity::GpuPower, 1, 5, 250_500_000);
    sampler.finish();
}

/// Its regions come in an order of its own, and some are recursive or throttled.
fn random_tree(directory: &Path, process: Process, mut random: Random) {
    let recorder = traced_image(directory, process);
    let (mut tree, mut parent) = (Tree::new(recorder), None);
    tree.settings(ALONE, &[]);
    for level in (1..12).rev() {
        let region = tree.region(parent, &format!("region {}", random.below(8)));
        parent = Some(region.timed(&[1000 * level]));
    }
    tree.region(parent, "hot").throttled(40, 2, 10);
    recorder.finish();
}

/// When the job's hosts booted, by the Unix time. Each did so a second after the one before.
pub const BOOT_NS: u64 = 1_800_000_000_000_000_000;

/// How far the date of the second host is ahead.
pub const WRONG_BY_NS: u64 = 3_000_000_000;

/// Four ranks on two hosts. In each of three steps of 1000 ns, a rank runs a kernel, sends to the
/// next by MPI in a communicator of reversed ranks, and to the one before by RCCL, and meets the rest.
pub fn ring(directory: &Path) {
    const SECOND: u64 = 1_000_000_000;
    for rank in 0..4 {
        let host = u64::from(rank / 2);
        let start_ns = (10 - host) * SECOND;
        let start_unix_ns = BOOT_NS + 10 * SECOND + host * WRONG_BY_NS;
        let recorder = image(directory, Process { start_ns, start_unix_ns, ..ranked(rank) });
        thread(recorder, "main", |t| {
            t.agents();
            t.symbol(7, "solve");
            let members = Members::encode(&[3, 2, 1, 0]);
            for (id, library, rank, members) in
                [(1, Library::Mpi, 3 - rank, &*members), (2, Library::Rccl, (rank + 1) % 4, &[])]
            {
                let key = u64::MAX - id;
                let it = Communicator { id, library, key, rank, size: 4, remote_size: 0 };
                t.write(Record::Job(JobRecord::Communicator(it, members)));
            }
            (0..3).for_each(|number| ring_step(t, rank, number, start_ns + 1000 * number));
        });
        recorder.finish();
    }
}

fn ring_step(t: &mut Thread, rank: u32, number: u64, start_ns: u64) {
    let busy_ns = if rank == 2 { 500 } else { 100 + u64::from(rank) };
    let launch = t.launch(number + 1, 7, 10 * number, start_ns);
    t.finish(launch, start_ns, start_ns + busy_ns);
    let message = |peer, bytes| Message { peer, tag: 5, bytes };
    let (next, previous) = (3 - (rank + 1) % 4, 3 - (rank + 3) % 4);
    let share = Share { pattern: Pattern::All, root: 0, sent_bytes: 8, received_bytes: 8 };
    let (communicator, request) = (1, 77);
    let asked = Message { peer: ANY, tag: ANY, bytes: 4096 };
    let steps = [
        ("MPI_API:MPI_Irecv", Step::Receive { communicator, request, message: asked }),
        ("MPI_API:MPI_Send", Step::Send { communicator, request: 0, message: message(next, 64) }),
        ("MPI_API:MPI_Wait", Step::Complete { request, message: Some(message(previous, 64)) }),
        ("ncclSend", Step::Send { communicator: 2, request: 0, message: message(rank, 1000) }),
        ("MPI_API:MPI_Allreduce", Step::Collective { communicator, request: 0, number, share }),
    ];
    for ((name, step), at) in steps.into_iter().zip(1..) {
        let (correlation_id, begin_ns) = (10 * number + at, start_ns + busy_ns + 10 * at);
        let end_ns = if at == 5 { start_ns + 600 } else { begin_ns + 5 };
        t.call(name, correlation_id, begin_ns, end_ns);
        let exchange = Exchange { step, correlation_id, begin_ns, end_ns };
        t.write(Record::Job(JobRecord::Exchange(exchange)));
    }
}
