//! Turns what a program is known to do into a [`Schedule`].

use roctap_recording::links::{Act, Link};
use xtask::script::{Call, Direction, FAMILIES, MAX_STREAMS, Script, Stream};

use crate::recorded::Recorded;
use crate::solver::{Schedule, Work};

/// The Nth run of kernels that one thread launches and then waits for. Each is named without its
/// `timed_`, beside those that it follows.
pub fn of_kernels(recorded: &Recorded, nth: usize, shape: &[(&str, &[&str])]) -> Schedule {
    let mut kernels = Vec::from_iter(shape.iter().map(|it| (it, recorded.kernel(it.0, nth))));
    kernels.sort_by_key(|(_, kernel)| kernel.launched_ns);
    let mut schedule = Schedule::default();
    let mut launched =
        Vec::from_iter(kernels.iter().map(|it| (schedule.moment(it.1.launched_ns, &[]), *it)));
    let wait = recorded.wait_after(kernels[kernels.len() - 1].1);

    launched.sort_by_key(|(_, (_, kernel))| kernel.logged.start_ns);
    let mut nodes: Vec<(&str, usize)> = Vec::new();
    for (launch, (&(name, follows), kernel)) in launched {
        let node = |name| nodes.iter().find(|it| it.0 == name).expect("it started too early").1;
        let mut after = Vec::from_iter(follows.iter().copied().map(node).chain([launch]));
        after.extend(schedule.last_in(Some(kernel.logged.queue)));
        nodes.push((name, schedule.work(kernel.into(), after)));
    }
    schedule.moment(wait.begin_ns, &[]);
    schedule.moment(wait.end_ns, &Vec::from_iter(nodes.iter().map(|it| it.1)));
    schedule
}

/// A reason for which something in a script waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    StreamOrder,
    NullStream,
    WaitEvent,
    SyncStream,
    SyncEvent,
    SyncDevice,
    BlockingCopy,
    SharedQueue,
}

/// Why a call waits for an earlier one, if it does.
fn rule(script: &Script, earlier: usize, later: usize) -> Option<Rule> {
    let stream_of = |call: Call| match call {
        Call::Kernel { stream, .. }
        | Call::Copy { stream, .. }
        | Call::RecordEvent { stream, .. }
        | Call::WaitEvent { stream, .. } => Some(stream),
        _ => None,
    };
    let is_latest_record = |wanted| {
        let records = |it: &Call| matches!(*it, Call::RecordEvent { event, .. } if event == wanted);
        script.calls[..later].iter().rposition(records) == Some(earlier)
    };
    let source = stream_of(script.calls[earlier])?;
    let kinds = |stream: usize| (script.streams[source], script.streams[stream]);
    match script.calls[later] {
        Call::SyncDevice => Some(Rule::SyncDevice),
        Call::SyncEvent { event } => is_latest_record(event).then_some(Rule::SyncEvent),
        Call::SyncStream { stream } => {
            let waits = stream == source || kinds(stream) == (Stream::Blocking, Stream::Null);
            waits.then_some(Rule::SyncStream)
        }
        Call::WaitEvent { event, .. } if is_latest_record(event) => Some(Rule::WaitEvent),
        call => match (stream_of(call)? == source, kinds(stream_of(call)?)) {
            (true, _) => Some(Rule::StreamOrder),
            (_, (Stream::Null, Stream::Blocking) | (Stream::Blocking, Stream::Null)) => {
                Some(Rule::NullStream)
            }
            _ => None,
        },
    }
}

/// The calls of a script that returned, as if the rule `without` did not exist.
pub fn of_script(recorded: &Recorded, script: &Script, without: Option<Rule>) -> Schedule {
    let mut schedule = Schedule::default();
    // For each call, the last work of each stream that is done once the call's effect is.
    let mut done: Vec<[Option<usize>; MAX_STREAMS]> = Vec::new();
    for (at, readings) in recorded.finished.stdout.lines().enumerate() {
        let (before, after) = readings.split_once(' ').unwrap();
        let during = before.parse::<u64>().unwrap()..=after.parse().unwrap();
        let call = script.calls[at];
        let mut awaited = [None; MAX_STREAMS];
        for (earlier, done) in done.iter().enumerate() {
            if rule(script, earlier, at).is_some_and(|rule| Some(rule) != without) {
                awaited = std::array::from_fn(|stream| awaited[stream].max(done[stream]));
            }
        }
        let mut after = Vec::from_iter(awaited.into_iter().flatten());
        let link = || -> Link {
            let link = recorded.links.iter().find(|link| during.contains(&link.begin_ns));
            let link = link.unwrap_or_else(|| panic!("call {at} left no link: {call:?}"));
            // The plugins' scaled clock may be this far ahead of the system's.
            const CLOCK_ERROR_NS: u64 = 300;
            assert!(link.end_ns <= during.end() + CLOCK_ERROR_NS, "{link:?} outlasts {during:?}");
            *link
        };
        match call {
            Call::Kernel { stream, .. } | Call::Copy { stream, .. } => {
                let (work, launched_ns) = find_work(recorded, call, link());
                assert!(during.contains(&launched_ns), "{work:?} is not from {during:?}");
                let blocks = matches!(call, Call::Copy { blocks: true, .. })
                    && without != Some(Rule::BlockingCopy);
                // The runtime may have waited for the stream before it prepared the copy.
                let drained_ns = schedule.latest_end_ns(&after).max(link().begin_ns);
                if blocks && drained_ns <= launched_ns {
                    schedule.moment(link().begin_ns, &[]);
                    schedule.moment(drained_ns, &after);
                }
                after.push(schedule.moment(launched_ns, &[]));
                if without != Some(Rule::SharedQueue) {
                    after.extend(schedule.last_in(work.queue));
                }
                let node = schedule.work(work, after);
                awaited[stream] = Some(node);
                if blocks {
                    schedule.moment(link().end_ns, &[node]);
                }
            }
            Call::SyncStream { .. } | Call::SyncEvent { .. } | Call::SyncDevice => {
                schedule.moment(link().begin_ns, &[]);
                schedule.moment(link().end_ns, &after);
            }
            _ => _ = schedule.moment(*during.end(), &[]),
        }
        done.push(awaited);
    }
    schedule
}

/// What the log's names of a family's kernels contain.
pub fn mangled_family(family: usize) -> String {
    format!("timed_workILi{family}E")
}

/// What a call made the GPU do, and when the GPU could first have begun.
fn find_work(recorded: &Recorded, call: Call, link: Link) -> (Work, u64) {
    let mut kernels = recorded.kernels.iter();
    let kernel = match call {
        Call::Kernel { number, .. } => {
            let name = format!("{}Li{number}E", mangled_family(number % FAMILIES));
            kernels.find(|kernel| kernel.logged.name.contains(&name))
        }
        Call::Copy { direction: Direction::OnDevice, .. } => {
            kernels.find(|kernel| (link.begin_ns..=link.end_ns).contains(&kernel.launched_ns))
        }
        Call::Copy { bytes, .. } => {
            let copy = recorded.copies.iter().find(|copy| copy.bytes == bytes);
            let copy = copy.unwrap_or_else(|| panic!("nothing came of {call:?}"));
            let (start_ns, end_ns, correlation_id) =
                (copy.start_ns, copy.end_ns, copy.correlation_id);
            let work = Work { name: "copy".into(), start_ns, end_ns, correlation_id, queue: None };
            let mut links = recorded.links.iter().filter(|it| it.correlation_id == correlation_id);
            let submitted = links.find(|it| matches!(it.act, Act::CopySignals { .. }));
            return (work, submitted.expect("the copy's submission left no link").begin_ns);
        }
        _ => None,
    };
    let kernel = kernel.unwrap_or_else(|| panic!("nothing came of {call:?}"));
    (kernel.into(), kernel.launched_ns)
}
