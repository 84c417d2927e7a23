//! Contexts: groups of subscriptions that a tool starts and stops together.
//!
//! Every change works out the listeners of each topic afresh, so events need no search.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::sync::OnceLock;

use roctap_plugin_api::abi::*;
use roctap_support::say;

use super::domain::{self, Domain, TOPICS};
use super::external::ExternalIds;
use super::kind::Kind;
use super::listeners::{self, Buffered, Callback, Listener, Listeners, MAX_CALLBACKS};
use crate::sync::{AddressMap, Gate, Shared};
use crate::tools::{self, Tool};
use crate::{Result, gpu, intercept};

/// What events need of a context. It is never freed.
pub struct Context {
    pub id: rocprofiler_context_id_t,
    pub tool: &'static Tool,
    /// Closed when its tool is finalized, and detoured once it has external ids.
    pub gate: Gate,
    pub external: ExternalIds,
}

/// Where a service sends its events.
#[derive(Clone, Copy)]
pub enum Target {
    Callback(Callback),
    Buffer(Buffered),
}

struct Service {
    domain: Domain,
    target: Target,
    /// Each topic, with a bit for each of its wanted operations.
    topics: Vec<(usize, u32)>,
}

struct Subscriptions {
    context: &'static Context,
    is_started: bool,
    services: Vec<Service>,
}

static BY_HANDLE: AddressMap<OnceLock<Context>, 64> = AddressMap::new();

/// In the order of creation. A handle is the position plus one, so zero is never valid.
static ALL: Shared<Vec<Subscriptions>> = Shared::new(Vec::new());

/// Takes no lock.
pub fn find(id: rocprofiler_context_id_t) -> Result<&'static Context> {
    let found = BY_HANDLE.get(id.handle).and_then(OnceLock::get);
    found.ok_or(ROCPROFILER_STATUS_ERROR_CONTEXT_NOT_FOUND)
}

pub fn create() -> Result<rocprofiler_context_id_t> {
    let tool = tools::starting_tool()?;
    ALL.with(|all| {
        let id = rocprofiler_context_id_t { handle: all.len() as u64 + 1 };
        let new = || Context { id, tool, gate: Gate::default(), external: ExternalIds::default() };
        let context = BY_HANDLE.get_or_insert(id.handle).get_or_init(new);
        all.push(Subscriptions { context, is_started: false, services: Vec::new() });
        Ok(id)
    })
}

/// Whether any context has a service of this kind, started or not.
pub fn is_subscribed(kind: Kind) -> bool {
    ALL.with(|all| all.iter().any(|one| one.has(kind)))
}

/// Stops a tool's contexts, and keeps events already under way from its callbacks.
pub fn close_all_of(tool: &Tool) {
    ALL.with(|all| {
        for one in all.iter_mut().filter(|one| one.context.tool == tool) {
            one.context.gate.close();
            one.is_started = false;
        }
        publish(all);
    });
}

impl Context {
    pub fn is_started(&self) -> bool {
        ALL.with(|all| all[self.position()].is_started)
    }

    /// Subscribes to the given operations of a domain, or to all if none is given.
    pub fn add_service(
        &self,
        domain: Domain,
        operations: &[rocprofiler_tracing_operation_t],
        target: Target,
    ) -> Result {
        let service = Service { domain, target, topics: domain.topics(operations)? };
        let wanted = service.topics.first().map_or(0, |&(_, operations)| operations);
        ALL.with(|all| {
            let services = &mut all[self.position()].services;
            if services.iter().any(|other| other.is_like(&service)) {
                return Err(ROCPROFILER_STATUS_ERROR_SERVICE_ALREADY_CONFIGURED);
            }
            service.wrap_operations();
            services.push(service);
            if !try_publish(all) {
                all[self.position()].services.pop();
                return Err(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES);
            }
            Ok(())
        })?;
        match (domain, target) {
            (Domain::Foreign(library), _) => warn_not_intercepted(library),
            (Domain::Events(Kind::Streams), Target::Buffer(_)) => {
                warn_once("HIP_STREAM", "has callbacks but no buffer records")
            }
            (Domain::Events(kind), _) => gpu::enable(kind, wanted),
            (Domain::Api(_), _) => {}
        }
        gpu::announce_code_objects();
        Ok(())
    }

    pub fn start(&self) -> Result {
        ALL.with(|all| {
            if !self.tool.is_live() {
                return Err(ROCPROFILER_STATUS_ERROR_FINALIZED);
            }
            if !std::mem::replace(&mut all[self.position()].is_started, true) && !try_publish(all) {
                all[self.position()].is_started = false;
                return Err(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES);
            }
            Ok(())
        })?;
        gpu::announce_code_objects();
        Ok(())
    }

    pub fn stop(&self) {
        gpu::before_stop();
        ALL.with(|all| {
            if std::mem::take(&mut all[self.position()].is_started) {
                publish(all);
            }
        })
    }

    /// Has its events carry external ids from now on.
    pub fn use_external_ids(&self) {
        if !self.gate.has_detour() {
            ALL.with(|all| {
                self.gate.detour();
                publish(all);
            });
        }
    }

    fn position(&self) -> usize {
        self.id.handle as usize - 1
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.id.handle == other.id.handle
    }
}

impl Eq for Context {}

impl Hash for Context {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.handle.hash(state);
    }
}

impl Subscriptions {
    fn has(&self, kind: Kind) -> bool {
        self.services.iter().any(|service| service.domain == Domain::Events(kind))
    }
}

impl Service {
    /// Whether both are for the same kind of the ABI.
    fn is_like(&self, other: &Self) -> bool {
        match (self.target, other.target) {
            (Target::Buffer(ours), Target::Buffer(theirs)) => ours.kind == theirs.kind,
            (ours, theirs) => {
                discriminant(&ours) == discriminant(&theirs) && self.domain == other.domain
            }
        }
    }

    fn wrap_operations(&self) {
        match self.domain {
            Domain::Api(_) => intercept::wrap(self.topics.iter().map(|&(topic, _)| topic)),
            Domain::Events(Kind::Kernels) => {
                intercept::wrap(domain::synchronizing_operations().iter().copied())
            }
            Domain::Events(kind) => intercept::wrap(intercept::sources_of(kind, true)),
            Domain::Foreign(_) => {}
        }
    }
}

pub fn warn_not_intercepted(library: &'static str) {
    warn_once(library, "calls are not intercepted");
}

/// The subscription succeeds, since many tools ask for every kind and stop at an error.
fn warn_once(subject: &'static str, reason: &str) {
    static SAID: Shared<BTreeSet<&str>> = Shared::new(BTreeSet::new());
    if SAID.with(|said| said.insert(subject)) {
        say!("{subject} {reason}, so a tool that asked for them will get none");
    }
}

/// For a change that adds no listener, and so cannot fail.
fn publish(all: &[Subscriptions]) {
    try_publish(all);
}

/// Changes nothing, and gives `false`, if a topic would have too many callbacks.
fn try_publish(all: &[Subscriptions]) -> bool {
    let mut started: Vec<_> = all.iter().filter(|one| one.is_started).collect();
    started.sort_by_key(|one| one.context.tool.priority);
    let is_retiring = started.iter().any(|one| one.has(Kind::Retirements));
    let mut topics = vec![Listeners::default(); TOPICS];
    for &Subscriptions { context, ref services, .. } in started {
        for service in services {
            for &(topic, operations) in &service.topics {
                let listeners = &mut topics[topic];
                listeners.is_elaborate |= is_retiring || context.gate.has_detour();
                match service.target {
                    Target::Callback(target) => {
                        listeners.callbacks.push(Listener { target, context, operations })
                    }
                    Target::Buffer(target) => {
                        listeners.is_elaborate |= intercept::has_arguments(target.kind);
                        listeners.buffers.push(Listener { target, context, operations })
                    }
                }
            }
        }
    }
    if topics.iter().any(|listeners| listeners.callbacks.len() > MAX_CALLBACKS) {
        return false;
    }
    if topics[Kind::Kernels.topic()].has_audience() {
        for &topic in domain::synchronizing_operations() {
            (topics[topic].hands_over_kernels, topics[topic].is_elaborate) = (true, true);
        }
    }
    for kind in [Kind::Ranges, Kind::Streams] {
        if all.iter().any(|one| one.has(kind) && !one.context.gate.is_closed()) {
            for topic in intercept::sources_of(kind, topics[kind.topic()].has_audience()) {
                (topics[topic].feeds, topics[topic].is_elaborate) = (Some(kind), true);
            }
        }
    }
    // In reverse, so that a call is never traced before the events that come of it are.
    topics.into_iter().enumerate().rev().for_each(|(topic, new)| listeners::publish(topic, new));
    true
}
