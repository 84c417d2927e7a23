//! Contexts: groups of subscriptions that a tool starts and stops together.
//!
//! Every change works out the listeners of each topic afresh, so events need no search.

use roctap_plugin_api::abi::*;

use super::buffer::Buffer;
use super::domain::{self, Domain, KERNELS, TOPICS};
use super::listeners::{self, Callback, Listener, Listeners, MAX_CALLBACKS};
use crate::sync::Shared;
use crate::tools::{self, Tool};
use crate::{Result, gpu, intercept};

/// Where a service sends its events.
#[derive(Clone, Copy)]
pub enum Target {
    Callback(Callback),
    Buffer(&'static Buffer),
}

struct Service {
    domain: Domain,
    target: Target,
    /// Each topic, with a bit for each of its wanted operations.
    topics: Vec<(usize, u32)>,
}

struct Context {
    handle: u64,
    tool: &'static Tool,
    is_started: bool,
    services: Vec<Service>,
}

/// In the order of creation. A handle is the position plus one, so zero is never valid.
static CONTEXTS: Shared<Vec<Context>> = Shared::new(Vec::new());

fn find(contexts: &mut [Context], id: rocprofiler_context_id_t) -> Result<&mut Context> {
    let position = usize::try_from(id.handle.wrapping_sub(1)).ok();
    position.and_then(|at| contexts.get_mut(at)).ok_or(ROCPROFILER_STATUS_ERROR_CONTEXT_NOT_FOUND)
}

pub fn create() -> Result<rocprofiler_context_id_t> {
    let tool = tools::starting_tool()?;
    CONTEXTS.with(|contexts| {
        let handle = contexts.len() as u64 + 1;
        contexts.push(Context { handle, tool, is_started: false, services: Vec::new() });
        Ok(rocprofiler_context_id_t { handle })
    })
}

pub fn owner(id: rocprofiler_context_id_t) -> Result<&'static Tool> {
    CONTEXTS.with(|contexts| Ok(find(contexts, id)?.tool))
}

pub fn is_started(id: rocprofiler_context_id_t) -> Result<bool> {
    CONTEXTS.with(|contexts| Ok(find(contexts, id)?.is_started))
}

/// Subscribes to the given operations of a domain, or to all if none is given.
pub fn add_service(
    id: rocprofiler_context_id_t,
    domain: Domain,
    operations: &[rocprofiler_tracing_operation_t],
    target: Target,
) -> Result {
    tools::starting_tool()?;
    operations.iter().try_for_each(|&operation| domain.operation_name(operation).map(drop))?;
    let mut topics: Vec<(usize, u32)> = Vec::new();
    for operation in domain.operations() {
        if operations.is_empty() || operations.contains(&(operation as i32)) {
            let bit = if matches!(domain, Domain::Api(_)) { 1 } else { 1 << operation };
            match topics.last_mut() {
                Some((topic, bits)) if *topic == domain.topic(operation) => *bits |= bit,
                _ => topics.push((domain.topic(operation), bit)),
            }
        }
    }
    let is_started = CONTEXTS.with(|contexts| {
        let context = find(contexts, id)?;
        let is_same = |service: &Service| {
            service.domain == domain
                && std::mem::discriminant(&service.target) == std::mem::discriminant(&target)
        };
        if context.services.iter().any(is_same) {
            return Err(ROCPROFILER_STATUS_ERROR_SERVICE_ALREADY_CONFIGURED);
        }
        match domain {
            Domain::Api(_) => intercept::wrap(topics.iter().map(|&(topic, _)| topic)),
            _ => gpu::enable(domain),
        }
        if domain == Domain::Kernels {
            intercept::wrap(domain::synchronizing_operations());
        }
        context.services.push(Service { domain, target, topics });
        Ok(context.is_started)
    })?;
    if is_started { start(id) } else { Ok(()) }
}

pub fn start(id: rocprofiler_context_id_t) -> Result {
    CONTEXTS.with(|contexts| {
        let context = find(contexts, id)?;
        if !context.tool.is_live() {
            return Err(ROCPROFILER_STATUS_ERROR_FINALIZED);
        }
        context.is_started = true;
        publish(contexts).or_else(|status| {
            find(contexts, id)?.is_started = false;
            publish(contexts).and(Err(status))
        })
    })?;
    gpu::announce_code_objects();
    Ok(())
}

pub fn stop(id: rocprofiler_context_id_t) -> Result {
    CONTEXTS.with(|contexts| {
        find(contexts, id)?.is_started = false;
        publish(contexts)
    })
}

pub fn stop_all_of(tool: &Tool) {
    CONTEXTS.with(|contexts| {
        contexts.iter_mut().for_each(|context| context.is_started &= context.tool != tool);
        // Fewer listeners cannot be too many.
        let _ = publish(contexts);
    });
}

fn publish(contexts: &[Context]) -> Result {
    let mut started: Vec<_> = contexts.iter().filter(|context| context.is_started).collect();
    started.sort_by_key(|context| context.tool.priority);
    let mut all = vec![Listeners::default(); TOPICS];
    for &Context { handle: context, tool, ref services, .. } in started {
        for service in services {
            for &(topic, operations) in &service.topics {
                let Listeners { callbacks, buffers, .. } = &mut all[topic];
                match service.target {
                    Target::Callback(target) => {
                        callbacks.push(Listener { target, context, tool, operations })
                    }
                    Target::Buffer(target) => {
                        buffers.push(Listener { target, context, tool, operations })
                    }
                }
            }
        }
    }
    if all.iter().any(|listeners| listeners.callbacks.len() > MAX_CALLBACKS) {
        return Err(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES);
    }
    if all[KERNELS] != Listeners::default() {
        domain::synchronizing_operations().for_each(|topic| all[topic].hands_over_kernels = true);
    }
    all.into_iter().enumerate().for_each(|(topic, new)| listeners::publish(topic, new));
    Ok(())
}
