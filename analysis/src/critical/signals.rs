//! Joins whatever waits for an HSA signal to whatever completes it.
//!
//! A signal has one life from each time that it is armed to the next.

use super::facts::Signalling;
use super::graph::{Draft, Kind, NONE, NodeId};

/// A node that waits for a signal or completes it, and when it was submitted.
#[derive(Clone, Copy, Debug)]
struct Use {
    time_ns: u64,
    node: NodeId,
}

#[derive(Debug, Default)]
struct Signal {
    armed_ns: Vec<u64>,
    producers: Vec<Use>,
    /// Each with the time after which no producer counts.
    consumers: Vec<(Use, u64)>,
}

/// By object.
#[derive(Debug, Default)]
pub(super) struct Signals(Vec<Signal>);

impl Signals {
    pub fn arm(&mut self, signal: u32, time_ns: u64) {
        self.get(signal).armed_ns.push(time_ns);
    }

    pub fn complete(&mut self, signal: u32, time_ns: u64, node: NodeId) {
        if signal != NONE {
            self.get(signal).producers.push(Use { time_ns, node });
        }
    }

    pub fn wait(&mut self, signal: u32, time_ns: u64, until_ns: u64, node: NodeId) {
        if signal != NONE && node != NONE {
            self.get(signal).consumers.push((Use { time_ns, node }, until_ns));
        }
    }

    /// A copy or a barrier, which may be submitted before what it waits for.
    pub fn add(&mut self, draft: &mut Draft, of: Signalling, is_any: bool, ns: u64, node: NodeId) {
        let waiter = if is_any { draft.moment(Kind::First, &[]) } else { node };
        draft.edge(waiter, node);
        of.after.into_iter().for_each(|signal| self.wait(signal, ns, u64::MAX, waiter));
        self.complete(of.completes, ns, node);
    }

    pub fn connect(self, draft: &mut Draft) {
        self.0.into_iter().filter(|it| !it.consumers.is_empty()).for_each(|it| it.connect(draft));
    }

    fn get(&mut self, signal: u32) -> &mut Signal {
        self.0.resize_with(self.0.len().max(signal as usize + 1), Signal::default);
        &mut self.0[signal as usize]
    }
}

impl Signal {
    fn connect(self, draft: &mut Draft) {
        let Self { mut armed_ns, mut producers, consumers } = self;
        armed_ns.sort_unstable();
        producers.sort_by_key(|it| it.time_ns);
        let life = |it: &Use| armed_ns.partition_point(|&ns| ns <= it.time_ns);
        // Each now stands for itself and the earlier ones of its life.
        let mut last = None;
        for producer in &mut producers {
            let its_life = life(producer);
            if let Some((_, before)) = last.filter(|&(life, _)| life == its_life) {
                producer.node = draft.join(before, producer.node);
            }
            last = Some((its_life, producer.node));
        }
        for (consumer, until_ns) in consumers {
            let its_life = life(&consumer);
            let until_ns = armed_ns.get(its_life).map_or(until_ns, |ns| until_ns.min(ns - 1));
            let latest = producers[..producers.partition_point(|it| it.time_ns <= until_ns)].last();
            if let Some(producer) = latest.filter(|it| life(it) == its_life) {
                draft.edge(producer.node, consumer.node);
            }
        }
    }
}
