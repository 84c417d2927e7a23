//! Reports what concerns the device: agents, code objects, kernels, copies, memory, and the kernel
//! driver's events. Most come of diverting a few of the runtimes' functions.
//!
//! A function is diverted once a tool needs it, or might need it later. Only the first HSA runtime
//! in the process is followed. Its functions are called through their original pointers, so the
//! host's own calls are never traced.

pub mod agents;
mod allocations;
mod aql;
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
mod runtime;
mod scratch;
mod signal_times;
mod times;
mod topology;
mod visibility;

use std::sync::{Mutex, MutexGuard, TryLockError};

use roctap_plugin_api::abi::*;
use roctap_support::Job;

pub use code_objects::{announce as announce_code_objects, withdraw as withdraw_code_objects};
pub use completion::{hand_over as hand_over_kernels, note_wait_for_room};
pub use handlers::enable as follow_handlers;
pub use runtime::{after_fork, on_runtime_start, settle, shut_down};

use crate::thread;
use crate::tracing::context;
use crate::tracing::kind::Kind;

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
    runtime::follow();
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

/// `None` while another thread has the turn.
fn try_turn<T>(turn: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match turn.try_lock() {
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        other => other.ok(),
    }
}
