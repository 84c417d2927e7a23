//! Finalizes tools, once each: when they ask, or at exit in priority order.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release, SeqCst};

use roctap_plugin_api::abi::*;
use roctap_support::say;

use super::{DONE, FINALIZED, NOT_YET, TOOLS, Tool, UNDER_WAY};
use crate::sync::Frozen;
use crate::tracing::{buffer, context};
use crate::{Result, gpu, log, thread};

pub(super) fn finalize_at_exit() {
    extern "C" fn at_exit() {
        thread::as_tool(finalize_all);
    }
    // SAFETY: the function is in a library that is never unloaded.
    unsafe { libc::atexit(at_exit) };
}

fn finalize_all() {
    if FINALIZED.compare_exchange(NOT_YET, UNDER_WAY, AcqRel, Acquire).is_ok() {
        gpu::shut_down();
        TOOLS.with(|tools| tools.clone()).into_iter().for_each(finalize);
        FINALIZED.store(DONE, Release);
    }
}

/// The function that a tool is given to finalize itself with.
pub(super) unsafe extern "C" fn finalize_client(id: rocprofiler_client_id_t) {
    thread::as_tool(|| {
        let tool = TOOLS.with(|tools| tools.iter().copied().find(|tool| tool.handle == id.handle));
        if let Some(tool) = tool.filter(|tool| !tool.is_finalizing.load(Acquire)) {
            gpu::settle();
            finalize(tool);
        }
    });
}

pub(super) fn finalize(tool: &Tool) {
    if tool.is_finalizing.swap(true, AcqRel) {
        return;
    }
    tool.is_live.store(false, SeqCst);
    context::stop_all_of(tool);
    if let Some(Frozen(result)) = tool.result.get() {
        if !thread::quiesce() {
            say!("{tool} is finalized while another thread is still in a tool's callback");
        }
        buffer::flush_all_of(tool);
        if let Some(finalize) = result.finalize {
            // SAFETY: the tool supplied the function together with this data.
            unsafe { finalize(result.tool_data) };
        }
        log!("finalized {tool}");
    }
    tool.is_gone.store(true, Release);
}

/// Addresses of functions, in atomics because `_exit` may be called from a signal handler.
static AT_IMMEDIATE_EXIT: [AtomicUsize; 32] = [const { AtomicUsize::new(0) }; 32];

pub fn at_immediate_exit(callback: unsafe extern "C" fn()) -> Result {
    let claim =
        |slot: &AtomicUsize| slot.compare_exchange(0, callback as usize, AcqRel, Acquire).is_ok();
    AT_IMMEDIATE_EXIT
        .iter()
        .any(claim)
        .then_some(())
        .ok_or(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES)
}

/// The process is about to end through `_exit`, where no finalizer can safely run.
pub fn notify_immediate_exit() {
    for address in AT_IMMEDIATE_EXIT.iter().map(|slot| slot.load(Acquire)).take_while(|&at| at != 0)
    {
        // SAFETY: only such functions are stored, and they promise to be async-signal-safe.
        unsafe { std::mem::transmute::<usize, unsafe extern "C" fn()>(address)() };
    }
}
