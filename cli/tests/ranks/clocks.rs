//! Hosts' clocks are put on one, with an error that holds.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use roctap_analysis::Summary;
use roctap_analysis::job::{Basis, Clocks};
use roctap_recording::job::{Library, Pattern};

use crate::job::*;

const DAY: u64 = 86_400 * S;

fn clocks_of(members: &[Member]) -> Clocks {
    Clocks::of(&open(&recorded(members)))
}

/// How far a member's aligned time is from what rank 0's clock showed.
fn miss(clocks: &Clocks, members: &[Member], at: usize, true_ns: u64) -> u64 {
    let aligned_ns = clocks.alignment(&members[at].process).apply(members[at].host.own(true_ns));
    aligned_ns.abs_diff(members[0].host.own(true_ns))
}

fn bases(clocks: &Clocks) -> Vec<Basis> {
    clocks.several().iter().map(|clock| clock.basis).collect()
}

fn wrong_by(unix_error_ns: i64) -> [Host; 2] {
    [Host::up_for(0, 500 * S), Host { unix_error_ns, ..Host::up_for(1, 70 * S) }]
}

#[test]
fn one_clock_is_left_alone() {
    let mut members = world(&[Host::up_for(0, 5 * S); 3], S);
    // It lost its core between the two readings.
    members[1].process.start_unix_ns += 20 * MS;
    allreduce(&mut members, 0, |_| 2 * S);
    let clocks = clocks_of(&members);
    let alignment = clocks.alignment(&members[1].process);
    assert_eq!([0, 7, u64::MAX].map(|ns| alignment.apply(ns)), [0, 7, u64::MAX]);
    assert_eq!(
        (alignment.error_ns(), clocks.error_ns(), bases(&clocks)),
        (Some(0), Some(0), vec![])
    );
}

#[test]
fn pairs_alone_align_hosts_and_time_namespaces_with_an_unknown_error() {
    let hosts = [Host::up_for(0, 500 * S), Host::up_for(0, 503 * S), Host::up_for(1, 9 * DAY)];
    let mut members = world(&hosts, S);
    members.iter_mut().for_each(|it| _ = it.kernel("k", [2 * S, 3 * S]));
    let clocks = clocks_of(&members);
    assert_eq!([0, 1, 2].map(|at| miss(&clocks, &members, at, 2 * S)), [0; 3]);
    assert_eq!(bases(&clocks), [Basis::Reference, Basis::Pairs, Basis::Pairs]);
    assert_eq!(clocks.error_ns(), None);
}

#[test]
fn pairs_follow_drift_for_days_and_step_over_a_change_of_the_date() {
    let mut members =
        world(&[Host::up_for(0, DAY), Host { fast_by_ppm: 40, ..Host::up_for(1, S) }], 0);
    members[1].process.start_unix_ns -= 3600 * S;

    for minute in 0..3 * 24 * 60 {
        members.iter_mut().for_each(|it| it.clock_pair(minute * 60 * S + MS));
    }
    members.iter_mut().for_each(|it| _ = it.kernel("k", [S, 3 * DAY]));
    let clocks = clocks_of(&members);
    for true_ns in [DAY / 2, DAY + 7, 2 * DAY + 11 * S] {
        assert!(miss(&clocks, &members, 1, true_ns) < 10, "{clocks:?}");
    }
}

#[test]
fn images_from_before_and_after_a_change_of_the_date_share_a_clock() {
    let (before, after) =
        (Host::up_for(0, S), Host { unix_error_ns: 5 * S as i64, ..Host::up_for(0, S) });
    let mut members = [Member::new(0, before, S), Member::new(1, after, 9 * S)];
    members[0].host = after;
    members[0].clock_pair(10 * S);
    members.iter_mut().for_each(|it| _ = it.kernel("k", [10 * S, 11 * S]));
    let clocks = clocks_of(&members);
    assert_eq!((miss(&clocks, &members, 1, 10 * S), clocks.error_ns()), (0, Some(0)));
}

#[test]
fn collectives_correct_a_wrong_date_whoever_is_late() {
    for (unix_error_ns, slow) in [(7 * S as i64, 0), (-7 * S as i64, 0), (-7 * S as i64, 1), (0, 1)]
    {
        let (mut members, mut now_ns) = (world(&wrong_by(unix_error_ns), S), S);
        for number in 0..10 {
            now_ns = allreduce(&mut members, number, |rank| {
                now_ns + if rank == slow { 30 * MS } else { MS }
            });
        }
        let clocks = clocks_of(&members);
        assert_eq!(miss(&clocks, &members, 1, now_ns), 0);
        let to_unix = clocks.unix_alignment(&members[1].process);
        assert_eq!(to_unix.apply(members[1].host.own(now_ns)), members[0].host.unix(now_ns));
        let basis = if unix_error_ns == 0 { Basis::Pairs } else { Basis::Collectives };
        assert_eq!(
            (clocks.several()[1].basis, clocks.several()[1].correction_ns),
            (basis, -unix_error_ns)
        );
        // Nothing shows that the punctual rank did not enter just before the slow one.
        assert!((29 * MS..30 * MS).contains(&clocks.error_ns().unwrap()), "{clocks:?}");
    }
}

#[test]
fn the_error_is_small_once_each_host_has_been_last() {
    let (mut members, mut now_ns) = (world(&wrong_by(3 * S as i64), S), S);
    for number in 0..100 {
        now_ns =
            allreduce(&mut members, number, |rank| now_ns + (number + u64::from(rank)) % 2 * MS);
    }
    assert!((10 * US..12 * US).contains(&clocks_of(&members).error_ns().unwrap()));
}

#[test]
fn broadcasts_restore_their_order_but_bound_only_one_side() {
    let mut members = world(&wrong_by(-4 * S as i64), S);
    let step = collective(WORLD, 0, Pattern::FromRoot, 8);
    members[0].call("MPI_Bcast", [2 * S, 2 * S + US], &[step]);
    members[1].on_thread(2).call("MPI_Bcast", [S, 2 * S + 5 * US], &[step]);
    let clocks = clocks_of(&members);
    assert_eq!((miss(&clocks, &members, 1, 2 * S), clocks.error_ns()), (5 * US, None));
}

#[test]
fn a_clock_that_jumps_has_no_bound() {
    let mut members = world(&wrong_by(0), S);
    allreduce(&mut members, 0, |_| 2 * S);
    members[1].host.uptime_ns += S;
    allreduce(&mut members, 1, |_| 4 * S);
    let clocks = clocks_of(&members);
    assert_eq!((bases(&clocks)[1], clocks.error_ns()), (Basis::Contradiction, None));
    assert_eq!(miss(&clocks, &members, 1, 4 * S + 10 * US), 0);
}

#[test]
fn launches_that_share_their_keys_are_not_mixed() {
    let [a, b] = wrong_by(2 * S as i64);
    let mut members = Vec::new();
    for (hosts, start_ns) in [([a, b], S), ([b, a], 60 * S)] {
        let mut launch = world(&hosts, start_ns);
        allreduce(&mut launch, 0, |_| start_ns + MS);
        members.extend(launch);
    }
    let clocks = clocks_of(&members);
    assert_eq!((miss(&clocks, &members, 1, 30 * S), clocks.several()[1].collectives), (0, 2));
}

#[test]
fn what_began_before_the_first_host_started_keeps_its_place() {
    let late = Host { unix_error_ns: 100 * S as i64, ..Host::up_for(0, 0) };
    let mut members = world(&[late, Host::up_for(1, 0)], S);
    members.iter_mut().for_each(|it| _ = it.kernel("k", [S, 2 * S]));
    let clocks = clocks_of(&members);
    assert_eq!([0, 1].map(|at| clocks.alignment(&members[at].process).apply(S)), [100 * S, 0]);
}

#[test]
fn a_sample_of_many_collectives_still_covers_the_quiet_times() {
    let (mut members, mut now_ns) = (world(&wrong_by(S as i64), S), S);
    for number in 0..70_000 {
        let pause_ns = if number < 69_900 { US } else { S };
        now_ns = allreduce(&mut members, number, |_| now_ns + pause_ns);
    }
    let clocks = clocks_of(&members);
    assert!(
        (30_000..33_000).contains(&clocks.several()[1].collectives),
        "{:?}",
        clocks.several()[1].collectives
    );
    assert!(clocks.error_ns().unwrap() < 300 * US);
}

#[test]
fn many_busy_ranks_keep_a_smaller_sample_that_they_all_have() {
    let hosts = [wrong_by(S as i64); 9];
    let (mut members, mut now_ns) = (world(&hosts.as_flattened()[..17], S), S);
    for number in 0..31_000 {
        now_ns = allreduce(&mut members, number, |rank| now_ns + if rank == 5 { MS } else { US });
    }
    let job = Summary::of(&open(&recorded(&members))).job;
    let waits = job.ranks[5].waits;
    assert_eq!((waits.collectives, job.clocks.several()[1].collectives), (16_384, 16_384));
    assert!(waits.is_estimated && waits.delay_ns().abs_diff(31 * S) < S / 2, "{waits:?}");
}

fn host() -> impl Strategy<Value = Host> {
    let seconds = 30 * S as i64;
    (DAY..90 * DAY, -240..240i64, -seconds..seconds, -200..200i64).prop_map(
        |(uptime_ns, fast_by_ppm, unix_error_ns, unix_fast_by_ppm)| Host {
            number: 0,
            uptime_ns,
            fast_by_ppm,
            unix_error_ns,
            unix_fast_by_ppm,
        },
    )
}

/// From nanoseconds up to about this many bits of them.
fn any_scale(bits: u32) -> impl Strategy<Value = u64> {
    (0..bits, 0..1024u64).prop_map(|(bits, fraction)| ((1024 + fraction) << bits) >> 10)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    /// Each host has two ranks. Communicator 10 + N has the ranks of hosts N and N + 1.
    #[test]
    fn the_true_offset_lies_within_the_stated_error(
        hosts in prop::collection::vec(host(), 2..6),
        has_world: bool,
        rounds in prop::collection::vec(
            (any_scale(45), 0..5usize, 0..5usize,
             prop::collection::vec((any_scale(26), any_scale(18)), 10)),
            1..25,
        ),
    ) {
        let numbered = hosts.iter().zip(0..).flat_map(|(&it, number)| [Host { number, ..it }; 2]);
        let mut members = world(&Vec::from_iter(numbered), 0);
        let mut groups = Vec::from_iter((0..hosts.len() - 1).map(|at| (10 + at as u64, 2 * at..2 * at + 4)));
        for (id, ranks) in &groups {
            let world_ranks = Vec::from_iter(ranks.clone().map(|rank| rank as u32));
            members[ranks.clone()].iter_mut().for_each(|it| it.join(Library::Mpi, *id, &world_ranks));
        }
        // These tie every host to the first from both sides.
        let ties = Vec::from_iter((0..groups.len()).map(|group| (MS, group, 0, rounds[0].3.clone())));
        groups.extend(has_world.then_some((WORLD, 0..members.len())));
        let (mut now_ns, mut times) = (0, vec![0]);
        for (number, (pause_ns, group, pattern, delays)) in ties.into_iter().chain(rounds).enumerate() {
            use Pattern::*;
            let ((id, ranks), pattern) = (&groups[group % groups.len()], [All, All, FromRoot, ToRoot, Prefix][pattern]);
            let entries = Vec::from_iter(ranks.clone().map(|rank| now_ns + pause_ns + delays[rank].0));
            times.push(now_ns + pause_ns / 2);
            for (at, rank) in ranks.clone().enumerate() {
                let awaited = match pattern {
                    FromRoot => &entries[..1],
                    Prefix => &entries[..at],
                    ToRoot if at > 0 => &[],
                    _ => &entries[..],
                };
                let end_ns = awaited.iter().copied().fold(entries[at], u64::max) + delays[rank].1;
                let step = collective(*id, number as u64, pattern, 8);
                members[rank].call("MPI_Allreduce", [entries[at], end_ns], &[step]);
                members[rank].clock_pair(end_ns);
                now_ns = now_ns.max(end_ns);
                times.extend([entries[at], end_ns]);
            }
        }
        members.iter_mut().for_each(|it| _ = it.call("MPI_Finalize", [now_ns, now_ns], &[]));
        times.sort_unstable();

        let clocks = clocks_of(&members);
        for (at, member) in members.iter().enumerate() {
            let alignment = clocks.alignment(&member.process);
            prop_assert!(alignment.error_ns().is_some() && alignment.error_ns() <= clocks.error_ns());
            prop_assert!(times.iter().map(|&ns| alignment.apply(member.host.own(ns))).is_sorted());
            let worst_ns = times.iter().map(|&ns| miss(&clocks, &members, at, ns)).max();
            prop_assert!(worst_ns <= alignment.error_ns(), "{worst_ns:?} {:?}", alignment.error_ns());
        }
    }
}
