//! Gives skipped calls a time that fits what was measured around and inside them, and then finds
//! the self times.
//!
//! Probes say what skipped calls take, to within some nanoseconds each. A measured caller bounds the
//! estimates. What is too much is taken evenly from each skipped call, and so mostly from tiny
//! functions, whose estimates are the least sure.

use std::collections::HashMap;

use super::forest::Branch;
use super::{Role, Totals};
use crate::statistics::grow;

/// Some calls, and their time.
#[derive(Clone, Copy, Default)]
pub(super) struct Calls {
    pub count: u64,
    pub total_ns: u64,
}

impl Calls {
    pub fn add(&mut self, other: Self) {
        grow(&mut self.count, other.count);
        grow(&mut self.total_ns, other.total_ns);
    }

    /// The time of `count` calls like these, if there are any.
    fn scaled_to(self, count: u64) -> Option<u64> {
        (self.count > 0).then(|| share(self.total_ns, count, self.count))
    }
}

/// A branch's calls that were not timed, with the parts of those that began elsewhere.
#[derive(Clone, Copy, Default)]
pub(super) struct Untimed {
    pub count: u64,
    /// Those that a probe stands for.
    pub sampled: Calls,
}

/// What one thread knows of one callee.
#[derive(Default)]
struct OnThread {
    sampled: Calls,
    throttled: bool,
}

/// The time of a branch, or of its children together.
#[derive(Clone, Copy, Default)]
struct Bounds {
    /// What was measured, in it or below it.
    least_ns: u64,
    /// What the probes would add to that.
    more_ns: u64,
    /// The number of calls that this is spread over.
    weight: u64,
}

pub(super) fn settle(branches: &mut [Branch]) {
    let guesses = guess(branches);
    fit(branches, &guesses);
    subtract_children(branches);
    subtract_gathered(branches);
    flatten_recursion(branches);
}

/// The time of each branch's skipped calls, by the probes alone.
fn guess(branches: &mut [Branch]) -> Vec<u64> {
    let key = |branch: &Branch| (branch.tree, branch.site.callee.index, branch.site.is_detached);
    let mut callees = HashMap::<_, OnThread>::new();
    for branch in &*branches {
        let callee = callees.entry(key(branch)).or_default();
        callee.sampled.add(branch.untimed.sampled);
        callee.throttled |= branch.totals.throttled;
    }
    let guess = |branch: &mut Branch| {
        let (callee, totals) = (&callees[&key(branch)], &mut branch.totals);
        totals.throttled = callee.throttled;
        let Untimed { count, sampled } = branch.untimed;
        let Some(rest) = count.checked_sub(sampled.count) else {
            return sampled.scaled_to(count).unwrap_or(0);
        };
        // The calls of the last run have no probe, and were not slow.
        let timed = totals.calls.saturating_add(totals.continued).saturating_sub(count);
        let others = [Calls { count: timed, total_ns: totals.total_ns }, callee.sampled];
        let rest_ns = sampled
            .scaled_to(rest)
            .or_else(|| others.iter().filter_map(|it| it.scaled_to(rest)).min());
        sampled
            .total_ns
            .saturating_add(rest_ns.unwrap_or(0).min(rest.saturating_mul(totals.throttle_ns)))
    };
    branches.iter_mut().map(guess).collect()
}

/// Sets each total. It is at least its children's, and those fit a total that was measured.
fn fit(branches: &mut [Branch], guesses: &[u64]) {
    let mut own = vec![Bounds::default(); branches.len()];
    let (mut below, mut children) = (own.clone(), vec![Vec::new(); branches.len()]);
    for (index, branch) in branches.iter().enumerate().rev() {
        let (measured_ns, inside) = (branch.totals.total_ns, below[index]);
        let Untimed { count, sampled } = branch.untimed;
        let least_ns = measured_ns.max(inside.least_ns);
        let guess_ns = measured_ns.saturating_add(guesses[index]).max(least_ns);
        let inside_ns = inside.least_ns.saturating_add(inside.more_ns);
        let (total_ns, weight) = match count {
            0 if branch.role != Role::Gathering => (least_ns, 0),
            // Its own probes are surer than those of its callees, which are shorter.
            _ if sampled.count > count / 2 || guess_ns >= inside_ns => (guess_ns, count),
            _ => (inside_ns, count.saturating_add(inside.weight)),
        };
        own[index] = Bounds { least_ns, more_ns: total_ns - least_ns, weight: weight.max(1) };
        if let Some(parent) = caller(branch) {
            grow(&mut below[parent].least_ns, least_ns);
            grow(&mut below[parent].more_ns, own[index].more_ns);
            grow(&mut below[parent].weight, own[index].weight);
            children[parent].push(index);
        }
    }
    for (index, Branch { totals, untimed, .. }) in branches.iter_mut().enumerate() {
        let total_ns = own[index].least_ns + own[index].more_ns;
        if untimed.count > 0 {
            totals.estimated_ns = total_ns - totals.total_ns;
        }
        totals.total_ns = total_ns;
        trim(&mut children[index], &mut own, total_ns - below[index].least_ns);
    }
}

/// Makes the estimates of some siblings fit in `room_ns`.
fn trim(siblings: &mut [usize], bounds: &mut [Bounds], room_ns: u64) {
    let sum = |of: fn(&Bounds) -> u64| {
        siblings.iter().map(|&at| u128::from(of(&bounds[at]))).sum::<u128>()
    };
    let (mut excess, mut weight) =
        (sum(|it| it.more_ns).saturating_sub(room_ns.into()), sum(|it| it.weight));
    // Those that cannot give their share come first, so that the others make up for them.
    siblings
        .sort_by_key(|&at| (u128::from(bounds[at].more_ns) << 64) / u128::from(bounds[at].weight));
    for &at in &*siblings {
        let Bounds { more_ns, weight: own, .. } = &mut bounds[at];
        let taken = excess.saturating_mul((*own).into()).div_ceil(weight).min((*more_ns).into());
        (excess, weight) = (excess - taken, weight - u128::from(*own));
        *more_ns -= taken as u64;
    }
}

/// Apart from [`settle`], since a caller's self time is exact again once an estimated callee is
/// left out.
pub(super) fn mark_self_times(branches: &mut [Branch]) {
    for index in 0..branches.len() {
        if branches[index].totals.estimated_ns > 0 {
            for marked in caller(&branches[index]).into_iter().chain([index]) {
                branches[marked].totals.self_is_estimated = true;
            }
        }
    }
}

/// The branch whose time includes this one's.
fn caller(branch: &Branch) -> Option<usize> {
    branch.parent.filter(|_| !branch.site.is_detached)
}

fn subtract_children(branches: &mut [Branch]) {
    for index in 0..branches.len() {
        let (earlier, [branch, ..]) = branches.split_at_mut(index) else { return };
        branch.totals.self_ns = branch.totals.total_ns;
        if let Some(parent) = caller(branch) {
            subtract(&mut earlier[parent].totals, &branch.totals, |_, whole| whole);
        }
    }
}

/// The callees of a folded branch are known only for all of that callee's together, so each such
/// branch gives up a share that goes by its own total.
fn subtract_gathered(branches: &mut [Branch]) {
    let key = |branch: &Branch| (branch.tree, branch.site.callee.index);
    let is_folded = |branch: &Branch| matches!(branch.role, Role::Folded | Role::FoldedRecursive);
    let (mut folded, mut gathered) = (HashMap::<_, Totals>::new(), HashMap::<_, Totals>::new());
    for branch in &*branches {
        if is_folded(branch) {
            folded.entry(key(branch)).or_default().merge(&branch.totals, false);
        }
        if let Some(parent) = caller(branch).filter(|&at| branches[at].role == Role::Gathering) {
            gathered.entry(key(&branches[parent])).or_default().merge(&branch.totals, false);
        }
    }
    // Each share is the step between two running sums, so that rounding loses nothing.
    let mut done = HashMap::<_, Totals>::new();
    for branch in branches.iter_mut().filter(|branch| is_folded(branch)) {
        let Some(callees) = gathered.get(&key(branch)) else { continue };
        let (all, done) = (&folded[&key(branch)], done.entry(key(branch)).or_default());
        let before = done.clone();
        done.merge(&branch.totals, false);
        branch.totals.self_is_estimated = callees.estimated_ns > 0;
        subtract(&mut branch.totals, callees, |name, whole| {
            let total = |of: &Totals| match name {
                Some(name) => of.measured(name).map_or(0, |measured| measured.total),
                None => of.total_ns,
            };
            share(whole, total(done), total(all)) - share(whole, total(&before), total(all))
        });
    }
}

/// The levels of a folded recursion share one branch, whose total would count each moment once for
/// every level. Its callees are shown elsewhere, so it keeps only its self values.
fn flatten_recursion(branches: &mut [Branch]) {
    for index in 0..branches.len() {
        if branches[index].role != Role::FoldedRecursive {
            continue;
        }
        let totals = &mut branches[index].totals;
        let repeated_ns = totals.total_ns - totals.self_ns;
        totals.estimated_ns = share(totals.estimated_ns, totals.self_ns, totals.total_ns);
        totals.total_ns = totals.self_ns;
        totals.measurements.iter_mut().for_each(|measured| measured.total = measured.own);
        if let Some(parent) =
            caller(&branches[index]).filter(|&at| branches[at].role == Role::Gathering)
        {
            let totals = &mut branches[parent].totals;
            totals.total_ns = totals.total_ns.saturating_sub(repeated_ns);
            totals.estimated_ns = totals.estimated_ns.min(totals.total_ns);
        }
    }
}

/// Takes from the self values of `caller`. `part` is given the name of a measurement, or none for
/// the time, and the callee's total of it.
fn subtract(caller: &mut Totals, callee: &Totals, part: impl Fn(Option<&str>, u64) -> u64) {
    caller.self_ns = caller.self_ns.saturating_sub(part(None, callee.total_ns));
    for inner in &callee.measurements {
        if let Some(outer) = caller.measured_mut(&inner.name) {
            outer.own = outer.own.saturating_sub(part(Some(&inner.name), inner.total));
        }
    }
}

/// `value * part / whole`, or zero if `whole` is.
fn share(value: u64, part: u64, whole: u64) -> u64 {
    let exact = (u128::from(value) * u128::from(part)).checked_div(whole.into());
    exact.map_or(0, |exact| exact.try_into().unwrap_or(u64::MAX))
}
