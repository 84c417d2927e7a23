//! The instances of a range: which are meant, how long each takes, and which is the slowest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::caveats::some;
use super::factors::Factors;
use super::graph::MAX_NS;
use super::model::Model;
use super::path::Path;
use super::replay::Replay;
use super::window::Window;
use super::{Caveat, Instance, Unanswerable, Work};
use crate::instances::{self, Search};
use crate::samples::{RangeName, Unselectable};
use crate::statistics::grow;

/// Each instance is walked by itself, so those that a thread opens beyond this many are left out.
pub const MAX_OPEN_INSTANCES: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Spread {
    pub instances: Vec<Instance>,
    pub chosen: usize,
    pub over_instances: Vec<(String, Work, u64)>,
    pub caveats: Vec<Caveat>,
}

/// Those that `wanted` means, each with its number. If there is no Nth, `#N` is taken as part of the
/// name, since PyTorch numbers its steps that way.
pub(super) fn select(
    found: Vec<instances::Instance>,
    wanted: &RangeName,
) -> Vec<(usize, instances::Instance)> {
    let (count, whole) = (found.len(), wanted.to_string());
    let is_wanted = |(number, it): &(usize, instances::Instance)| match wanted.instance {
        Some(wanted) if wanted < count => wanted == *number,
        Some(_) => it.name == whole,
        None => true,
    };
    found.into_iter().enumerate().filter(is_wanted).collect()
}

/// As each instance opens: when its thread last closed one, and how many it has open.
fn openings(found: &[instances::Instance]) -> Vec<(Option<u64>, usize)> {
    let mut threads = FxHashMap::<_, (BinaryHeap<_>, _)>::default();
    let opening = |range: &instances::Instance| {
        let (open, closed_ns) = threads.entry(range.thread).or_default();
        while open.peek().is_some_and(|&Reverse(end_ns)| end_ns <= range.span.start) {
            *closed_ns = open.pop().map(|Reverse(end_ns)| end_ns);
        }
        open.push(Reverse(range.span.end));
        (*closed_ns, open.len())
    };
    found.iter().map(opening).collect()
}

/// The window of the slowest instance, and what all of them show.
pub(super) fn measure(
    model: &Model,
    replay: &mut Replay,
    factors: &Factors,
    (search, wanted): (Search, &RangeName),
) -> Result<(Window, Spread), Unanswerable> {
    let (found, known) = search.finish();
    let (most, whole) = (found.len(), wanted.to_string());
    let is_a_name = wanted.instance.is_some() && found.iter().any(|it| it.name == whole);
    let openings = openings(&found);
    let selected = select(found, wanted);
    let is_repeated = selected.len() > 1;

    let threads: FxHashMap<_, _> = model.threads.iter().map(|it| (it.id, it)).collect();
    let (mut spread, mut slowest, mut skipped) = (Spread::default(), None::<Window>, 0);
    let (mut on_path_ns, mut queued) = (vec![0_u64; model.names.len()], 0);
    for (number, mut range) in selected {
        let Some(thread) = threads.get(&range.thread) else { continue };
        range.span = range.span.start.min(MAX_NS)..range.span.end.min(MAX_NS);
        let (closed_ns, open) = openings[number];
        if is_repeated && open > MAX_OPEN_INSTANCES {
            skipped += 1;
            continue;
        }

        let mut window = Window::of_range(model, thread, &range);
        queued += u64::from(closed_ns.is_some_and(|ns| window.skip_backlog(model, ns)));
        if is_repeated {
            for (_, piece) in Path::of(model, &window).pieces(model, window.span.clone()) {
                grow(&mut on_path_ns[piece.name as usize], piece.end_ns - piece.begin_ns);
            }
        }
        let (begin_ns, length_ns) = (window.span.start, window.length_ns());
        let predicted_length_ns =
            if factors.0.is_empty() { length_ns } else { replay.predict(&window, factors).0 };
        if slowest.as_ref().is_none_or(|slowest| length_ns > slowest.length_ns()) {
            (slowest, spread.chosen) = (Some(window), spread.instances.len());
        }
        let name = range.name;
        spread.instances.push(Instance { number, name, begin_ns, length_ns, predicted_length_ns });
    }

    let rows = model.names.iter().zip(on_path_ns).filter(|&(_, ns)| ns > 0);
    spread.over_instances = rows.map(|((name, work), ns)| (name.into(), work, ns)).collect();
    spread.over_instances.sort_by(|a, b| (b.2, &a.0).cmp(&(a.2, &b.0)));
    let skipped = some(skipped, "instance is", "instances are").map(|count| {
        let text = format!(
            "{count} left out, as {MAX_OPEN_INSTANCES} others were open on the same thread; ask \
             for one with NAME#N"
        );
        Caveat::partial("instances", text)
    });
    let queued = some(queued, "instance", "instances").map(|count| {
        let text = format!(
            "{count} queued work behind that of an earlier one, and the time until that ended is \
             left to the earlier one; a what-if on the whole run shows if the CPU would keep up"
        );
        Caveat::note("backlog", text)
    });
    spread.caveats.extend(skipped.into_iter().chain(queued));
    if let Some(it) = spread.instances.first().filter(|it| is_a_name && it.name != whole) {
        let text = format!(
            "`#N` counts instances from 0, so this is the range `{}`; the one named `{whole}` is \
             `{whole}#0`",
            it.name
        );
        spread.caveats.push(Caveat::note("numbered", text));
    }
    let wanted = wanted.prefix.clone();
    let none = match most {
        0 => Unselectable::Range { wanted, known },
        _ => Unselectable::Instance { wanted, most },
    };
    Ok((slowest.ok_or(Unanswerable::Range(none))?, spread))
}
