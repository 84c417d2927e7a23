//! Joins whatever waits for an HSA signal to whatever completes it.
//!
//! A signal has one life from each time that it is armed to the next.

use super::facts::Signalling;
use super::graph::{Draft, Kind, NONE, NodeId};

/// A node, a signal that it waits for or completes, and when it was submitted.
#[derive(Clone, Copy, Debug)]
struct Use {
    signal: u32,
    time_ns: u64,
    node: NodeId,
}

#[derive(Debug, Default)]
pub(super) struct Signals {
    producers: Vec<Use>,
    /// Each with the time after which no producer counts.
    consumers: Vec<(Use, u64)>,
}

impl Signals {
    pub fn complete(&mut self, signal: u32, time_ns: u64, node: NodeId) {
        if signal != NONE {
            self.producers.push(Use { signal, time_ns, node });
        }
    }

    pub fn wait(&mut self, signal: u32, time_ns: u64, until_ns: u64, node: NodeId) {
        if signal != NONE && node != NONE {
            self.consumers.push((Use { signal, time_ns, node }, until_ns));
        }
    }

    /// A copy or a barrier, which may be submitted before what it waits for.
    pub fn add(&mut self, draft: &mut Draft, of: Signalling, is_any: bool, ns: u64, node: NodeId) {
        let waiter = if is_any { draft.moment(Kind::First, &[]) } else { node };
        draft.edge(waiter, node);
        of.after.into_iter().for_each(|signal| self.wait(signal, ns, u64::MAX, waiter));
        self.complete(of.completes, ns, node);
    }

    pub fn connect(mut self, draft: &mut Draft, mut arms: Vec<(u32, u64)>) {
        arms.sort_unstable();
        let life =
            |it: &Use| (it.signal, arms.partition_point(|&arm| arm <= (it.signal, it.time_ns)));
        self.producers.sort_by_key(|it| (it.signal, it.time_ns));
        // Each now stands for itself and the earlier ones of its life.
        let mut last = None;
        for producer in &mut self.producers {
            let its_life = life(producer);
            if let Some((_, before)) = last.filter(|&(life, _)| life == its_life) {
                producer.node = draft.join(before, producer.node);
            }
            last = Some((its_life, producer.node));
        }
        for (consumer, until_ns) in self.consumers {
            let (signal, next_arm) = life(&consumer);
            let rearmed = arms.get(next_arm).filter(|arm| arm.0 == signal);
            let until_ns = rearmed.map_or(until_ns, |arm| until_ns.min(arm.1 - 1));
            let count =
                self.producers.partition_point(|it| (it.signal, it.time_ns) <= (signal, until_ns));
            let latest = self.producers[..count].last();
            if let Some(producer) = latest.filter(|it| life(it) == (signal, next_arm)) {
                draft.edge(producer.node, consumer.node);
            }
        }
    }
}
