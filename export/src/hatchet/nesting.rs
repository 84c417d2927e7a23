//! Makes a tree of an API trace: pushed ranges, the calls in them, and the work that those launched.
//!
//! Started ranges and marks do not nest, and are left out. What never ended has neither time nor a
//! count. Besides the tree, this holds four bytes for each kernel and copy of one image.

use roctap_analysis::{
    Call, Catalog, Copy, Dispatch, Image, Kind, Outcome, Range, RangeKind, Visitor, copy_name,
};
use rustc_hash::FxHashMap;

use super::tree::{Label, Place, TOP, Tree};
use super::{CALLS, GPU_TIME, TIME};
use crate::Error;
use crate::flows::{Arrows, DeviceWork};

pub fn add(tree: &mut Tree, image: &Image) -> Result<(), Error> {
    let (catalog, mut count) = (&image.catalog, 0);
    let (work, arrows) = DeviceWork::gather(image, &mut count)?;
    let labels = catalog.operations().iter().map(|it| tree.label(Kind::Api, &it.name)).collect();
    let (launchers, stacks) = (vec![TOP; count as usize], FxHashMap::default());
    let mut threads = Threads { tree, labels, stacks, arrows, launchers };
    image.visit_threads(&mut threads)?;
    let Threads { arrows, launchers, .. } = threads;
    arrows.finish().map_err(Error::Scratch)?;

    let launchers = launchers[work.open_kernels.len()..].iter();
    let mut device = Device { tree, catalog, launchers, labels: FxHashMap::default() };
    Ok(image.batches().into_iter().try_for_each(|batch| image.visit_batch(batch, &mut device))?)
}

/// A range or call that is under way.
struct Open {
    kind: Kind,
    node: Place,
    /// The time of its callees that have ended.
    inner_ns: u64,
}

struct Threads<'a> {
    tree: &'a mut Tree,
    /// By operation index.
    labels: Vec<Label>,
    stacks: FxHashMap<u32, Vec<Open>>,
    arrows: Arrows,
    /// By the flow id of each kernel and copy.
    launchers: Vec<Place>,
}

impl Threads<'_> {
    fn enter(&mut self, thread: u32, kind: Kind, label: Label) -> Place {
        let stack = self.stacks.entry(thread).or_default();
        let node = self.tree.callee(stack.last().map_or(TOP, |open| open.node), label);
        stack.push_mut(Open { kind, node, inner_ns: 0 }).node
    }

    /// A range that a callback pushed may outlast its call, so each kind ends the innermost of its own.
    fn leave(&mut self, thread: u32, kind: Kind, duration_ns: Option<u64>) {
        let stack = self.stacks.entry(thread).or_default();
        let Some(at) = stack.iter().rposition(|open| open.kind == kind) else { return };
        let Open { node, inner_ns, .. } = stack.remove(at);
        let total_ns = duration_ns.unwrap_or(0).max(inner_ns);
        self.tree.add(node, CALLS, duration_ns.is_some().into());
        self.tree.add(node, TIME, total_ns - inner_ns);
        if let Some(caller) = stack[..at].last_mut() {
            caller.inner_ns = caller.inner_ns.saturating_add(total_ns);
        }
    }
}

impl Visitor for Threads<'_> {
    fn call_entered(&mut self, call: &Call) {
        if !call.operation.bounds_a_range() {
            let node = self.enter(call.thread, Kind::Api, self.labels[call.operation.index]);
            self.arrows.of_call(call.correlation_id, |id| self.launchers[id as usize] = node);
        }
    }

    fn call_ended(&mut self, call: &Call, outcome: Outcome, _message: &[u8]) {
        let duration_ns = match outcome {
            _ if call.operation.bounds_a_range() => return,
            Outcome::Returned(end_ns) => Some(end_ns - call.start_ns),
            Outcome::Abandoned(_) | Outcome::Unfinished => None,
        };
        self.leave(call.thread, Kind::Api, duration_ns);
    }

    fn range_pushed(&mut self, range: &Range) {
        let label = self.tree.label(Kind::Range, &range.name);
        self.enter(range.thread, Kind::Range, label);
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        if range.kind == RangeKind::Pushed {
            self.leave(range.thread, Kind::Range, end_ns.map(|ns| ns - range.start_ns));
        }
    }
}

struct Device<'a> {
    tree: &'a mut Tree,
    catalog: &'a Catalog,
    /// In the order in which the work arrives.
    launchers: std::slice::Iter<'a, Place>,
    /// By kernel id.
    labels: FxHashMap<u64, Label>,
}

impl Device<'_> {
    fn add(&mut self, label: Label, duration_ns: u64) {
        let node = self.tree.callee(self.launchers.next().copied().unwrap_or(TOP), label);
        self.tree.add(node, CALLS, 1);
        self.tree.add(node, GPU_TIME, duration_ns);
    }
}

impl Visitor for Device<'_> {
    fn kernel(&mut self, Dispatch { launch, end_ns, .. }: &Dispatch) {
        let label = *self.labels.entry(launch.kernel_id).or_insert_with(|| {
            let symbol = self.catalog.kernel(launch.kernel_id);
            self.tree.label(if symbol.is_copy() { Kind::Copy } else { Kind::Kernel }, symbol.name())
        });
        self.add(label, end_ns - launch.time_ns);
    }

    fn copy(&mut self, copy: &Copy) {
        let label = self.tree.label(Kind::Copy, copy_name(copy.direction));
        self.add(label, copy.end_ns - copy.start_ns);
    }
}
