//! The dependencies that stream ids and call arguments state, and guesses for the rest.
//!
//! A process with neither gets no link, which leaves all of them for the analysis to infer.

mod calls;
mod streams;
mod sweep;

use std::cmp::Reverse;
use std::fmt;

use foldhash::HashMap;

use crate::Trace;
pub use calls::{Arguments, Call, Role, Work};
use sweep::{Launch, Sweep};

/// A kind of dependency that was inferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guess {
    Stream,
    Event,
    Device,
    BlockingTransfer,
    BlockingStream,
    Graph,
}

impl fmt::Display for Guess {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const CURE: &str = " The JSON and SQLite formats of ROCm 7 state it";
        let (what, cure) = match self {
            Self::Stream => ("which stream a synchronization waits for", Some(CURE)),
            Self::Event => ("what a wait for an event waits for", Some(CURE)),
            Self::Device => ("which GPU a call waits for", None),
            Self::BlockingTransfer => ("which asynchronous copies and memsets block", None),
            Self::BlockingStream => ("which streams synchronize with the null stream", None),
            Self::Graph => ("how the nodes of a graph depend on each other", None),
        };
        write!(f, "{what} is inferred from the times")?;
        cure.map_or(Ok(()), |cure| write!(f, ".{cure}"))
    }
}

/// Gives the kinds that had to be inferred.
pub fn write(
    mut calls: Vec<Call>,
    mut work: Vec<Work>,
    device_of: impl Fn(u64) -> u32,
    trace: &mut Trace,
) -> Vec<Guess> {
    let has_handles = calls.iter().any(|call| call.arguments.stream.is_some_and(|it| it != 0));
    let has_arguments =
        calls.iter().any(|it| it.role == Role::Launch && it.arguments.stream.is_some());
    if !has_handles && !has_arguments && work.iter().all(|work| work.stream_id == 0) {
        return Vec::new();
    }
    calls.sort_by_key(|call| (call.stamp.begin_ns, Reverse(call.stamp.end_ns)));
    work.sort_unstable_by_key(|work| (work.correlation_id, work.begin_ns));
    let (launches, launched) = launches(&calls, &work, device_of);
    // Work with no launch is on no stream, so where most has none the queues say more.
    let Some((_, first)) = launches.first().filter(|_| 2 * launched >= work.len()) else {
        return Vec::new();
    };
    drop(work);
    let has_one_device = launches.iter().all(|(_, launch)| launch.device == first.device);
    let mut sweep = Sweep::new(trace, first.device, has_one_device);
    let mut own_launches = launches.chunk_by(|a, b| a.0 == b.0).peekable();
    for (index, call) in calls.iter().enumerate() {
        let own = own_launches.next_if(|own| own[0].0 == index).unwrap_or_default();
        sweep.call(call, own.iter().map(|(_, launch)| launch));
    }
    sweep.finish()
}

/// The launches, sorted by the position of the HIP call that they are in, and how much work they have.
fn launches(
    calls: &[Call],
    work: &[Work],
    device_of: impl Fn(u64) -> u32,
) -> (Vec<(usize, Launch)>, usize) {
    let (mut launches, mut launched) = (Vec::new(), 0);
    let mut hip_calls = HashMap::<u32, usize>::default();
    // An id that several calls have goes to the first, which also keeps this linear.
    let mut is_taken = vec![false; work.len()];
    for (index, &Call { role, stamp, .. }) in calls.iter().enumerate() {
        if role != Role::Carrier {
            hip_calls.insert(stamp.thread, index);
        }
        let start = work.partition_point(|work| work.correlation_id < stamp.correlation_id);
        let is_own = |work: &&Work| work.correlation_id == stamp.correlation_id;
        let Some(first) = work.get(start).filter(is_own) else { continue };
        if stamp.correlation_id == 0 || std::mem::replace(&mut is_taken[start], true) {
            continue;
        }
        let own = work[start..].iter().take_while(is_own);
        launched += own.clone().count();
        let end_ns = own.map(|work| work.end_ns).max().unwrap_or(first.end_ns);
        let (device, stream_id, begin_ns) =
            (device_of(first.agent_id), first.stream_id, first.begin_ns);
        let outer =
            hip_calls.get(&stamp.thread).filter(|&&it| stamp.end_ns <= calls[it].stamp.end_ns);
        let launch = Launch { carrier: stamp, device, stream_id, begin_ns, end_ns };
        launches.push((*outer.unwrap_or(&index), launch));
    }
    launches.sort_by_key(|&(index, _)| index);
    (launches, launched)
}
