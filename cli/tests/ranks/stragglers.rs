//! The rank that the others wait for is named, and no other.

use roctap_analysis::Summary;
use roctap_analysis::job::{Job, Straggler};
use roctap_recording::job::{Library, Pattern, Step};

use crate::job::*;

fn job_of(members: &[Member]) -> Job {
    Summary::of(&open(&recorded(members))).job
}

fn straggler(members: &[Member]) -> Option<(u32, Vec<u32>)> {
    job_of(members).straggler.map(|Straggler { rank, rivals }| (rank, rivals))
}

/// Four ranks work for as long as `work_ns` says for a step and a rank, and then meet.
fn steps(count: u64, work_ns: impl Fn(u64, u32) -> u64) -> Vec<Member> {
    let (mut members, mut now_ns) = (one_host(4), 0);
    members.iter_mut().for_each(|it| _ = it.call("MPI_Init", [0, 0], &[]));
    for number in 0..count {
        now_ns = allreduce(&mut members, number, |rank| now_ns + work_ns(number, rank));
    }
    members
}

#[test]
fn there_is_none_if_ranks_take_turns_or_differ_little() {
    let turns = steps(40, |step, rank| if step % 4 == u64::from(rank) { 30 * MS } else { MS });
    assert_eq!(straggler(&turns), None);
    let text = recorded(&turns).text(&[]);
    assert!(text.contains("Straggler: none.") && !text.contains("Finding"), "{text}");
    assert_eq!(straggler(&steps(40, |_, rank| if rank == 1 { 104 * MS } else { 100 * MS })), None);
    assert_eq!(
        straggler(&steps(40, |_, rank| if rank == 1 { 107 * MS } else { 100 * MS })),
        Some((1, vec![]))
    );
}

#[test]
fn it_is_not_known_without_exchanges() {
    let mut members = one_host(2);
    members.iter_mut().zip([MS, S]).for_each(|(it, ns)| _ = it.kernel("k", [0, ns]));
    assert!(recorded(&members).text(&[]).contains("Straggler: not known"));
}

#[test]
fn a_rank_that_is_often_late_goes_before_one_that_was_late_once() {
    let work_ns = |step, rank| match (step, rank) {
        (0, 0) => 500 * MS,
        (_, 3) => 30 * MS,
        _ => MS,
    };
    assert_eq!(straggler(&steps(10, work_ns)), Some((3, vec![])));
    assert_eq!(straggler(&steps(1, work_ns)), Some((0, vec![])));
}

#[test]
fn two_slow_ranks_are_both_named() {
    let members =
        steps(9, |step, rank| if rank < 2 { MS } else { 30 * MS + (step + u64::from(rank)) % 2 });
    assert_eq!(straggler(&members), Some((3, vec![2])));
}

#[test]
fn a_rank_that_only_passes_a_delay_on_is_not_blamed() {
    // Rank 3 waits for rank 2 on their own communicator, and is then the last in the world's.
    let (mut members, mut now_ns) = (one_host(4), 0);
    members[2..].iter_mut().for_each(|it| it.join(Library::Mpi, 2, &[2, 3]));
    for number in 0..5 {
        let step = collective(2, number, Pattern::All, 0);
        members[2].call("MPI_Barrier", [now_ns + 30 * MS, now_ns + 31 * MS], &[step]);
        members[3].call("MPI_Barrier", [now_ns, now_ns + 31 * MS], &[step]);
        now_ns =
            allreduce(&mut members, number, |rank| now_ns + [0, 0, 31, 32][rank as usize] * MS);
    }
    assert_eq!(straggler(&members), Some((2, vec![])));

    // Rank 1 is slow, and a message then goes round the ring.
    let mut members = one_host(5);
    for (rank, member) in (0..).zip(&mut members) {
        let (begin_ns, end_ns) =
            (if rank == 1 { 50 * MS } else { 0 }, 50 * MS + u64::from(rank + 4) % 5 * US);
        let steps = [send(WORLD, 0, (rank + 1) % 5, 8), receive(WORLD, 0, (rank + 4) % 5, 8)];
        member.call("MPI_Sendrecv", [begin_ns, end_ns], &steps);
    }
    assert_eq!(straggler(&members), Some((1, vec![])));
}

#[test]
fn only_the_time_blocked_counts_of_a_nonblocking_collective() {
    let mut members = one_host(2);
    let Step::Collective { share, .. } = collective(WORLD, 0, Pattern::All, 8) else {
        unreachable!()
    };
    for (member, [post_ns, wait_ns]) in members.iter_mut().zip([[0, 70 * MS], [100 * MS; 2]]) {
        let step = Step::Collective { communicator: WORLD, request: 5, number: 0, share };
        member.call("MPI_Iallreduce", [post_ns; 2], &[step]);
        member.call("MPI_Wait", [wait_ns, 101 * MS], &[complete(5, None)]);
    }
    let job = job_of(&members);
    assert_eq!(
        (job.ranks[1].waits.delay_ns(), job.ranks[0].times.under_host_ns),
        (30 * MS, 70 * MS)
    );
}

#[test]
fn rccls_kernels_show_the_straggler_and_correct_the_clocks() {
    let hosts = [0, 1, 2].map(|number| Host {
        unix_error_ns: i64::from(number) * S as i64,
        ..Host::up_for(number, S)
    });
    let mut members =
        Vec::from_iter((0..).zip(hosts).map(|(rank, host)| Member::new(rank, host, 0)));
    for (rank, member) in members.iter_mut().enumerate() {
        member.join(Library::Rccl, 4, &[0, 1, 2]);
        for number in 0..4 {
            let (start_ns, work_ns) =
                (MS + number * 50 * MS, if rank == 1 { 40 * MS } else { 15 * MS });
            member.kernel("gemm", [start_ns, start_ns + work_ns]);
            // The host runs far ahead of its GPU, and another thread may report the launch.
            let call = member.on_thread(1).call(
                "ncclAllReduce",
                [number * US; 2],
                &[collective(4, number, Pattern::All, 1000)],
            );
            member.on_thread(rank).carry(call, [start_ns + work_ns, start_ns + 50 * MS]);
        }
    }
    let job = job_of(&members);
    assert_eq!(
        (job.straggler.as_ref().unwrap().rank, job.ranks[1].waits.delay_ns()),
        (1, 100 * MS)
    );
    assert_eq!(Vec::from_iter(job.causes(&job.ranks[1]).iter().map(|it| &it.0.name)), ["gemm"]);
    assert_eq!(Vec::from_iter(job.clocks.several().iter().map(|it| it.offset_ns)), [0; 3]);
    assert_eq!(
        (job.ranks[0].times.gpu_ns, job.ranks[0].times.communication_ns),
        (60 * MS, 140 * MS)
    );
}

#[test]
fn a_sample_of_many_collectives_gives_nearly_the_whole_delay() {
    let (mut members, mut now_ns) = (one_host(2), 0);
    for number in 0..50_000 {
        let late_ns = if number % 100 == 0 { MS } else { 10 * US };
        now_ns = allreduce(&mut members, number, |rank| now_ns + u64::from(rank) * late_ns);
    }
    let waits = job_of(&members).ranks[1].waits;
    assert!(waits.is_estimated && waits.collectives <= 32_768, "{waits:?}");
    assert!(waits.delay_ns().abs_diff(995 * MS) < 10 * MS, "{waits:?}");
}

/// Rank 2 is 100 ms late for rank 0, which `collect` has take its message. Rank 0 then answers all.
fn served(collect: impl Fn(&mut Member)) -> Vec<Member> {
    let mut members = one_host(4);
    collect(&mut members[0]);
    for rank in 1..4 {
        let sent_ns = if rank == 2 { 100 * MS } else { 0 };
        members[0].call("MPI_Send", [101 * MS; 2], &[send(WORLD, 0, rank, 8)]);
        let worker = &mut members[rank as usize];
        worker.call("MPI_Send", [sent_ns; 2], &[send(WORLD, 0, 0, 8)]);
        worker.call("MPI_Recv", [sent_ns, 101 * MS], &[receive(WORLD, 0, 0, 8)]);
    }
    members
}

#[test]
fn a_rank_that_serves_the_others_is_not_blamed_for_the_one_it_awaits() {
    let polls: [&[(&str, [u64; 2])]; 3] = [
        &[],
        &[("MPI_Probe", [0, 99 * MS])],
        &[("MPI_Iprobe", [0, US]), ("MPI_Iprobe", [20 * US, 100 * MS])],
    ];
    for polls in polls {
        let members = served(|server| {
            polls.iter().for_each(|&(name, span)| _ = server.call(name, span, &[]));
            let begin_ns = if polls.is_empty() { 0 } else { 100 * MS };
            server.call("MPI_Recv", [begin_ns, 101 * MS], &[receive(WORLD, 0, 2, 8)]);
        });
        let delays = Vec::from_iter(job_of(&members).ranks.iter().map(|it| it.waits.delay_ns()));
        assert_eq!(delays, [0, 0, 100 * MS, 0], "{polls:?}");
    }
}

#[test]
fn polling_with_pauses_blames_nobody_and_says_so() {
    let members = served(|server| {
        (0..100).for_each(|ms| _ = server.call("MPI_Iprobe", [ms * MS, ms * MS + US], &[]));
        server.call("MPI_Recv", [100 * MS, 101 * MS], &[receive(WORLD, 0, 2, 8)]);
    });
    assert_eq!(job_of(&members).ranks[0].waits.polled_ns, 100 * MS);
    assert!(recorded(&members).text(&[]).contains("Straggler: not known, as ranks poll"));
}

#[test]
fn in_a_collective_that_orders_nothing_those_still_inside_have_waited() {
    let mut members = one_host(4);
    let spans = [[0, 101], [0, 1], [100, 101], [20, 101]];
    for (member, span) in members.iter_mut().zip(spans) {
        let step = |number| [collective(WORLD, number, Pattern::Loose, 8)];
        let started_ns = if span[1] == 1 { S } else { 0 };
        member.call("MPI_Init", [started_ns, S], &step(0));
        member.call("MPI_Alltoallv", span.map(|ms| S + ms * MS), &step(1));
    }
    let delays = Vec::from_iter(job_of(&members).ranks.iter().map(|it| it.waits.delay_ns()));
    assert_eq!(delays, [0, 0, 90 * MS, 0]);
}

#[test]
fn one_lateness_counts_once_however_many_groups_it_holds_up() {
    let mut members = one_host(3);
    for (id, other) in [(2, 1), (3, 2)] {
        for (rank, begin_ns) in [(0, 100 * MS), (other, 0)] {
            members[rank].join(Library::Mpi, id, &[0, other as u32]);
            let step = collective(id, 0, Pattern::All, 0);
            members[rank].call("MPI_Barrier", [begin_ns, 100 * MS], &[step]);
        }
    }
    let waits = job_of(&members).ranks[0].waits;
    assert_eq!([waits.delay_ns(), waits.caused_in_collectives_ns], [100 * MS; 2]);
}

#[test]
fn in_a_job_that_hung_the_ranks_outside_mpi_are_named() {
    let mut members = steps(2, |_, _| MS);
    for rank in [0, 1, 3] {
        members[rank].hang_in("MPI_Barrier", S);
    }
    let said = "Straggler: none in the calls that returned.\n  \
                3 ranks were last seen inside an MPI call. Not in one: 2.\n";
    assert!(recorded(&members).text(&[]).contains(said));
}
