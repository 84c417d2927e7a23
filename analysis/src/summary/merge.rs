//! Adds the summary of one image to that of the images before it.

use super::{MAX_OPEN_LISTED, Open, Summary};
use crate::callee::Renumbering;
use crate::statistics::grow;

/// Each open event has its own copy of its name, and may take one byte of the recording. So only
/// the first of a list keep a long one.
const WHOLE_NAMES: usize = 100;
const MAX_LATER_NAME_BYTES: usize = 1024;

impl Summary {
    /// Gives the callees of `part` the identities that they have in the whole recording, and adds
    /// them up. Its trees lose their nodes once `kept_trees` has run down.
    pub(super) fn count_functions(
        &mut self,
        part: &mut Self,
        callees: &Renumbering,
        kept_trees: &mut usize,
    ) {
        for tree in part.processes.iter_mut().flat_map(|entry| &mut entry.trees) {
            tree.nodes.iter_mut().for_each(|node| callees.apply(&mut node.callee));
            self.functions.add(tree);
            match kept_trees.checked_sub(1) {
                Some(left) => *kept_trees = left,
                None => tree.nodes = Vec::new(),
            }
        }
    }

    /// Parts come in the order of [`Recording::images`](crate::Recording::images).
    pub(super) fn merge(&mut self, part: Self) {
        self.api.absorb(part.api);
        self.kernels.absorb(part.kernels);
        for (name, detail) in part.kernel_details {
            self.kernel_details.entry(name).or_default().merge(detail);
        }
        self.copies.absorb(part.copies);
        self.ranges.absorb(part.ranges);
        for (name, bytes) in part.copied_bytes {
            grow(self.copied_bytes.entry(name).or_default(), bytes);
        }
        list(&mut self.open_calls, part.open_calls);
        list(&mut self.open_kernels, part.open_kernels);
        list(&mut self.open_ranges, part.open_ranges);
        self.processes.extend(part.processes);
    }
}

pub(super) fn list(listed: &mut Vec<Open>, open: impl IntoIterator<Item = Open>) {
    for mut open in open.into_iter().take(MAX_OPEN_LISTED - listed.len()) {
        if listed.len() >= WHOLE_NAMES {
            [&mut open.name].into_iter().chain(&mut open.domain).for_each(shorten);
        }
        listed.push(open);
    }
}

fn shorten(name: &mut String) {
    if name.len() > MAX_LATER_NAME_BYTES {
        *name = format!("{}…", &name[..name.floor_char_boundary(MAX_LATER_NAME_BYTES - 3)]);
    }
}
