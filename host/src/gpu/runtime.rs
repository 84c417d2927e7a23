//! Follows the HSA runtime from its start to its end, and waits for its work before it is let go.

use std::ffi::CStr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicIsize};
use std::time::Duration;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::index;
use roctap_support::{link_map, wait_until};

use super::hsa::{self, SUCCESS, Status, divert};
use super::{
    allocations, code_objects, completion, copies, driver, enable, later_slots, overdue, progress,
    queues, relay, scratch, times,
};
use crate::tracing::kind::Kind;
use crate::{dependencies, intercept, settings, thread};

/// How long finalization waits for the GPU.
const SETTLE_LIMIT: Duration = Duration::from_secs(5);

/// Mirrors the runtime's count of `hsa_init` calls, to tell which `hsa_shut_down` is the last.
static RUNTIME_USERS: AtomicIsize = AtomicIsize::new(0);

/// Whether a real runtime has started in this process, and has not shut down.
pub static IS_RUNTIME_UP: AtomicBool = AtomicBool::new(false);

/// Counts its users from now on.
pub fn follow() {
    divert! { hsa_init => init, hsa_shut_down => shut_down_runtime }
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
pub fn is_runtimes_own(index: usize, name: &CStr) -> bool {
    link_map::in_object_at(intercept::runtime_function(index), |object| object.symbol(name))
        .is_some()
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
