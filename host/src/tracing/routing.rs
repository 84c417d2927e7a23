//! Works out each topic's listeners from the contexts' services, so that events need no search.

use std::mem::discriminant;

use super::context::Context;
use super::domain::{self, Domain, TOPICS, Topics};
use super::kind::Kind;
use super::listeners::{self, Buffered, Callback, Listener, Listeners, MAX_CALLBACKS};
use crate::intercept;

/// Where a service sends its events.
#[derive(Clone, Copy)]
pub enum Target {
    Callback(Callback),
    Buffer(Buffered),
}

pub struct Service {
    pub domain: Domain,
    pub topics: Topics,
    pub target: Target,
}

/// The part of a context that changes.
pub struct Subscriptions {
    pub context: &'static Context,
    pub is_started: bool,
    pub services: Vec<Service>,
}

impl Subscriptions {
    pub fn has(&self, kind: Kind) -> bool {
        self.services.iter().any(|service| service.domain == Domain::Events(kind))
    }
}

impl Service {
    /// Whether both are for the same kind of the ABI.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self.target, other.target) {
            (Target::Buffer(ours), Target::Buffer(theirs)) => ours.kind == theirs.kind,
            (ours, theirs) => {
                discriminant(&ours) == discriminant(&theirs) && self.domain == other.domain
            }
        }
    }

    /// Has the calls that it needs come to the host.
    pub fn wrap_operations(&self) {
        match self.domain {
            Domain::Api(_) => intercept::wrap(self.topics.wanted()),
            Domain::Events(Kind::Kernels) => {
                intercept::wrap(domain::synchronizing_operations().iter().copied())
            }
            Domain::Events(kind) => intercept::wrap(intercept::sources_of(kind, true)),
            Domain::Mpi | Domain::Foreign(_) => {}
        }
    }
}

/// Whether no topic would have too many callbacks.
pub fn fits(all: &[Subscriptions]) -> bool {
    let services = all.iter().filter(|one| one.is_started).flat_map(|one| &one.services);
    let callbacks = services.filter(|service| matches!(service.target, Target::Callback(_)));
    let mut counts = vec![0; TOPICS];
    callbacks.flat_map(|service| service.topics.wanted()).for_each(|topic| counts[topic] += 1);
    counts.into_iter().all(|count| count <= MAX_CALLBACKS)
}

/// The subscriptions must [fit](fits).
pub fn publish(all: &[Subscriptions]) {
    let mut started: Vec<_> = all.iter().filter(|one| one.is_started).collect();
    started.sort_by_key(|one| one.context.tool.priority);
    let is_wanted = |kind| started.iter().any(|one| one.has(kind));
    let services =
        started.iter().flat_map(|one| one.services.iter().map(|service| (one.context, service)));
    let services: Vec<_> = services.collect();

    let (mut hands_over_kernels, mut feeds) = (vec![false; TOPICS], vec![None; TOPICS]);
    if is_wanted(Kind::Kernels) {
        domain::synchronizing_operations()
            .iter()
            .for_each(|&topic| hands_over_kernels[topic] = true);
    }
    for kind in [Kind::Ranges, Kind::Streams] {
        // Even for a finalized tool, since its open ranges are the ancestors of other tools' calls.
        if all.iter().any(|one| one.has(kind)) {
            intercept::sources_of(kind, is_wanted(kind))
                .for_each(|topic| feeds[topic] = Some(kind));
        }
    }

    let is_retiring = is_wanted(Kind::Retirements);
    let mut is_edge = vec![false; TOPICS];
    services.iter().flat_map(|(_, it)| it.topics.edges()).for_each(|topic| is_edge[topic] = true);
    let (mut new, mut last, mut next) = (Listeners::default(), None, None);
    // In reverse, so that a call is never traced before the events that come of it are.
    for topic in (0..TOPICS).rev() {
        // Most topics are like the next, and this runs each time that a context starts or stops.
        let extras = (hands_over_kernels[topic], feeds[topic]);
        if let Some((_, stored)) = next.filter(|&(known, _)| !is_edge[topic] && known == extras) {
            listeners::CURRENT[topic].set(stored);
            continue;
        }
        new.reset(hands_over_kernels[topic], feeds[topic]);
        for &(context, service) in &services {
            let Some(operations) = service.topics.operations(topic) else { continue };
            new.is_elaborate |= is_retiring || context.gate.has_detour();
            match service.target {
                Target::Callback(target) => {
                    new.callbacks.push(Listener { target, context, operations })
                }
                Target::Buffer(target) => {
                    new.is_elaborate |= domain::table_with_arguments(target.kind).is_some();
                    new.buffers.push(Listener { target, context, operations })
                }
            }
        }
        let stored = listeners::publish(topic, &mut new, last);
        (last, next) = (stored.or(last), Some((extras, stored)));
    }
}
