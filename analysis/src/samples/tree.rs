//! The three views of a group's stacks: top-down, flat and bottom-up.
//!
//! Rows come heaviest first, each before those below it. Ties go by name.

use std::collections::HashMap;

use super::stacks::Interned;
use super::{Group, Site, StackId, Stacks, Weight, Weights};

/// The stacks of a [`Group`], joined where they have the same functions.
pub struct Tree<'a> {
    stacks: &'a Stacks,
    weight: &'a Weight,
    sites: Vec<Site>,
    /// Each after its caller.
    nodes: Vec<Node>,
}

struct Node {
    caller: Option<u32>,
    site: u32,
    own: Weights,
    total: Weights,
}

/// A line of a view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row<'a> {
    /// From 0.
    pub depth: usize,
    /// What it is about.
    pub site: &'a Site,
    /// The samples in which that is the innermost frame.
    pub own: Weights,
    /// Those in which it is any frame. Bottom-up, those that end in the path from the top to here.
    pub total: Weights,
}

/// What to leave out of a tree, with all that is below it.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Rows whose total is lighter.
    pub min_weight: u64,
    /// Rows that are deeper.
    pub max_depth: usize,
}

impl Limits {
    /// Every row.
    pub const NONE: Self = Self { min_weight: 0, max_depth: usize::MAX };
}

/// A bottom-up row, and for each stack that it holds, the nodes of its frame and of its leaf.
type Branch<'a> = (Row<'a>, Vec<(u32, u32)>);

impl<'a> Tree<'a> {
    /// `weight` gives the order of the rows.
    pub fn new(group: &Group, stacks: &'a Stacks, by_line: bool, weight: &'a Weight) -> Self {
        let (mut sites, mut places) = (Interned::default(), Interned::default());
        let (mut known, mut nodes) = (HashMap::<StackId, u32>::new(), Vec::<Node>::new());
        for (&stack, weights) in &group.stacks {
            let new: Vec<_> =
                stacks.ancestry(stack).take_while(|it| !known.contains_key(it)).collect();
            for &stack in new.iter().rev() {
                let caller = stacks.callers(stack).map(|callers| known[&callers]);
                let site = sites.id(stacks.site(stacks.leaf(stack), by_line));
                let place = places.id((caller, site));
                if place as usize == nodes.len() {
                    let (own, total) = Default::default();
                    nodes.push(Node { caller, site, own, total });
                }
                known.insert(stack, place);
            }
            nodes[known[&stack] as usize].own.add(weights);
        }
        for place in (0..nodes.len()).rev() {
            let (earlier, rest) = nodes.split_at_mut(place);
            let Node { caller, own, total, .. } = &mut rest[0];
            total.add(own);
            caller.iter().for_each(|&caller| earlier[caller as usize].total.add(total));
        }
        Self { stacks, weight, sites: sites.items, nodes }
    }

    /// Callers above their callees.
    pub fn top_down(&self, limits: Limits) -> impl Iterator<Item = Row<'_>> {
        self.walk(limits).map(|(depth, Node { site, own, total, .. })| Row {
            own: own.clone(),
            total: total.clone(),
            ..self.row(depth, *site)
        })
    }

    /// A row for each site, by its own weight. A sample counts once in a recursive one's total.
    pub fn flat(&self) -> Vec<Row<'_>> {
        let mut rows: Vec<_> = (0..self.sites.len()).map(|site| self.row(0, site as u32)).collect();
        let (mut path, mut times_in_path) = (Vec::new(), vec![0_usize; rows.len()]);
        for (depth, node) in self.walk(Limits::NONE) {
            path.drain(depth..).for_each(|site: usize| times_in_path[site] -= 1);
            let site = node.site as usize;
            rows[site].own.add(&node.own);
            if times_in_path[site] == 0 {
                rows[site].total.add(&node.total);
            }
            times_in_path[site] += 1;
            path.push(site);
        }
        rows.sort_by_cached_key(|row| {
            let own = row.own.get(self.weight).unwrap_or(0);
            (std::cmp::Reverse(own), row.total.rank(self.weight), self.stacks.order(row.site))
        });
        rows
    }

    /// The innermost frames above their callers. Rows are made as they are asked for, since there
    /// may be one for each frame of each stack.
    pub fn bottom_up(&self, limits: Limits) -> impl Iterator<Item = Row<'_>> {
        let leaves = (0..).zip(&self.nodes).filter(|(_, node)| !node.own.is_zero());
        let mut waiting = self.branches(0, leaves.map(|(leaf, _)| (leaf, leaf)), limits);
        std::iter::from_fn(move || {
            let (row, held) = waiting.pop()?;
            let outward = |(node, leaf)| Some((self.nodes[node as usize].caller?, leaf));
            waiting.extend(self.branches(
                row.depth + 1,
                held.into_iter().filter_map(outward),
                limits,
            ));
            Some(row)
        })
    }

    /// Lightest first.
    fn branches(
        &self,
        depth: usize,
        held: impl Iterator<Item = (u32, u32)>,
        limits: Limits,
    ) -> Vec<Branch<'_>> {
        let mut by_site = HashMap::new();
        for (node, leaf) in held {
            let site = self.nodes[node as usize].site;
            let (row, held) =
                by_site.entry(site).or_insert_with(|| (self.row(depth, site), vec![]));
            row.total.add(&self.nodes[leaf as usize].own);
            held.push((node, leaf));
        }
        let mut branches: Vec<Branch> = by_site.into_values().collect();
        branches.retain(|(row, _)| self.is_within(limits, depth, &row.total));
        for (row, _) in branches.iter_mut().filter(|_| depth == 0) {
            row.own = row.total.clone();
        }
        branches.sort_by_cached_key(|(row, _)| self.lightest_first(&row.total, row.site));
        branches
    }

    /// The nodes from the top down, with their depths.
    fn walk(&self, limits: Limits) -> impl Iterator<Item = (usize, &Node)> {
        let node = |place: u32| &self.nodes[place as usize];
        let mut order: Vec<_> = (0..self.nodes.len() as u32).collect();
        order.sort_by_key(|&place| node(place).caller);
        for siblings in order.chunk_by_mut(|&a, &b| node(a).caller == node(b).caller) {
            siblings.sort_by_cached_key(|&place| {
                self.lightest_first(&node(place).total, &self.sites[node(place).site as usize])
            });
        }
        let callees = move |waiting: &mut Vec<(usize, u32)>, caller, depth| {
            let from = order.partition_point(|&place| node(place).caller < caller);
            let all = order[from..].iter().take_while(|&&place| node(place).caller == caller);
            let kept = all.filter(|&&place| self.is_within(limits, depth, &node(place).total));
            waiting.extend(kept.map(|&place| (depth, place)));
        };
        let mut waiting = Vec::new();
        callees(&mut waiting, None, 0);
        std::iter::from_fn(move || {
            let (depth, place) = waiting.pop()?;
            callees(&mut waiting, Some(place), depth + 1);
            Some((depth, node(place)))
        })
    }

    fn lightest_first(&self, total: &Weights, site: &Site) -> impl Ord + use<> {
        std::cmp::Reverse((total.rank(self.weight), self.stacks.order(site)))
    }

    fn is_within(&self, limits: Limits, depth: usize, total: &Weights) -> bool {
        depth <= limits.max_depth && total.get(self.weight).unwrap_or(0) >= limits.min_weight
    }

    fn row(&self, depth: usize, site: u32) -> Row<'_> {
        let (own, total) = Default::default();
        Row { depth, site: &self.sites[site as usize], own, total }
    }
}
