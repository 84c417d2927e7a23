//! Infers that `backward()` hands over to the autograd engine's threads, and waits for them.
//!
//! The trace has no event for it. What shows is a thread that evaluates backward functions while
//! the forward thread begins and ends nothing. Each such stretch of the forward thread is a turn.

use std::collections::BTreeMap;

use roctap_recording::links::{Act, Link, Object};

use crate::Trace;
use crate::trace::Name;

/// Old releases lack the first, and show only the functions that it would be around.
fn is_backward(name: &[u8]) -> bool {
    let stem = name.strip_suffix(b"0").or(name.strip_suffix(b"1")).unwrap_or(name);
    name.starts_with(b"autograd::engine::evaluate_function")
        || name == b"torch::autograd::AccumulateGrad"
        || stem.ends_with(b"Backward")
}

/// One backward thread's part in a turn.
#[derive(Clone, Copy)]
struct Burst {
    thread: u32,
    /// When the thread's events before it ended.
    idle_ns: u64,
    begin_ns: u64,
    end_ns: u64,
    has_backward: bool,
}

/// A call or a range.
struct Piece {
    begin_ns: u64,
    end_ns: u64,
    is_backward: bool,
}

/// Gives how many turns there are.
pub(super) fn write(trace: &mut Trace) -> u64 {
    let backward_names: Vec<_> = trace.names.texts().map(is_backward).collect();
    if !backward_names.contains(&true) {
        return 0;
    }
    let pieces = |thread| {
        let piece = |(name, begin_ns, end_ns): (Name, _, _)| Piece {
            begin_ns,
            end_ns,
            is_backward: backward_names[name.index()],
        };
        let mut pieces: Vec<_> =
            trace.ranges(thread).chain(trace.calls(thread)).map(piece).collect();
        pieces.sort_by_key(|piece| (piece.begin_ns, !piece.is_backward));
        pieces
    };
    let has_backward = |thread| trace.ranges(thread).any(|(name, ..)| backward_names[name.index()]);
    // The busiest thread that launches work. Of those that run backward functions, only the main
    // one can be it.
    let claim = |&thread: &u32| {
        let ranges = match has_backward(thread) {
            false => trace.ranges(thread).count(),
            true if thread == trace.process.pid => count_outside_backward(&pieces(thread)),
            true => 0,
        };
        (ranges > 0, trace.has_links(thread), ranges)
    };
    let Some(forward) = trace.threads().max_by_key(claim) else { return 0 };
    let mut edges: Vec<_> =
        pieces(forward).iter().flat_map(|it| [it.begin_ns, it.end_ns]).collect();
    edges.sort_unstable();
    let mut calls: Vec<_> =
        trace.calls(forward).map(|(_, begin_ns, end_ns)| (begin_ns, end_ns)).collect();
    calls.sort_unstable();

    let mut turns = BTreeMap::<usize, Vec<Burst>>::new();
    for thread in trace.threads().filter(|&thread| thread != forward && has_backward(thread)) {
        for (turn, burst) in bursts(thread, &pieces(thread), &edges) {
            // A thread that is in a call has not called `backward()`.
            let last_call = calls[..calls.partition_point(|it| it.0 <= burst.begin_ns)].last();
            if burst.has_backward && last_call.is_none_or(|it| it.1 <= burst.begin_ns) {
                turns.entry(turn).or_default().push(burst);
            }
        }
    }
    let mut objects = 1..;
    for bursts in turns.values_mut() {
        let begin_ns = bursts.iter().map(|burst| burst.begin_ns).min().unwrap_or(0);
        let mut waiting_ns = begin_ns;
        bursts.sort_by_key(|burst| burst.end_ns);
        for (burst, object) in bursts.iter().zip(&mut objects) {
            let idle_ns = burst.idle_ns.min(begin_ns);
            wake(trace, object, (forward, begin_ns), (burst.thread, idle_ns, burst.begin_ns));
        }
        for (burst, object) in bursts.iter().zip(&mut objects) {
            wake(trace, object, (burst.thread, burst.end_ns), (forward, waiting_ns, burst.end_ns));
            waiting_ns = burst.end_ns;
        }
    }
    turns.len() as u64
}

/// On the CPU, the forward thread runs the backward pass itself.
fn count_outside_backward(pieces: &[Piece]) -> usize {
    let mut backward_until_ns = 0;
    let is_outside = |piece: &&Piece| {
        if piece.is_backward {
            backward_until_ns = piece.end_ns.max(backward_until_ns);
        }
        piece.begin_ns > backward_until_ns
    };
    pieces.iter().filter(is_outside).count()
}

/// Groups a thread's outermost pieces by the two `edges` that they lie between, if any.
fn bursts(thread: u32, pieces: &[Piece], edges: &[u64]) -> Vec<(usize, Burst)> {
    let (mut bursts, mut busy_ns) = (Vec::<(usize, Burst)>::new(), None::<u64>);
    for &Piece { begin_ns, end_ns, is_backward } in pieces {
        let turn = edges.partition_point(|&edge_ns| edge_ns <= begin_ns);
        let is_between = turn > 0 && edges.get(turn).is_none_or(|&next_ns| end_ns <= next_ns);
        match bursts.last_mut() {
            _ if !is_between || end_ns == u64::MAX => {}
            Some((last, burst)) if *last == turn => {
                burst.end_ns = burst.end_ns.max(end_ns);
                burst.has_backward |= is_backward;
            }
            _ if busy_ns.is_some_and(|busy_ns| busy_ns > begin_ns) => {}
            _ => {
                let (idle_ns, has_backward) = (busy_ns.unwrap_or(edges[0]), is_backward);
                bursts.push((turn, Burst { thread, idle_ns, begin_ns, end_ns, has_backward }));
            }
        }
        // A Python frame may last as long as the thread, and does not make it busy.
        if is_between || is_backward {
            busy_ns = busy_ns.max(Some(end_ns));
        }
    }
    bursts
}

fn wake(trace: &mut Trace, object: u64, (waker, at_ns): (u32, u64), woken: (u32, u64, u64)) {
    let link = |act, begin_ns, end_ns| Link {
        act,
        correlation_id: 0,
        begin_ns,
        end_ns,
        is_inferred: true,
    };
    let (on, (thread, begin_ns, end_ns)) = (Object::Condition, woken);
    trace.link(waker, link(Act::Post { on, object }, at_ns, at_ns));
    trace.link(thread, link(Act::Wait { on, object }, begin_ns, end_ns));
}
