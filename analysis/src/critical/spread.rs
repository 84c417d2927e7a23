//! The instances of a range: which are meant, how long each takes, and which is the slowest.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use rustc_hash::FxHashMap;

use super::caveats::some;
use super::factors::Factors;
use super::graph::MAX_NS;
use super::model::Model;
use super::path::Path;
use super::replay::Replay;
use super::window::Window;
use super::{Caveat, Instance, Unanswerable, Work};
use crate::instances::{self, MAX_OTHER_NAMES, Search};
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

/// What the search for a range has found.
#[derive(Debug, Default)]
pub(super) struct Ranges {
    by_member: Vec<Vec<instances::Instance>>,
    other_names: BTreeSet<String>,
}

impl Ranges {
    pub fn of(search: Option<Search>) -> Self {
        let (found, other_names) = search.map(Search::finish).unwrap_or_default();
        Self { by_member: vec![found], other_names }
    }

    pub fn append(&mut self, other: Self) {
        self.by_member.extend(other.by_member);
        let room = MAX_OTHER_NAMES.saturating_sub(self.other_names.len());
        self.other_names.extend(other.other_names.into_iter().take(room));
    }

    pub fn times(&mut self) -> impl Iterator<Item = &mut u64> {
        self.by_member.iter_mut().flatten().flat_map(|it| [&mut it.span.start, &mut it.span.end])
    }
}

/// One member's part in an instance.
struct Share {
    number: usize,
    member: usize,
    range: instances::Instance,
    /// When its thread last closed one, and how many it has open.
    opening: (Option<u64>, usize),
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

/// Each member's part in each instance that `wanted` means, in the order of the instances.
fn shares(by_member: Vec<Vec<instances::Instance>>, wanted: &RangeName) -> Vec<Share> {
    let mut shares = Vec::new();
    for (member, found) in by_member.into_iter().enumerate() {
        let openings = openings(&found);
        for (number, mut range) in select(found, wanted) {
            range.span = range.span.start.min(MAX_NS)..range.span.end.min(MAX_NS);
            shares.push(Share { number, member, range, opening: openings[number] });
        }
    }
    shares.sort_by_key(|share| share.number);
    shares
}

/// The window of the slowest instance, and what all of them show. A job's Nth instance is the Nth
/// of all its members together.
pub(super) fn measure(
    model: &Model,
    replay: &mut Replay,
    factors: &Factors,
    Ranges { by_member, other_names: known }: Ranges,
    wanted: &RangeName,
) -> Result<(Window, Spread), Unanswerable> {
    let (most, whole) = (by_member.iter().map(Vec::len).max().unwrap_or(0), wanted.to_string());
    let is_a_name =
        wanted.instance.is_some() && by_member.iter().flatten().any(|it| it.name == whole);
    let mut shares = shares(by_member, wanted);
    let mut threads = FxHashMap::default();
    for (index, member) in model.members.iter().enumerate() {
        threads.extend(model.threads_of(member).iter().map(|thread| ((index, thread.id), thread)));
    }
    let is_repeated = shares.first().map(|it| it.number) != shares.last().map(|it| it.number);

    let (mut spread, mut slowest, mut skipped) = (Spread::default(), None::<Window>, 0);
    let (mut on_path_ns, mut queued) = (vec![0_u64; model.names.len()], 0);
    for shares in shares.chunk_by_mut(|a, b| a.number == b.number) {
        if is_repeated && shares.iter().any(|it| it.opening.1 > MAX_OPEN_INSTANCES) {
            skipped += 1;
            continue;
        }
        let windows = shares.iter().filter_map(|Share { member, range, .. }| {
            let thread = threads.get(&(*member, range.thread))?;
            Some(Window::of_range(model, &model.members[*member], thread, range))
        });
        let Some(mut window) = windows.reduce(Window::with) else { continue };
        let closed_ns =
            |member| shares[shares.binary_search_by_key(&member, |it| it.member).ok()?].opening.0;
        let follows = shares.iter().any(|it| it.opening.0.is_some());
        queued += u64::from(follows && window.skip_backlog(model, closed_ns));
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
        let (number, name) = (shares[0].number, std::mem::take(&mut shares[0].range.name));
        spread.instances.push(Instance { number, name, begin_ns, length_ns, predicted_length_ns });
    }

    let rows = model.names.iter().zip(on_path_ns).filter(|&(_, ns)| ns > 0);
    spread.over_instances = rows.map(|((name, work), ns)| (name.into(), work, ns)).collect();
    spread.over_instances.sort_by(|a, b| (b.2, &a.0).cmp(&(a.2, &b.0)));
    spread.caveats.extend(caveats(skipped, queued));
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

/// What to say of the instances that were left out, and of those that began behind another.
fn caveats(skipped: u64, queued: u64) -> impl Iterator<Item = Caveat> {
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
    skipped.into_iter().chain(queued)
}
