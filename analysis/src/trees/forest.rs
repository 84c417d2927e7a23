//! Joins an image's paths into trees, takes out what the patterns leave out, and orders the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use roctap_recording::tree::{Counters, OPEN, Path};

use super::estimate::{self, Calls, Untimed};
use super::tables::{Named, Sites, Table};
use super::{CallTree, Node, Role, Totals};
use crate::statistics::grow;
use crate::{Catalog, Statistics};

/// A node whose place in the order is not yet known.
pub(super) struct Branch {
    pub tree: u32,
    /// Always a lower index, so a pass over the branches in either direction needs no recursion.
    pub parent: Option<usize>,
    pub site: Named,
    pub role: Role,
    /// Until they are estimated, its times are only those that were measured.
    pub totals: Totals,
    pub untimed: Untimed,
}

/// The branches of all threads. Those of one parent differ in their callee or role.
#[derive(Default)]
pub(super) struct Forest {
    branches: Vec<Branch>,
    indices: HashMap<(u32, Option<usize>, usize, bool, u8), usize>,
    /// By tree.
    threads: BTreeMap<u32, u32>,
}

impl Forest {
    /// A path whose parent was lost goes at the top.
    pub fn new(tables: BTreeMap<u32, Table>, sites: &Sites, end_ns: u64, throttle_ns: u64) -> Self {
        let mut forest = Self::default();
        let mut by_path: HashMap<(u32, u32), usize> = HashMap::new();
        // A detached path may hang in a tree that comes later.
        for detached in [false, true] {
            for (&own_tree, table) in &tables {
                for (path, counters) in &table.paths {
                    let site = sites.get(own_tree, path.site);
                    if site.is_detached != detached {
                        continue;
                    }
                    let parent_tree = if detached { path.parent_tree } else { own_tree };
                    let tree =
                        if tables.contains_key(&parent_tree) { parent_tree } else { own_tree };
                    let parent = by_path.get(&(parent_tree, path.parent)).copied();
                    let parent = parent.filter(|&parent| !forest.branches[parent].site.is_detached);
                    let index = forest.branch(tree, parent, site, role(path, site));
                    let branch = &mut forest.branches[index];
                    let throttle_ns = if detached { 0 } else { throttle_ns };
                    branch
                        .totals
                        .merge(&Totals { throttle_ns, ..measured(counters, end_ns) }, false);
                    grow(
                        &mut branch.untimed.count,
                        counters.skipped.saturating_add(counters.continued_skipped),
                    );
                    branch
                        .untimed
                        .sampled
                        .add(Calls { count: counters.sampled, total_ns: counters.sampled_ns });
                    by_path.insert((own_tree, path.id), index);
                }
            }
        }
        for (tree, table) in tables {
            // A table of detached paths is no thread's. It keeps those whose launcher has no tree.
            let is_shared =
                table.paths.first().is_some_and(|(path, _)| sites.get(tree, path.site).is_detached);
            forest.threads.insert(tree, if is_shared { 0 } else { table.thread });
            for (path, measured) in &table.measurements {
                if let Some(&index) = by_path.get(&(tree, *path)) {
                    forest.branches[index].totals.measure(measured);
                }
            }
        }
        forest
    }

    pub fn finish(mut self, catalog: &Catalog) -> Vec<CallTree> {
        estimate::settle(&mut self.branches);
        let mut kept = self.spliced();
        estimate::mark_self_times(&mut kept.branches);
        kept.ordered(catalog)
    }

    fn branch(&mut self, tree: u32, parent: Option<usize>, site: &Named, role: Role) -> usize {
        let key = (tree, parent, site.callee.index, site.is_detached, role as u8);
        *self.indices.entry(key).or_insert_with(|| {
            let (site, (totals, untimed)) = (site.clone(), Default::default());
            self.branches.push(Branch { tree, parent, site, role, totals, untimed });
            self.branches.len() - 1
        })
    }

    /// The children of what is left out move up, and its self time becomes its caller's.
    fn spliced(self) -> Self {
        if self.branches.iter().all(|branch| branch.site.is_kept) {
            return self;
        }
        let mut kept = Self { threads: self.threads, ..Self::default() };
        let mut homes: Vec<Option<usize>> = Vec::new();
        for Branch { tree, parent, site, role, totals, .. } in self.branches {
            let mut home = parent.and_then(|parent| homes[parent]);
            if site.is_kept {
                let index = kept.branch(tree, home, &site, role);
                kept.branches[index].totals.merge(&totals, false);
                home = Some(index);
            } else if let Some(caller) = home.filter(|_| !site.is_detached) {
                kept.branches[caller].totals.absorb(&totals);
            }
            homes.push(home);
        }
        kept
    }

    /// Leaves out the branches, and so the trees, in which nothing was counted.
    fn ordered(self, catalog: &Catalog) -> Vec<CallTree> {
        let Self { mut branches, threads, .. } = self;
        let mut children = vec![Vec::new(); branches.len()];
        let mut roots = BTreeMap::<_, Vec<_>>::new();
        for (index, Branch { tree, parent, totals, .. }) in branches.iter().enumerate().rev() {
            if totals.calls > 0 || totals.continued > 0 || !children[index].is_empty() {
                match parent {
                    Some(parent) => children[*parent].push(index),
                    None => roots.entry(*tree).or_default().push(index),
                }
            }
        }
        // Backwards, since they are taken from a stack.
        for siblings in children.iter_mut().chain(roots.values_mut()) {
            siblings.sort_by_key(|&index| {
                let Branch { role, totals, site, .. } = &branches[index];
                (*role != Role::Gathering, totals.total_ns, Reverse(&site.callee.name))
            });
        }
        let trees = roots.into_iter().map(|(tree, roots)| {
            let thread = threads[&tree];
            let thread_name = catalog.thread_name(thread).unwrap_or_default().into();
            CallTree { thread, thread_name, nodes: walk(&mut branches, roots, &children) }
        });
        trees.collect()
    }
}

fn walk(branches: &mut [Branch], roots: Vec<usize>, children: &[Vec<usize>]) -> Vec<Node> {
    let mut pending: Vec<_> = roots.into_iter().map(|index| (index, 0)).collect();
    let (mut nodes, mut callers) = (Vec::new(), Vec::new());
    let mut open = HashMap::<usize, u32>::new();
    while let Some((index, depth)) = pending.pop() {
        for caller in callers.drain(depth as usize..) {
            open.entry(caller).and_modify(|count| *count -= 1);
        }
        let Branch { site: Named { callee, is_detached, .. }, role, totals, .. } =
            &mut branches[index];
        let outer_calls = open.entry(callee.index).or_default();
        nodes.push(Node {
            callee: callee.clone(),
            depth,
            role: *role,
            is_detached: *is_detached,
            is_recursive: !*is_detached && (*outer_calls > 0 || *role == Role::FoldedRecursive),
            totals: std::mem::take(totals),
        });
        *outer_calls += 1;
        callers.push(callee.index);
        pending.extend(children[index].iter().map(|&child| (child, depth + 1)));
    }
    nodes
}

/// What is detached has no callees to fold.
fn role(path: &Path, site: &Named) -> Role {
    if site.is_detached { Role::Exact } else { path.role }
}

fn measured(counters: &Counters, end_ns: u64) -> Totals {
    let Counters { moment_ns, timed, .. } = *counters;
    let open_ns = if moment_ns & OPEN == 0 { 0 } else { end_ns - (moment_ns & !OPEN) };
    let open_skipped = counters.open_skipped.min(counters.skipped);
    let open_calls = counters.entered.saturating_sub(timed.count).saturating_add(open_skipped);
    let closed_ns = timed.total.saturating_add_signed(counters.shifted_ns.cast_signed());
    Totals {
        calls: counters.calls(),
        timed_calls: counters.entered,
        open_calls,
        open_skipped,
        open_since_ns: if open_calls > 0 { moment_ns & !OPEN } else { 0 },
        continued: counters.continued,
        total_ns: closed_ns.saturating_add(open_ns),
        throttled: counters.throttlings > 0 || counters.skipped > 0,
        turned_slow: counters.resumptions > 0,
        ended: Statistics::of_spread(&timed),
        ..Totals::default()
    }
}
