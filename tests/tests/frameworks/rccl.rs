//! RCCL's communicators, messages, collectives and kernels, on the stand-in.

use std::collections::BTreeMap;

use roctap_recording::job::Step;

use crate::exchanged::{Exchanged, record};

#[test]
fn every_collective_has_its_number_pattern_bytes_and_kernel() {
    let ranks = record("collectives", &[]);
    let expected = |rooted: [&str; 4], uneven: &str| {
        [
            "ncclAllReduce* #0 All(0) 40/40".into(),
            "ncclAllGather* #1 All(0) 80/240".into(),
            "ncclReduceScatter* #2 All(0) 60/20".into(),
            format!("ncclBroadcast* #3 FromRoot(1) {}", rooted[0]),
            format!("ncclReduce* #4 ToRoot(1) {}", rooted[1]),
            format!("ncclGather* #5 ToRoot(1) {}", rooted[2]),
            format!("ncclScatter* #6 FromRoot(1) {}", rooted[3]),
            "ncclAllToAll* #7 All(0) 30/30".into(),
            format!("ncclAllToAllv* #8 {uneven}"),
            "ncclAllReduce #9 Loose(0) 0/0".into(),
        ]
    };
    let (root, leaf) = (["10/0", "20/20", "40/120", "240/80"], ["0/10", "20/0", "40/0", "0/80"]);
    assert_eq!(ranks[0].lines(), expected(leaf, "Loose(0) 12/0"));
    assert_eq!(ranks[1].lines(), expected(root, "Loose(0) 8/4"));
    assert_eq!(ranks[2].lines(), expected(leaf, "All(0) 0/16"));

    // Nobody's first collective can end before the slow rank's has begun.
    let first = |rank: &Exchanged| rank.carriers(&rank.exchanges[0])[0];
    let slow = ranks[1].kernels.values().find(|it| it.1.contains("timed_compute")).unwrap().0;
    assert!(first(&ranks[1]).launch.time_ns >= slow.end_ns);
    assert!(ranks.iter().all(|rank| first(rank).end_ns > slow.end_ns));
}

#[test]
fn a_group_completes_at_its_outermost_end_which_has_the_kernel() {
    for profile in ["--profile=default", "--profile=critical-path", "--profile=functions"] {
        let ranks = record("groups", &[profile]);
        let expected = [
            "ncclSend 20 to 1 in ncclGroupStart",
            "ncclRecv 20 from 2 in ncclGroupStart",
            "ncclAllReduce #0 All(0) 7/7 in ncclGroupStart",
            "ncclGroupEnd* in ncclGroupStart",
            "ncclSend* 3 to 2",
        ];
        assert_eq!(ranks[0].lines(), expected);
        assert_eq!(ranks[1].lines().len(), 4);
        assert_eq!(ranks[2].lines()[4..], ["ncclRecv* 3 from 0"]);
    }
}

#[test]
fn members_agree_on_the_key_of_each_communicator_however_it_was_made() {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for (process, rank) in record("splits", &[]).iter().enumerate() {
        for exchange in &rank.exchanges {
            if let Step::Collective { communicator, number, share, .. } = exchange.step {
                let it = rank.communicator(communicator);
                assert_eq!(number, 0);
                let member =
                    format!("{}: {process} is {} of {}", share.sent_bytes, it.rank, it.size);
                by_key.entry(it.key).or_default().push(member);
            }
        }
    }
    let mut found: Vec<_> = by_key.into_values().map(|members| members.join(", ")).collect();
    found.sort();
    let expected = [
        "0: 0 is 0 of 3, 0: 1 is 1 of 3, 0: 2 is 2 of 3",
        "1: 0 is 1 of 2, 1: 2 is 0 of 2",
        "1: 1 is 0 of 1",
        "2: 1 is 0 of 2, 2: 2 is 1 of 2",
        "3: 0 is 0 of 3, 3: 1 is 1 of 3, 3: 2 is 2 of 3",
        // The function that made this one is not traced.
        "4: 0 is 0 of 3",
        "4: 1 is 1 of 3",
        "4: 2 is 2 of 3",
        "5: 0 is 0 of 3, 5: 1 is 1 of 3, 5: 2 is 2 of 3",
    ];
    assert_eq!(found, expected);
}

#[test]
fn collectives_are_counted_through_pauses_and_a_recorded_group_is_completed() {
    let expected = [
        "ncclAllReduce* #0 All(0) 1/1",
        "ncclAllReduce* #1 All(0) 1/1",
        "ncclAllReduce* #2 All(0) 1/1",
        "ncclAllReduce #3 All(0) 2/2 in ncclGroupStart",
        "unrecorded in ncclGroupStart",
    ];
    let found: Vec<_> =
        record("pauses", &["api_trace.start_paused=true"]).iter().map(Exchanged::lines).collect();
    assert_eq!(found, [&expected[..], &expected[1..], &expected[2..]]);
}

#[test]
fn one_process_may_hold_every_rank_and_other_threads_kernels_are_not_rccls() {
    let [process] = &record("devices", &[])[..] else { panic!() };
    let [first, second] = process.communicators[..] else { panic!() };
    assert_eq!((first.key, first.rank, second.rank, second.size), (second.key, 0, 1, 2));
    let step = |number| {
        let reduce = format!("ncclAllReduce #{number} All(0) 8/8 in ncclGroupStart");
        [reduce.clone(), reduce, "ncclGroupEnd** in ncclGroupStart".into()]
    };
    assert_eq!(process.lines(), (0..100).flat_map(step).collect::<Vec<_>>());
}

#[test]
fn the_settings_choose_whether_there_are_exchanges() {
    assert!(record("groups", &["--profile=gpu"]).is_empty());
    assert!(record("groups", &["--profile=functions", "tracer.summary_only=true"]).is_empty());
    let ranks = record("groups", &["include=^ncclSend$"]);
    assert_eq!(ranks[0].lines()[3..], ["unrecorded* in unrecorded", "ncclSend* 3 to 2"]);
}
