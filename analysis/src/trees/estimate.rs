//! Gives skipped calls a time that fits what was measured around and inside them, and then finds
//! the self times.
//!
//! Probes say what a skipped call takes. A probe includes a reading of the clock, which a skipped
//! call does not, so the estimates of tiny functions run high. A measured caller bounds them: they
//! shrink, in proportion, to what it has left.

use std::collections::HashMap;

use super::forest::Branch;
use super::{Role, Totals};
use crate::statistics::grow;

/// A path with fewer probes than this goes by those of its callee on the whole thread.
const ENOUGH_PROBES: u64 = 8;

/// Some timed calls that stand for skipped ones.
#[derive(Clone, Copy, Default)]
pub(super) struct Probes {
    count: u64,
    total_ns: u64,
}

impl Probes {
    pub fn add(&mut self, count: u64, total_ns: u64) {
        grow(&mut self.count, count);
        grow(&mut self.total_ns, total_ns);
    }
}

/// What one thread knows of one callee.
#[derive(Default)]
struct OnThread {
    probes: Probes,
    ended: Probes,
    throttled: bool,
}

/// The time of a branch, or of its children together.
#[derive(Clone, Copy, Default)]
struct Bounds {
    /// What was measured, in it or below it.
    least_ns: u64,
    /// What the probes would add to that.
    more_ns: u64,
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
        let (callee, ended) = (callees.entry(key(branch)).or_default(), &branch.totals.ended);
        callee.probes.add(branch.probes.count, branch.probes.total_ns);
        callee.ended.add(ended.calls, ended.total_ns);
        callee.throttled |= branch.totals.throttled;
    }
    let guess = |branch: &mut Branch| {
        let (callee, skipped) = (&callees[&key(branch)], branch.totals.skipped_calls());
        branch.totals.throttled = callee.throttled;
        let by = |sample: Probes| share(sample.total_ns, skipped, sample.count);
        if branch.probes.count >= ENOUGH_PROBES {
            by(branch.probes)
        } else if callee.probes.count > 0 {
            by(callee.probes)
        } else {
            // Earlier calls may have been slow, but not the ones that led to the throttling.
            by(callee.ended).min(skipped.saturating_mul(branch.totals.throttle_ns))
        }
    };
    branches.iter_mut().map(guess).collect()
}

/// Sets each total. It is at least its children's, and those fit a total that was measured.
fn fit(branches: &mut [Branch], guesses: &[u64]) {
    let mut own = vec![Bounds::default(); branches.len()];
    let mut below = own.clone();
    for (index, branch) in branches.iter().enumerate().rev() {
        let (measured_ns, children) = (branch.totals.total_ns, below[index]);
        let least_ns = measured_ns.max(children.least_ns);
        let mut more_ns = 0;
        if is_estimated(&branch.totals) || branch.role == Role::Gathering {
            let children_ns = children.least_ns.saturating_add(children.more_ns);
            more_ns = measured_ns.saturating_add(guesses[index]).max(children_ns) - least_ns;
        }
        own[index] = Bounds { least_ns, more_ns };
        if let Some(parent) = caller(branch) {
            grow(&mut below[parent].least_ns, least_ns);
            grow(&mut below[parent].more_ns, more_ns);
        }
    }
    for index in 0..branches.len() {
        let Bounds { least_ns, mut more_ns } = own[index];
        if let Some(parent) = caller(&branches[index]) {
            let left_ns = branches[parent].totals.total_ns - below[parent].least_ns;
            more_ns = more_ns.min(share(more_ns, left_ns, below[parent].more_ns));
        }
        let totals = &mut branches[index].totals;
        if is_estimated(totals) {
            totals.estimated_ns = least_ns + more_ns - totals.total_ns;
        }
        totals.total_ns = least_ns + more_ns;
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

/// A skipped call that was continued is counted on another path, and leaves no time on this one.
fn is_estimated(totals: &Totals) -> bool {
    totals.skipped_calls() > 0 || (totals.continued > 0 && totals.total_ns == 0)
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
