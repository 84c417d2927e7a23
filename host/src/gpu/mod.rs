//! Reports agents, code objects, kernels and copies, by diverting a few HSA functions.
//!
//! A function is diverted once a tool needs it, or might need it later. Only the first HSA runtime
//! in the process is followed. Its functions are called through their original pointers, so the
//! host's own calls are never traced.

pub mod agents;
mod code_objects;
mod completion;
mod copies;
mod executable;
mod hsa;
mod kernel;
mod kernel_descriptor;
mod origin;
mod progress;
mod queues;
mod relay;
mod signal_times;
mod topology;

use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::Duration;

use roctap_plugin_api::abi::HsaApiTable;
use roctap_plugin_api::operations::index;
use roctap_support::{Job, link_map, say, wait_until};

pub use code_objects::{announce as announce_code_objects, withdraw as withdraw_code_objects};
pub use completion::hand_over as hand_over_kernels;

use crate::tracing::context;
use crate::tracing::kind::Kind;
use crate::{intercept, settings, thread};
use hsa::{SUCCESS, Status, divert};

/// How long finalization waits for the GPU.
const SETTLE_LIMIT: Duration = Duration::from_secs(5);

/// Mirrors the runtime's count of `hsa_init` calls, to tell which `hsa_shut_down` is the last.
static RUNTIME_USERS: AtomicIsize = AtomicIsize::new(0);

/// Prepares for a kind of event that a tool has subscribed to. The runtime may not be there yet.
pub fn enable(kind: Kind) {
    match kind {
        Kind::CodeObjects => code_objects::enable(),
        Kind::Copies => copies::enable(),
        Kind::Kernels => {
            code_objects::enable();
            queues::enable();
        }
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
}

/// Reports what has happened but has not been noticed yet, ahead of a flush.
pub fn catch_up() {
    hand_over_kernels();
}

/// The runtime registers its table inside its first `hsa_init`.
///
/// # Safety
/// `root` is the runtime's live table of tables.
pub unsafe fn on_runtime_start(_root: *mut HsaApiTable) {
    RUNTIME_USERS.store(1, Relaxed);
    // A queue cannot be made interceptable later, nor a code object inspected.
    if settings().late_tools && is_whole_runtime() {
        enable(Kind::Kernels);
    }
}

/// Whether the table is a runtime's, and not one that a program made up to exercise a tool.
fn is_whole_runtime() -> bool {
    let function = intercept::runtime_function(index::hsa_queue_create);
    link_map::in_object_at(function, |object| object.symbol(c"hsa_queue_create")).is_some()
}

unsafe extern "C" fn init() -> Status {
    // SAFETY: takes no argument.
    let status = unsafe { hsa::hsa_init() };
    RUNTIME_USERS.fetch_add((status == SUCCESS).into(), AcqRel);
    status
}

unsafe extern "C" fn shut_down_runtime() -> Status {
    if RUNTIME_USERS.fetch_sub(1, AcqRel) == 1 {
        thread::as_tool(|| {
            shut_down();
            copies::forget_runtime();
        });
    }
    // SAFETY: takes no argument.
    unsafe { hsa::hsa_shut_down() }
}

/// Waits for the kernels and copies now in flight, and reports them.
pub fn settle() {
    let both = [&completion::PROGRESS, &copies::PROGRESS];
    both.iter().for_each(|progress| progress.mark());
    let left = || both.map(progress::Progress::left_before_mark);
    let is_settled = || {
        completion::hand_over();
        left() == [0, 0]
    };
    // A tool that finalizes itself while it is told of GPU work would wait for itself.
    if !completion::is_reporting() && !wait_until(SETTLE_LIMIT, is_settled) {
        let [kernels, copies] = left();
        let seconds = SETTLE_LIMIT.as_secs();
        say!(
            "gave up after {seconds} s on {kernels} kernels and {copies} copies that are still running"
        );
    }
}

/// Lets go of the runtime, because it or the process is about to end.
pub fn shut_down() {
    settle();
    queues::close_all();
    completion::sweep();
    code_objects::unload_all();
}

/// The GPU work in flight is the parent's.
pub fn after_fork() {
    completion::after_fork(queues::close_all());
    relay::RELAY.after_fork();
    copies::PROGRESS.abandon_all();
}
