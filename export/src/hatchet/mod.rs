//! A call tree as the JSON that Hatchet's `GraphFrame.from_literal` takes, for all threads together.
//!
//! Each metric comes twice: for a node alone, and as `NAME (inc)` with all that is below it. Times
//! are seconds with nine decimals. Memory grows with the tree, which is written once it is whole.

mod nesting;
mod tree;

use std::path::Path;

use roctap_analysis::samples::{Limits, Profile, Samples, Tree as SampleTree, Weight};
use roctap_analysis::trees::CallTree;
use roctap_analysis::{Kind, Recording, Summary};
use tree::{Metric, Tree};

use crate::{Error, images_with_events, output};

// The positions of the metrics of `write_calls`.
const TIME: usize = 0;
const GPU_TIME: usize = 1;
const CALLS: usize = 2;

/// Writes the samples' stacks to the file `path`, with every weight. The one that Hatchet shows
/// unless it is told otherwise is `time`, and `shown` is that.
pub fn write_samples(
    samples: &mut Samples,
    summary: &Summary,
    shown: &Weight,
    by_line: bool,
    path: &Path,
) -> Result<(), Error> {
    let weights = [vec![shown.clone()], Weight::all(summary)].concat();
    let metric = |(at, weight): (usize, &Weight)| Metric {
        name: if at == TIME { "time" } else { weight.name() }.into(),
        is_time: weight.unit() == "ns",
    };
    let mut tree = Tree::new(weights.iter().enumerate().map(metric).collect());
    for group in Profile::of(samples, false, None)?.groups {
        let (stacks, mut callers) = (samples.stacks(), Vec::new());
        for row in SampleTree::new(&group, stacks, by_line, shown).top_down(Limits::NONE) {
            let node =
                tree.descend(&mut callers, row.depth, Kind::Function, &stacks.label(row.site));
            for (metric, weight) in weights.iter().enumerate() {
                tree.add(node, metric, row.own.get(weight).unwrap_or(0));
            }
        }
    }
    output::replace_file(path, |out| Ok(tree.write(out)?))
}

/// Writes the function tracer's trees or, for an image that has none, how its ranges and calls nest.
///
/// Kernels and copies are below the calls that launched them. They are no part of a thread's `time`,
/// and have `gpu time`.
pub fn write_calls(recording: &Recording, path: &Path) -> Result<(), Error> {
    let metric = |(name, is_time): (&str, _)| Metric { name: name.into(), is_time };
    let mut tree =
        Tree::new([("time", true), ("gpu time", true), ("calls", false)].map(metric).into());
    for image in images_with_events(recording) {
        if image.trees.is_empty() {
            nesting::add(&mut tree, &image)?;
        }
        image.trees.iter().for_each(|calls| add_call_tree(&mut tree, calls));
    }
    output::replace_file(path, |out| Ok(tree.write(out)?))
}

fn add_call_tree(tree: &mut Tree, calls: &CallTree) {
    let mut callers = Vec::new();
    for call in &calls.nodes {
        let (callee, totals) = (&call.callee, &call.totals);
        let node = tree.descend(&mut callers, call.depth as usize, callee.kind, &callee.name);
        tree.add(node, CALLS, totals.calls);
        if callee.kind.is_device_work() {
            tree.add(node, GPU_TIME, totals.total_ns);
        } else {
            tree.add(node, TIME, call.thread_ns());
        }
    }
}
