//! Reports agents, code objects, kernels and copies, by diverting a few HSA functions.
//!
//! Nothing is diverted until a tool subscribes to the domain that needs it, and only the first
//! HSA runtime in the process is followed. Its functions are called through their original
//! pointers, so the host's own calls are never traced.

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
mod signal_times;
mod topology;

use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::Duration;

use roctap_support::{say, wait_until};

pub use code_objects::announce as announce_code_objects;
pub use completion::hand_over as hand_over_kernels;

use crate::tracing::domain::{self, Domain};
use crate::{intercept, thread};
use hsa::{SUCCESS, Status, divert};

/// How long finalization waits for the GPU.
const SETTLE_LIMIT: Duration = Duration::from_secs(5);

/// Mirrors the runtime's count of `hsa_init` calls, to tell which `hsa_shut_down` is the last.
static RUNTIME_USERS: AtomicIsize = AtomicIsize::new(0);

pub fn enable(domain: Domain) {
    divert! { hsa_init => init, hsa_shut_down => shut_down_runtime }
    match domain {
        Domain::Api(_) => {}
        Domain::CodeObjects => code_objects::enable(),
        Domain::Copies => copies::enable(),
        Domain::Kernels => {
            code_objects::enable();
            queues::enable();
            intercept::wrap(domain::synchronizing_operations());
        }
    }
}

/// The runtime registers its table inside its first `hsa_init`.
pub fn on_runtime_start() {
    RUNTIME_USERS.store(1, Relaxed);
}

unsafe extern "C" fn init() -> Status {
    // SAFETY: takes no argument.
    let status = unsafe { hsa::hsa_init() };
    RUNTIME_USERS.fetch_add((status == SUCCESS).into(), AcqRel);
    status
}

unsafe extern "C" fn shut_down_runtime() -> Status {
    if RUNTIME_USERS.fetch_sub(1, AcqRel) == 1 {
        thread::as_tool(shut_down);
    }
    // SAFETY: takes no argument.
    unsafe { hsa::hsa_shut_down() }
}

/// Waits for the kernels and copies now in flight, and reports them.
pub fn settle() {
    let (kernels, copies) = (completion::PROGRESS.begun(), copies::PROGRESS.begun());
    let left = || (completion::PROGRESS.left_of(kernels), copies::PROGRESS.left_of(copies));
    let is_settled = || {
        completion::hand_over();
        left() == (0, 0)
    };
    // A tool that finalizes itself while it is told of a completion would wait for itself.
    if !completion::is_reporting() && !wait_until(SETTLE_LIMIT, is_settled) {
        let (kernels, copies) = left();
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
    copies::forget_runtime();
    code_objects::unload_all();
}

/// The GPU work in flight is the parent's.
pub fn after_fork() {
    completion::after_fork();
    queues::after_fork();
    copies::PROGRESS.abandon_all();
}
