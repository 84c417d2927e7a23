//! Names the time between a thread's samples by the stack of the later one.

use rustc_hash::FxHashMap;

use super::Work;
use super::activity::{Layer, Rank, ScopeId};
use super::gather::Gather;
use super::graph::NONE;
use crate::samples::{KERNEL, Samples, Selection, StackId, Stacks, State};
use crate::{Image, Recording, Unreadable};

/// By the thread's position.
pub(super) fn layers(
    gather: &mut Gather,
    recording: &Recording,
    image: &Image,
) -> Result<FxHashMap<usize, Layer>, Unreadable> {
    let (mut layers, mut scopes) = (FxHashMap::<_, Layer>::default(), FxHashMap::default());
    let Ok(mut samples) = Samples::new(recording, Selection::default()) else { return Ok(layers) };
    samples.visit(image, |sample, stacks| {
        let weights = &sample.weights;
        // A thread that runs is also kept from running now and then, which its CPU time leaves out.
        let is_running = matches!(sample.state, State::Running | State::SystemCall | State::Kernel);
        let covered_ns =
            if is_running { weights.cpu_ns.saturating_mul(2) } else { weights.wall_ns };
        if covered_ns == 0 {
            return;
        }
        let scope = scope_of(gather, &mut scopes, stacks, sample.stack);
        let name = gather.scopes.all.get(scope as usize).map_or(NONE, |scope| scope.name);
        let layer = layers.entry(gather.thread(sample.thread.id, sample.time_ns)).or_default();
        layer.set(sample.time_ns.saturating_sub(covered_ns), scope, name);
        layer.set(sample.time_ns, NONE, NONE);
    })?;
    Ok(layers)
}

/// Time in the kernel goes to the function that asked for it.
fn scope_of(
    gather: &mut Gather,
    known: &mut FxHashMap<StackId, ScopeId>,
    stacks: &Stacks,
    stack: StackId,
) -> ScopeId {
    let new: Vec<_> = stacks.ancestry(stack).take_while(|it| !known.contains_key(it)).collect();
    for stack in new.into_iter().rev() {
        let mut scope = stacks.callers(stack).map_or(NONE, |callers| known[&callers]);
        let name = stacks.name(stacks.leaf(stack));
        if &**name != KERNEL {
            scope = gather.scopes.inside(scope, gather.names.id(name, Work::Cpu), Rank::Sample);
        }
        known.insert(stack, scope);
    }
    known[&stack]
}
