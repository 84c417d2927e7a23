//! Names the time between a thread's samples by the stack of the later one.

use rustc_hash::FxHashMap;

use super::Work;
use super::activity::{Layer, Rank, ScopeId};
use super::gather::Gather;
use super::graph::NONE;
use crate::samples::{KERNEL, Samples, Selection, StackId, Stacks, State};
use crate::{Image, Recording, Unreadable};

/// Samples jitter, and a thread is kept from running now and then. One that comes this many times
/// later than its weight allows follows a sleep that was not sampled.
const MAX_STRETCHING: u64 = 16;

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
        let is_asleep = sample.state == State::Blocked;
        let covered_ns = if is_asleep { weights.wall_ns } else { weights.cpu_ns };
        if covered_ns == 0 {
            return;
        }
        let scope = scope_of(gather, &mut scopes, stacks, sample.stack);
        let name = gather.scopes.all.get(scope as usize).map_or(NONE, |scope| scope.name);
        // A wait that a kill cut short has no link, and must not look like work.
        let thread = match is_asleep && image.has_links && !image.complete {
            true => gather.position(sample.thread.id) as usize,
            false => gather.thread(sample.thread.id, sample.time_ns),
        };
        let layer = layers.entry(thread).or_default();
        let since_ns = sample.time_ns.saturating_sub(layer.last_ns());
        let is_next = layer.last_ns() > 0 && since_ns / MAX_STRETCHING <= covered_ns;
        layer.set(
            sample.time_ns.saturating_sub(if is_next { since_ns } else { covered_ns }),
            scope,
            name,
        );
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
