//! What must hold between the ranks of any job that was recorded whole.

use std::collections::BTreeMap;

use roctap_recording::job::{Pattern, Share, Step};

use crate::recorded::Rank;

/// Each process scales the processor's counter for itself.
const CLOCK_ERROR_NS: u64 = 200_000;

/// Each key is held by exactly its members, once each. Gives the number of keys.
pub fn keys_agree(ranks: &BTreeMap<u32, Rank>) -> usize {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for (&holder, rank) in ranks {
        for (it, members) in rank.communicators.values() {
            assert_eq!(members[it.rank as usize], holder);
            let mut members = members.clone();
            members.sort();
            by_key.entry(it.key).or_default().push((holder, members));
        }
    }
    for holders in by_key.values() {
        let found = Vec::from_iter(holders.iter().map(|it| it.0));
        assert!(holders.iter().all(|it| it.1 == found), "{holders:?}");
    }
    by_key.len()
}

/// Each request ends once, under the number that it started with.
pub fn requests_end(rank: &Rank) {
    let mut open = BTreeMap::<_, i64>::new();
    for exchange in &rank.exchanges {
        match exchange.step {
            Step::Complete { request, .. } => *open.entry(request).or_default() -= 1,
            Step::Send { request, .. }
            | Step::Receive { request, .. }
            | Step::Collective { request, .. } => *open.entry(request).or_default() += 1,
            Step::Carry { .. } => {}
        }
    }
    open.retain(|&request, count| request != 0 && *count != 0);
    assert_eq!(open, BTreeMap::new());
}

/// Members agree on a blocking collective's pattern, and none returns before one that it must wait
/// for has come. Gives how many have a pattern.
pub fn patterns_hold(ranks: &BTreeMap<u32, Rank>) -> usize {
    let mut meetings = BTreeMap::<_, Vec<_>>::new();
    for rank in ranks.values() {
        for it in &rank.exchanges {
            if let Step::Collective { communicator, request: 0, number, share } = it.step {
                let on = rank.communicators[&communicator].0;
                meetings.entry((on.key, number)).or_default().push((on.rank, share, it));
            }
        }
    }
    for parts in meetings.values() {
        for &(waiter, Share { pattern, root, .. }, wait) in parts {
            for &(other, its, arrival) in parts {
                assert_eq!(its.pattern, pattern, "{parts:#?}");
                let must_wait = match pattern {
                    Pattern::Loose => false,
                    Pattern::All => true,
                    Pattern::FromRoot => other == root,
                    Pattern::ToRoot => waiter == root,
                    Pattern::Prefix => other < waiter,
                };
                assert!(
                    !must_wait || arrival.begin_ns < wait.end_ns + CLOCK_ERROR_NS,
                    "{parts:#?}"
                );
            }
        }
    }
    meetings.values().filter(|parts| parts[0].1.pattern != Pattern::Loose).count()
}
