//! Bytes, rates, the matrix and the overlap with compute.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use roctap_analysis::Summary;
use roctap_recording::Record;
use roctap_recording::job::*;

use crate::job::*;

const ROUTE: [&str; 5] = ["from", "to", "library", "messages", "bytes"];
const TRANSFER: [&str; 6] =
    ["name", "transfers", "sent_bytes", "received_bytes", "total_ns", "gb_per_s"];

#[test]
fn the_matrix_has_world_ranks_and_real_sources_though_senders_are_not_recorded() {
    let mut member = one_host(6).remove(1);
    member.join(Library::Mpi, 2, &[5, 3, 1]);
    let across =
        Communicator { id: 3, library: Library::Mpi, key: 3, rank: 0, size: 1, remote_size: 2 };
    member.write(Record::Job(JobRecord::Communicator(across, &Members::encode(&[1, 4, ANY]))));
    member.call("MPI_Send", [0, 100], &[send(2, 0, 1, 50)]);
    member.call("MPI_Send", [100, 200], &[send(3, 0, 0, 60)]);
    member.call("MPI_Send", [200, 300], &[send(3, 0, 1, 40)]);
    // One handle, three times: it ends on a thread that is read earlier, then later, and is cancelled.
    for (thread, time_ns, message) in
        [(0, 1000, Some((0, 300))), (2, 2000, Some((0, 500))), (1, 3000, None)]
    {
        member.on_thread(1).call("MPI_Irecv", [time_ns, time_ns + 1], &[receive(2, 9, ANY, 4096)]);
        member.on_thread(thread).call(
            "MPI_Wait",
            [time_ns + 50, time_ns + 100],
            &[complete(9, message)],
        );
    }
    // What is over in a pause has no call and no start.
    member.exchange(Exchange {
        step: complete(8, Some((0, 77))),
        correlation_id: 999,
        begin_ns: 5000,
        end_ns: 9000,
    });
    let report = recorded(&[member]).json(&[]);
    assert_eq!(
        lines(&report["job"]["matrix"], &ROUTE),
        ["1 3 mpi 1 50", "1 4 mpi 1 60", "5 1 mpi 2 800"]
    );
    assert_eq!(report["job"]["stray_messages"], 1);
    assert_eq!(
        lines(&report["communication"], &TRANSFER),
        ["MPI_Send 3 150 0 300 0.5", "MPI_Irecv 2 0 800 200 4.0"]
    );
}

#[test]
fn a_message_that_both_ends_recorded_counts_once() {
    let mut members = one_host(2);
    members[0].call("MPI_Send", [0, 1], &[send(WORLD, 0, 1, 10)]);
    members[0].call("MPI_Send", [2, 3], &[send(WORLD, 0, 1, 20)]);
    members[1].call("MPI_Recv", [0, 5], &[receive(WORLD, 0, 0, 10)]);
    members[1].is_killed = true;
    assert_eq!(lines(&recorded(&members).json(&[])["job"]["matrix"], &ROUTE), ["0 1 mpi 2 30"]);
}

#[test]
fn rccl_is_timed_by_its_kernels_and_its_peers_become_ranks_of_the_job() {
    let mut members = one_host(4);
    for (member, peer) in members[2..].iter_mut().zip([0, 1]) {
        member.join(Library::Rccl, 4, &[3, 2]);
        member.call("ncclSend", [0, 1], &[send(4, 6, peer, 1000 + u64::from(peer) * 2000)]);
        member.call("ncclRecv", [2, 3], &[receive(4, 6, peer, 3000 - u64::from(peer) * 2000)]);
        let end = member.call("ncclGroupEnd", [4, 5], &[complete(6, None)]);
        member.carry(end, [100, 600]);
        member.kernel("gemm", [400, 900]);
        let call = member.call("ncclAllReduce", [6, 7], &[collective(4, 0, Pattern::All, 400)]);
        member.carry(call, [1000, 1200]);
        member.call("ncclBroadcast", [8, 9], &[collective(4, 1, Pattern::FromRoot, 5)]);
    }
    let report = recorded(&members).json(&[]);
    assert_eq!(lines(&report["job"]["matrix"], &ROUTE), ["2 3 rccl 1 1000", "3 2 rccl 1 3000"]);
    let expected = [
        "ncclRecv+ncclSend 2 4000 4000 1000 6.0",
        "ncclAllReduce 2 800 800 400 2.0",
        "ncclBroadcast 2 10 10 0 null",
    ];
    assert_eq!(lines(&report["communication"], &TRANSFER), expected);
    let fields = ["gpu_ns", "communication_ns", "exposed_ns", "under_kernels_ns"];
    assert_eq!(lines(&report["job"]["ranks"], &fields), ["500 700 500 200"; 2]);
}

#[test]
fn the_overlap_of_a_long_run_is_a_close_estimate() {
    let mut members = one_host(1);
    for start_ns in (0..150_000).map(|step| step * 10 * US) {
        members[0].kernel("k", [start_ns, start_ns + 6 * US]);
        members[0].call("MPI_Probe", [start_ns + 5 * US, start_ns + 9 * US], &[]);
    }
    let times = Summary::of(&open(&recorded(&members))).job.times();
    assert!(times.is_estimated && times.gpu_ns.abs_diff(900 * MS) < 5 * MS, "{times:?}");
    assert!((times.overlap_percent().unwrap() - 25.0).abs() < 0.2, "{times:?}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn times_equal_a_count_of_each_nanosecond(spans in prop::collection::vec((0..3usize, 0..150u64, 0..40u64), 1..20)) {
        let (mut members, mut is_on) = (one_host(1), [[false; 3]; 200]);
        for (&(kind, begin_ns, ns), request) in spans.iter().zip(1..) {
            let (member, end_ns) = (&mut members[0], begin_ns + ns);
            (begin_ns..end_ns).for_each(|ns| is_on[ns as usize][kind] = true);
            _ = match kind {
                0 => member.kernel("k", [begin_ns, end_ns]),
                1 => member.call("MPI_Probe", [begin_ns, end_ns], &[]),
                _ => {
                    member.on_thread(1).call("MPI_Isend", [begin_ns; 2], &[send(WORLD, request, 0, 1)]);
                    member.on_thread(request as usize % 3).call("MPI_Test", [end_ns; 2], &[complete(request, None)])
                }
            };
        }
        let count = |counts: fn([bool; 3]) -> bool| is_on.into_iter().filter(|&it| counts(it)).count() as u64;
        let times = Summary::of(&open(&recorded(&members))).job.times();
        prop_assert_eq!(times.gpu_ns, count(|[kernel, ..]| kernel));
        prop_assert_eq!(times.exposed_ns, count(|[kernel, call, _]| call && !kernel));
        prop_assert_eq!(times.under_kernels_ns, count(|[kernel, call, request]| kernel && (call || request)));
        prop_assert_eq!(times.under_host_ns, count(|[kernel, call, request]| request && !kernel && !call));
        prop_assert_eq!(times.compute_ns + times.exposed_ns, times.elapsed_ns);
    }

    #[test]
    fn extreme_numbers_cause_no_panic(
        numbers in prop::collection::vec(prop_oneof![0..4u64, u64::MAX - 3.., any::<u64>(), Just(1 << 63)], 300),
    ) {
        let mut numbers = numbers.into_iter();
        let mut next = || numbers.next().unwrap();
        let mut members = world(&[0, 1, 2].map(|number| Host::up_for(number, 0)), 0);
        for member in &mut members {
            member.join(Library::Rccl, 2, &[0, 1, 2]);
            (member.process.start_ns, member.process.start_unix_ns) = (next(), next());
            for number in 0..6 {
                member.write(Record::Job(JobRecord::Clocks { time_ns: next(), unix_ns: next() }));
                let (on, begin_ns) = (1 + number / 5, next());
                let dispatch_id = member.kernel("k", [next(), next()]);
                let end_ns = next();
                for step in [collective(on, number, Pattern::All, next()), send(on, next(), next() as u32, next()),
                    receive(on, 0, next() as u32, next()), complete(next(), None), Step::Carry { dispatch_id }] {
                    member.exchange(Exchange { step, correlation_id: number, begin_ns, end_ns });
                }
            }
        }
        let run = recorded(&members);
        prop_assert!(run.text(&[]).contains("Clocks"));
        let clocks = Summary::of(&open(&run)).job.clocks;
        let mut times = [0, next(), next(), next(), u64::MAX];
        times.sort_unstable();
        prop_assert!(members.iter().all(|it| times.map(|ns| clocks.alignment(&it.process).apply(ns)).is_sorted()));
    }
}
