//! Keeps a thread that only looks on from ending the run.
//!
//! A watchdog polls until the profiler stops, and the Python frames of an idle thread are closed
//! then. Either may be the last event, and the path would be that thread and nothing else.

use roctap_recording::links::{Act, Link};

use crate::Trace;

/// Lets the last thread that takes part end the run, if the GPU is done by then. Says whether it did.
pub(super) fn write(trace: &mut Trace, work_end_ns: u64) -> bool {
    let last = |takes_part: bool| {
        let threads = trace.threads().filter(|&thread| trace.has_links(thread) == takes_part);
        let end_ns = |thread| trace.calls(thread).chain(trace.ranges(thread)).map(|it| it.2).max();
        threads.filter_map(|thread| Some((end_ns(thread)?, thread))).max()
    };
    let (Some((end_ns, thread)), Some((onlooker_ns, _))) = (last(true), last(false)) else {
        return false;
    };
    let is_needed = trace.is_complete && (work_end_ns..=onlooker_ns).contains(&end_ns);
    if is_needed {
        let (act, begin_ns) = (Act::Exit, end_ns);
        trace.link(thread, Link { act, correlation_id: 0, begin_ns, end_ns, is_inferred: true });
    }
    is_needed
}
