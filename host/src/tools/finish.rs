//! Finalizes tools, once each: when they ask, or at exit in priority order.
//!
//! Exit has two phases, as start-up has. Other tools end in an exit handler, before their own
//! static objects do. Plugins that started before `main` end after the program's handlers and
//! destructors, whose calls they record, and before those of any library.

use std::ffi::c_int;
use std::process;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use roctap_plugin_api::abi::*;
use roctap_support::{say, thread_id, wait_until};

use super::{DONE, FINALIZED, TOOLS, Tool, UNDER_WAY, rivals};
use crate::sync::Frozen;
use crate::tracing::{buffer, context};
use crate::{Result, gpu, log, thread};

const FINALIZER_LIMIT: Duration = Duration::from_secs(30);

/// Set once plugins have a later turn than the exit handler of the other tools.
static PLUGINS_END_LATER: AtomicBool = AtomicBool::new(false);

/// Registers an exit handler, which runs before those registered so far.
pub(super) fn finalize_at_exit() {
    extern "C" fn at_exit() {
        let is_staying = |tool: &&Tool| tool.is_plugin && tool.is_live();
        let plugins_stay =
            PLUGINS_END_LATER.load(Acquire) && TOOLS.with(|tools| tools.iter().any(is_staying));
        thread::as_tool(if plugins_stay { finalize_all_but_plugins } else { finalize_all });
    }
    // SAFETY: the function is in a library that is never unloaded.
    unsafe { libc::atexit(at_exit) };
}

/// The preload's destructor gives plugins their turn. The handler is for when there is none.
pub(super) fn finalize_plugins_later() {
    extern "C" fn at_exit() {
        thread::as_tool(finalize_all);
    }
    if !PLUGINS_END_LATER.swap(true, AcqRel) {
        // SAFETY: the function is in a library that is never unloaded.
        unsafe { libc::atexit(at_exit) };
    }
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

pub fn finalize_all() {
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

fn end(tool: &Tool, runs_finalizer: bool) {
    if tool.finalizer.set((process::id(), thread_id())).is_err() {
        return;
    }
    context::close_all_of(tool);
    if let Some(Frozen(result)) = tool.result.get().filter(|_| runs_finalizer) {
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

/// Addresses of functions, in atomics because `_exit` and `exec` may be called from a signal handler.
struct Callbacks([AtomicUsize; 32]);

static AT_IMMEDIATE_EXIT: Callbacks = Callbacks([const { AtomicUsize::new(0) }; _]);
static AT_EXEC: Callbacks = Callbacks([const { AtomicUsize::new(0) }; _]);

impl Callbacks {
    fn add(&self, address: usize) -> Result {
        let claim = |slot: &AtomicUsize| slot.compare_exchange(0, address, AcqRel, Acquire).is_ok();
        self.0.iter().any(claim).then_some(()).ok_or(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES)
    }

    fn addresses(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|slot| slot.load(Acquire)).take_while(|&address| address != 0)
    }
}

pub fn at_immediate_exit(callback: unsafe extern "C" fn()) -> Result {
    AT_IMMEDIATE_EXIT.add(callback as usize)
}

pub fn at_exec(callback: unsafe extern "C" fn(c_int)) -> Result {
    AT_EXEC.add(callback as usize)
}

/// The process is about to end through `_exit`, where no finalizer can safely run.
pub fn notify_immediate_exit() {
    for address in AT_IMMEDIATE_EXIT.addresses() {
        // SAFETY: only such functions are stored, and they promise to be async-signal-safe.
        unsafe { std::mem::transmute::<usize, unsafe extern "C" fn()>(address)() };
    }
}

/// The image is about to be replaced, or has failed to be.
pub fn notify_exec(has_failed: c_int) {
    for address in AT_EXEC.addresses() {
        // SAFETY: as above.
        unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(c_int)>(address)(has_failed) };
    }
}
