//! Finalizes tools, once each: when they ask, or at exit in priority order.
//!
//! Exit has two phases, as start-up has. Other tools end in an exit handler, before their own
//! static objects do. Plugins that started before `main` end after the program's handlers and
//! destructors, whose calls they record, and before those of any library.

use std::process;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::Duration;

use roctap_plugin_api::abi::*;
use roctap_support::{MallocWithReserve, say, thread_id, wait_until, with_signals_blocked};

use super::exceptions::call_catching;
use super::{DONE, FINALIZED, TOOLS, Tool, UNDER_WAY, rivals};
use crate::sync::Frozen;
use crate::tracing::{buffer, context};
use crate::{gpu, log, thread};

const FINALIZER_LIMIT: Duration = Duration::from_secs(30);

/// Set once plugins have a later turn than the exit handler of the other tools.
static PLUGINS_END_LATER: AtomicBool = AtomicBool::new(false);

/// Registers an exit handler, which runs before those registered so far.
pub(super) fn finalize_at_exit() {
    extern "C" fn at_exit() {
        MallocWithReserve::spare_malloc();
        let is_staying = |tool: &&Tool| tool.is_plugin && tool.is_live();
        let plugins_stay =
            PLUGINS_END_LATER.load(Acquire) && TOOLS.with(|tools| tools.iter().any(is_staying));
        thread::as_tool(if plugins_stay { finalize_all_but_plugins } else { finalize_all });
    }
    register(at_exit);
}

/// glibc holds a lock meanwhile, for which `exit` in a signal handler would wait for ever.
fn register(handler: extern "C" fn()) {
    // SAFETY: the function is in a library that is never unloaded.
    with_signals_blocked(|| unsafe { libc::atexit(handler) });
}

/// The preload's destructor gives plugins their turn. The handler is for when there is none.
pub(super) fn finalize_plugins_later() {
    if !PLUGINS_END_LATER.swap(true, AcqRel) {
        register(finish_process);
    }
}

/// Finalizes every tool that is left. `exit` may have been called by a signal handler.
pub extern "C" fn finish_process() {
    MallocWithReserve::spare_malloc();
    thread::as_tool(finalize_all);
}

fn finalize_all_but_plugins() {
    let tools = live_tools(|tool| !tool.is_plugin);
    while_finalizing(|| {
        if !tools.is_empty() {
            gpu::settle();
            gpu::withdraw_code_objects(|tool| !tool.is_plugin);
            tools.into_iter().for_each(finalize_for_exit);
        }
    });
}

fn finalize_all() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    if HAS_RUN.swap(true, AcqRel) {
        return;
    }
    while_finalizing(|| {
        gpu::shut_down();
        live_tools(|_| true).into_iter().for_each(finalize_for_exit);
    });
    rivals::check_use();
}

fn live_tools(is_chosen: impl Fn(&Tool) -> bool) -> Vec<&'static Tool> {
    TOOLS.with(|tools| {
        tools.iter().copied().filter(|tool| tool.is_live() && is_chosen(tool)).collect()
    })
}

fn while_finalizing(body: impl FnOnce()) {
    FINALIZED.store(UNDER_WAY, Release);
    body();
    // The process must not end in the middle of a finalizer on another thread.
    let (process, me) = (process::id(), thread_id());
    for tool in TOOLS.with(|tools| tools.clone()) {
        let is_elsewhere = tool.finalizer.get().is_some_and(|by| by.0 == process && by.1 != me);
        if is_elsewhere && !wait_until(FINALIZER_LIMIT, || tool.is_gone()) {
            say!("gave up after {} s on the finalizer of {tool}", FINALIZER_LIMIT.as_secs());
        }
    }
    FINALIZED.store(DONE, Release);
}

/// A tool may end the process while it or another is starting, with nothing set up to finalize.
fn finalize_for_exit(tool: &Tool) {
    end(tool, tool.is_running());
}

/// The function that a tool is given to finalize itself with.
pub(super) unsafe extern "C" fn finalize_client(id: rocprofiler_client_id_t) {
    thread::as_tool(|| {
        if let Some(tool) = live_tools(|tool| tool.handle == id.handle).pop() {
            gpu::settle();
            finalize(tool);
        }
    });
}

pub(super) fn finalize(tool: &Tool) {
    end(tool, true);
}

pub(super) fn end(tool: &Tool, runs_finalizer: bool) {
    if tool.finalizer.set((process::id(), thread_id())).is_err() {
        return;
    }
    context::close_all_of(tool);
    if let Some(Frozen(result)) = tool.result.get().filter(|_| runs_finalizer) {
        if let Some(thread) = thread::quiesce() {
            say!("{tool} is finalized while thread {thread} is still in a tool's callback");
        }
        buffer::flush_all_of(tool);
        if let Some(finalize) = result.finalize {
            // SAFETY: the tool supplied the function together with this data.
            if unsafe { call_catching(finalize as usize, [result.tool_data as usize]) }.is_none() {
                say!("{tool} threw an exception from its finalizer, and may have lost data");
            }
        }
        log!("finalized {tool}");
    }
    tool.is_gone.store(true, Release);
}
