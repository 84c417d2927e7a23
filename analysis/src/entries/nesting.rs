//! Puts entries in order and finds their parents.
//!
//! A thread's calls, ranges and frames may come from different plugins, so only their times say
//! which is inside which.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::Entry;
use super::gather::Gathered;
use crate::Kind;

pub(super) fn arrange(Gathered { mut entries, started_ranges }: Gathered) -> Vec<Entry> {
    let last_ns = entries.iter().map(|entry| entry.end_ns).max().unwrap_or(0);
    entries.iter_mut().filter(|entry| !entry.is_finished).for_each(|entry| entry.end_ns = last_ns);
    // Where both times are equal, a call is inside a range, and the last to end is outermost.
    entries.sort_unstable_by_key(|it| {
        (it.begin_ns, Reverse(it.end_ns), it.kind >= Kind::Api, Reverse(it.id))
    });

    let mut open_by_thread = HashMap::<u32, Vec<(usize, u64)>>::new();
    for (id, entry) in entries.iter_mut().enumerate() {
        let arrival = std::mem::replace(&mut entry.id, id);
        if entry.kind.is_device_work()
            || entry.kind == Kind::Range && started_ranges.contains(&arrival)
        {
            continue;
        }
        let open = open_by_thread.entry(entry.thread).or_default();
        let is_over = |&mut (_, end_ns): &mut _| end_ns < entry.end_ns || end_ns <= entry.begin_ns;
        while open.pop_if(is_over).is_some() {}
        (entry.parent, entry.depth) = (open.last().map(|&(id, _)| id), open.len() as u32);
        open.push((id, entry.end_ns));
    }
    adopt_device_work(&mut entries);
    entries
}

/// A second pass, as under clock skew a kernel may begin before the call that launched it.
fn adopt_device_work(entries: &mut [Entry]) {
    let launched = entries.iter().filter(|it| it.kind.is_device_work() && it.correlation_id != 0);
    let mut launchers: HashMap<_, _> = launched.map(|it| (it.correlation_id, None)).collect();
    for call in entries.iter().filter(|entry| entry.kind == Kind::Api) {
        if let Some(launcher) = launchers.get_mut(&call.correlation_id) {
            launcher.get_or_insert((call.id, call.depth));
        }
    }
    for work in entries.iter_mut().filter(|entry| entry.kind.is_device_work()) {
        if let Some(&Some((id, depth))) = launchers.get(&work.correlation_id) {
            (work.parent, work.depth) = (Some(id), depth + 1);
        }
    }
}
