//! Reports what concerns the device: agents, code objects, kernels, copies, memory, and the kernel
//! driver's events. Most come of diverting a few of the runtimes' functions.
//!
//! A function is diverted once a tool needs it, or might need it later. Only the first HSA runtime
//! in the process is followed. Its functions are called through their original pointers, so the
//! host's own calls are never traced.

pub mod agents;
mod allocations;
mod code_objects;
mod completion;
mod copies;
mod driver;
mod executable;
mod handlers;
mod host_symbols;
mod hsa;
mod kernel;
mod kernel_descriptor;
mod later_slots;
mod origin;
mod overdue;
mod packets;
mod progress;
mod queues;
mod relay;
mod scratch;
mod signal_times;
mod times;
mod topology;

use std::ffi::CStr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicIsize};
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::index;
use roctap_support::{Job, link_map, wait_until};

pub use code_objects::{announce as announce_code_objects, withdraw as withdraw_code_objects};
pub use completion::{hand_over as hand_over_kernels, note_wait_for_room};
pub use handlers::enable as follow_handlers;

use crate::tracing::context;
use crate::tracing::kind::Kind;
use crate::{dependencies, intercept, settings, thread};
use hsa::{SUCCESS, Status, divert};

/// How long finalization waits for the GPU.
const SETTLE_LIMIT: Duration = Duration::from_secs(5);

/// Mirrors the runtime's count of `hsa_init` calls, to tell which `hsa_shut_down` is the last.
static RUNTIME_USERS: AtomicIsize = AtomicIsize::new(0);

/// Whether a real runtime has started in this process, and has not shut down.
static IS_RUNTIME_UP: AtomicBool = AtomicBool::new(false);

/// Prepares for a kind of event that a tool has subscribed to. The runtime may not be there yet.
///
/// `operations` has a bit for each that it wants.
pub fn enable(kind: Kind, operations: u32) {
    match kind {
        Kind::CodeObjects => {
            code_objects::enable();
            // These cost time and memory for each of a program's kernels, whether it runs or not.
            if operations & 1 << ROCPROFILER_CODE_OBJECT_HOST_KERNEL_SYMBOL_REGISTER != 0 {
                host_symbols::enable();
            }
        }
        Kind::Copies => copies::enable(),
        Kind::Kernels => {
            code_objects::enable();
            queues::enable();
        }
        Kind::Allocations => allocations::enable(),
        Kind::Scratch => {
            // An event names its queue, whose agent and id are noted when it is made.
            queues::enable();
            scratch::enable();
        }
        Kind::MigrationEvents
        | Kind::FaultEvents
        | Kind::QueueEvents
        | Kind::UnmapEvents
        | Kind::DroppedEvents
        | Kind::Migrations
        | Kind::Faults
        | Kind::Evictions => driver::enable(),
        _ => return,
    }
    divert! { hsa_init => init, hsa_shut_down => shut_down_runtime }
}

/// Starts the threads that the subscribed kinds need, ahead of their first event.
pub fn start_threads() {
    if context::is_subscribed(Kind::Kernels) {
        completion::start_thread();
    }
    if context::is_subscribed(Kind::Copies) {
        relay::RELAY.wake();
    }
    driver::start_thread();
}

/// Reports what has happened but has not been noticed yet, ahead of a flush.
pub fn catch_up() {
    hand_over_kernels();
    scratch::catch_up();
    // Inside a tool, this may be the thread that has to make room for the driver's events.
    driver::catch_up(if thread::current().is_in_tool() { driver::BRIEF } else { driver::PATIENT });
}

/// Reads what the driver has queued, which a context that is about to stop still has a claim to.
pub fn before_stop() {
    driver::catch_up(driver::BRIEF);
}

/// The runtime registers its table inside its first `hsa_init`.
///
/// # Safety
/// `root` is the runtime's live table of tables, of a version that the host knows.
pub unsafe fn on_runtime_start(root: *mut HsaApiTable) {
    RUNTIME_USERS.store(1, Relaxed);
    let is_real = is_runtimes_own(index::hsa_queue_create, c"hsa_queue_create");
    IS_RUNTIME_UP.store(is_real, SeqCst);
    // A queue cannot be made interceptable later, nor a code object inspected.
    if settings().late_tools && is_real {
        enable(Kind::Kernels, u32::MAX);
    }
    if is_real {
        times::on_runtime_start();
        // SAFETY: the caller vouches for it.
        unsafe { later_slots::on_runtime_start(root) };
    }
    // SAFETY: the caller vouches for it.
    unsafe { scratch::on_runtime_start(root) };
    driver::resume();
}

/// Whether a slot is a runtime's, and not in a table that a program made up to exercise a tool.
fn is_runtimes_own(index: usize, name: &CStr) -> bool {
    link_map::in_object_at(intercept::runtime_function(index), |object| object.symbol(name))
        .is_some()
}

/// `None` while another thread has the turn.
fn try_turn<T>(turn: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match turn.try_lock() {
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        other => other.ok(),
    }
}

unsafe extern "C" fn init() -> Status {
    // SAFETY: takes no argument.
    let status = unsafe { hsa::hsa_init() };
    RUNTIME_USERS.fetch_add((status == SUCCESS).into(), AcqRel);
    status
}

unsafe extern "C" fn shut_down_runtime() -> Status {
    let let_go = || {
        let is_free = shut_down();
        if is_free {
            copies::forget_runtime();
            allocations::forget_runtime();
            scratch::forget_runtime();
            IS_RUNTIME_UP.store(false, SeqCst);
        }
        is_free
    };
    // A runtime that stays up harms nobody, but one that goes while it is in use would.
    if RUNTIME_USERS.fetch_sub(1, AcqRel) == 1 && thread::as_tool(let_go) == Some(false) {
        return SUCCESS;
    }
    // SAFETY: takes no argument.
    unsafe { hsa::hsa_shut_down() }
}

/// Waits for the kernels and copies now in flight, and reports them and what they led to.
pub fn settle() {
    let both = [&completion::PROGRESS, &copies::PROGRESS];
    both.iter().for_each(|progress| progress.mark());
    let left = || both.map(progress::Progress::left_before_mark);
    let is_settled = || {
        completion::hand_over();
        left() == [0, 0]
    };
    let wait = || dependencies::wait_for_gpu(|| wait_until(SETTLE_LIMIT, is_settled));
    // A tool that finalizes itself while it is told of GPU work would wait for itself.
    if !completion::is_reporting() && !is_settled() && !overdue::is_given_up() && !wait() {
        overdue::give_up(SETTLE_LIMIT, left());
    }
    scratch::catch_up();
    driver::catch_up(SETTLE_LIMIT);
}

/// Lets go of the runtime, because it or the process is about to end.
///
/// Gives `false` if a thread that a tool is holding up still uses it.
pub fn shut_down() -> bool {
    settle();
    queues::close_all();
    let is_free = completion::sweep();
    code_objects::unload_all();
    is_free
}

/// The GPU work in flight is the parent's.
pub fn after_fork() {
    completion::after_fork(queues::close_all());
    relay::RELAY.after_fork();
    copies::PROGRESS.abandon_all();
    scratch::PROGRESS.abandon_all();
    IS_RUNTIME_UP.store(false, SeqCst);
    driver::after_fork();
}
