//! Tells tools of each table that a runtime registers, so that they can put their own functions
//! in it. A tool that joins later is told of the tables that came before it.

use std::ffi::c_void;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{self, Table};

use super::tables;
use crate::sync::{Opaque, Shared};
use crate::thread;
use crate::tools::{Tool, call_back};

type TableId = rocprofiler_intercept_table_t;

pub type HookFn = unsafe extern "C" fn(TableId, u64, u64, *mut *mut c_void, u64, *mut c_void);

#[derive(Clone, Copy)]
pub struct Hook {
    pub callback: HookFn,
    /// A bit for each wanted table.
    pub tables: TableId,
    pub data: Opaque,
    /// `None` if it was added before any tool started.
    pub tool: Option<&'static Tool>,
}

#[derive(Clone, Copy)]
pub struct Registration {
    pub id: TableId,
    pub version: u64,
    pub instance: u64,
    pub address: Opaque,
}

struct Hooks {
    /// Each with the number of the last registration that it has been offered.
    hooks: Vec<(Hook, u64)>,
    /// Numbered from 1, oldest first.
    registrations: Vec<(Registration, u64)>,
}

static HOOKS: Shared<Hooks> = Shared::new(Hooks { hooks: Vec::new(), registrations: Vec::new() });

/// The operations' tables that a tool reaches through the table it is handed.
pub fn parts_of(id: TableId) -> &'static [Table] {
    match id {
        ROCPROFILER_HSA_TABLE => &[
            operations::HSA_CORE,
            operations::HSA_AMD_EXT,
            operations::HSA_IMAGE_EXT,
            operations::HSA_FINALIZE_EXT,
        ],
        ROCPROFILER_HIP_RUNTIME_TABLE => &[operations::HIP_RUNTIME],
        ROCPROFILER_HIP_COMPILER_TABLE => &[operations::HIP_COMPILER],
        ROCPROFILER_MARKER_CORE_TABLE => &[operations::MARKER_CORE],
        ROCPROFILER_MARKER_CONTROL_TABLE => &[operations::MARKER_CONTROL],
        ROCPROFILER_MARKER_NAME_TABLE => &[operations::MARKER_NAME],
        ROCPROFILER_RCCL_TABLE => &[operations::RCCL],
        _ => &[],
    }
}

pub fn add(hook: Hook) {
    HOOKS.with(|all| all.hooks.push((hook, 0)));
}

pub fn announce(registration: Registration) {
    HOOKS.with(|Hooks { registrations, .. }| {
        let number = registrations.last().map_or(0, |last| last.1) + 1;
        registrations.retain(|(earlier, _)| earlier.address != registration.address);
        registrations.push((registration, number));
    });
    catch_up();
}

/// Runs each hook on the tables that it has not seen.
pub fn catch_up() {
    while let Some((hook, Registration { id, version, instance, mut address })) = next_offer() {
        // Once a tool's function is in a slot, the host can no longer put its own underneath.
        tables::wrap(parts_of(id).iter().flat_map(|part| part.first..part.first + part.count));
        let (tables, data) = (&raw mut address as usize, hook.data.0 as usize);
        let arguments = [id as usize, version as usize, instance as usize, tables, 1, data];
        // SAFETY: the tool registered the callback with this data, and the table is live.
        thread::as_tool(|| unsafe { call_back(hook.callback as usize, arguments) });
        tables::note_replacements();
    }
}

fn next_offer() -> Option<(Hook, Registration)> {
    HOOKS.with(|Hooks { hooks, registrations }| {
        let is_ready = |hook: &Hook| hook.tool.is_none_or(Tool::is_running);
        hooks.iter_mut().filter(|(hook, _)| is_ready(hook)).find_map(|(hook, offered)| {
            let is_due = |(table, number): &&(Registration, u64)| {
                number > offered && hook.tables & table.id != 0
            };
            let &(registration, number) = registrations.iter().find(is_due)?;
            *offered = number;
            Some((*hook, registration))
        })
    })
}
