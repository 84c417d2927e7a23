//! The totals of each callee, over all its paths, threads and processes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::{CallTree, Role, Totals};
use crate::Callee;

/// Functions, regions, ranges and API functions. A recursive one's total counts outermost calls.
#[derive(Clone, Debug, Default)]
pub struct Functions(BTreeMap<usize, (Arc<Callee>, Totals)>);

impl Functions {
    /// Counts a thread's calls.
    pub fn add(&mut self, tree: &CallTree) {
        for node in &tree.nodes {
            if node.role != Role::Gathering && !node.callee.kind.is_device_work() {
                let new = || (node.callee.clone(), Totals::default());
                let (_, totals) = self.0.entry(node.callee.index).or_insert_with(new);
                totals.merge(&node.totals, node.is_recursive);
                // An outermost call that was open or skipped measured nothing.
                totals.measurements.iter_mut().for_each(|it| it.total = it.total.max(it.own));
            }
        }
    }

    /// The rows with the longest total first, and equal totals in the order of their names.
    pub fn rows(&self) -> Vec<(&Callee, &Totals)> {
        let mut rows: Vec<_> =
            self.0.values().map(|(callee, totals)| (&**callee, totals)).collect();
        rows.sort_by_key(|&(callee, totals)| (Reverse(totals.total_ns), &callee.name));
        rows
    }
}
