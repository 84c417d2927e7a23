//! Tells tools just before and just after the host creates a thread of its own.
//!
//! AMD's host makes its threads at start-up, and tools count on that: their hooks seldom lock. So
//! once there is a hook, the host's threads start early and stay, where they would come and go.

use std::ffi::c_void;

use roctap_plugin_api::abi::*;
use roctap_support::Moment;

use super::{Tool, call_back};
use crate::sync::{Opaque, Shared};
use crate::tracing::courier;
use crate::{gpu, thread};

type HookFn = unsafe extern "C" fn(rocprofiler_runtime_library_t, *mut c_void);

#[derive(Clone, Copy)]
pub struct Hook {
    pub before: Option<HookFn>,
    pub after: Option<HookFn>,
    pub data: Opaque,
    /// `None` if it was added outside any tool's start.
    pub tool: Option<&'static Tool>,
}

static HOOKS: Shared<Vec<Hook>> = Shared::new(Vec::new());

pub fn add(hook: Hook) {
    HOOKS.with(|hooks| hooks.push(hook));
    roctap_support::observe_threads(run_hooks);
}

pub fn are_in_use() -> bool {
    HOOKS.with(|hooks| !hooks.is_empty())
}

/// Starts the threads that the services set up so far will need.
pub(super) fn start_threads() {
    if are_in_use() {
        courier::start_all();
        gpu::start_threads();
    }
}

fn run_hooks(moment: Moment) {
    let is_due = |hook: &&Hook| match hook.tool {
        Some(tool) => !tool.is_gone(),
        None => super::finalization_status() != super::DONE,
    };
    for hook in HOOKS.with(|hooks| hooks.clone()).iter().filter(is_due) {
        if let Some(function) = if moment == Moment::Before { hook.before } else { hook.after } {
            let arguments = [ROCPROFILER_LIBRARY as usize, hook.data.0 as usize];
            // SAFETY: the tool registered the function with this data.
            thread::as_tool(|| unsafe { call_back(function as usize, arguments) });
        }
    }
}
