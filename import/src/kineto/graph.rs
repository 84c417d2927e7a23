//! Infers the order within a launch whose work is on several streams, as a graph's may be.
//!
//! Each piece is submitted to the stream that it ran on. The other streams fork from the first and
//! join it again, and a piece that began just after one on another stream waits for that.

use std::collections::BTreeMap;

use foldhash::HashSet;
use roctap_recording::links::Act;

use super::links::{WAKE_NS, event_after};
use super::timeline::Timeline;

/// Serves every fork and join, as each is waited for at once. No other event has it.
const SCRATCH_EVENT: u64 = 0;

/// What a program would have done to launch the same work with no graph. `launched` is in the order
/// in which it began.
pub(super) fn unroll(timeline: &Timeline, launched: &[u32]) -> Vec<Act> {
    let mut by_end = launched.to_vec();
    by_end.sort_by_key(|&work| timeline.get(work).end_ns);
    let mut busy_until_ns = BTreeMap::new();
    let cause = |&work: &u32| {
        let work = timeline.get(work);
        let free_ns = busy_until_ns.insert(work.lane, work.end_ns).unwrap_or(0);
        let ended = by_end.partition_point(|&other| timeline.get(other).end_ns <= work.begin_ns);
        by_end[..ended].last().copied().filter(|&other| {
            let other = timeline.get(other);
            let is_before = other.lane != work.lane && other.begin_ns < work.begin_ns;
            is_before && other.end_ns > free_ns && work.begin_ns - other.end_ns <= WAKE_NS
        })
    };
    let causes: Vec<_> = launched.iter().map(cause).collect();
    let awaited: HashSet<_> = causes.iter().flatten().collect();

    let first = timeline.stream(timeline.get(launched[0]).lane);
    let others = busy_until_ns.keys().map(|&lane| timeline.stream(lane)).filter(|&it| it != first);
    let follow = |stream, leader| {
        let event = SCRATCH_EVENT;
        [Act::RecordEvent { stream: leader, event }, Act::WaitEvent { stream, event }]
    };
    let mut acts: Vec<_> = others.clone().flat_map(|other| follow(other, first)).collect();
    for (work, cause) in launched.iter().zip(&causes) {
        let stream = timeline.stream(timeline.get(*work).lane);
        acts.extend(cause.map(|cause| Act::WaitEvent { stream, event: event_after(cause) }));
        acts.push(Act::Submit { stream, blocks: false });
        if awaited.contains(work) {
            acts.push(Act::RecordEvent { stream, event: event_after(*work) });
        }
    }
    acts.extend(others.flat_map(|other| follow(first, other)));
    acts
}
