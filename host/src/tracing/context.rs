//! Contexts: groups of subscriptions that a tool starts and stops together.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use roctap_plugin_api::abi::*;
use roctap_support::say;

use super::domain::Domain;
use super::external::ExternalIds;
use super::kind::Kind;
use super::routing::{Service, Subscriptions, Target, fits, publish};
use crate::sync::{AddressMap, Gate, Shared};
use crate::tools::{self, Tool};
use crate::{Result, gpu};

/// What events need of a context. It is never freed.
pub struct Context {
    pub id: rocprofiler_context_id_t,
    pub tool: &'static Tool,
    /// Closed when its tool is finalized, and detoured once it has external ids.
    pub gate: Gate,
    pub external: ExternalIds,
}

static BY_HANDLE: AddressMap<OnceLock<Context>, 64> = AddressMap::new();

/// In the order of creation. A handle is the position plus one, so zero is never valid.
static ALL: Shared<Vec<Subscriptions>> = Shared::new(Vec::new());

/// Takes no lock.
pub fn find(id: rocprofiler_context_id_t) -> Result<&'static Context> {
    let found = BY_HANDLE.get(id.handle).and_then(OnceLock::get);
    found.ok_or(ROCPROFILER_STATUS_ERROR_CONTEXT_NOT_FOUND)
}

/// In the order of creation. Takes no lock.
pub fn all() -> impl Iterator<Item = &'static Context> {
    (1..).map_while(|handle| find(rocprofiler_context_id_t { handle }).ok())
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

/// Whether any context has such a service, started or not.
pub fn has_service(is_it: impl Fn(&Service) -> bool) -> bool {
    ALL.with(|all| all.iter().flat_map(|one| &one.services).any(is_it))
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
        let wanted = service.topics.operations(service.topics.first).unwrap_or(0);
        ALL.with(|all| {
            let Subscriptions { is_started, ref mut services, .. } = all[self.position()];
            if services.iter().any(|other| other.is_like(&service)) {
                return Err(ROCPROFILER_STATUS_ERROR_SERVICE_ALREADY_CONFIGURED);
            }
            service.wrap_operations();
            services.push(service);
            if is_started && !fits(all) {
                all[self.position()].services.pop();
                return Err(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES);
            }
            // Ranges and streams are followed even while the context is stopped.
            if is_started || matches!(domain, Domain::Events(Kind::Ranges | Kind::Streams)) {
                publish(all);
            }
            Ok(())
        })?;
        match (domain, target) {
            (Domain::Foreign(library), _) => warn_not_intercepted(library),
            (Domain::Events(Kind::Streams), Target::Buffer(_)) => {
                warn_once("HIP_STREAM", "has callbacks but no buffer records")
            }
            (Domain::Events(kind), _) => gpu::enable(kind, wanted),
            (Domain::Api(_) | Domain::Mpi, _) => {}
        }
        gpu::announce_code_objects();
        Ok(())
    }

    pub fn start(&self) -> Result {
        ALL.with(|all| {
            if !self.tool.is_live() {
                return Err(ROCPROFILER_STATUS_ERROR_FINALIZED);
            }
            all[self.position()].is_started = true;
            if !fits(all) {
                all[self.position()].is_started = false;
                return Err(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES);
            }
            publish(all);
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
