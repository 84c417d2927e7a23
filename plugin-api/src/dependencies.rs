//! The types of `roctap/dependencies.h`, through which a plugin hears of threads that wait for one
//! another, and of the packets of the GPU's queues.
//!
//! A listener for waits is under the same rules as those of [`crate::program`].

#![allow(non_camel_case_types)]

use std::ffi::c_void;

use crate::abi::rocprofiler_status_t;

/// The thread is about to let a waiter go on.
pub const ROCTAP_WAIT_POST: u32 = 1;
/// It is about to block. No end follows if it fails or is cancelled.
pub const ROCTAP_WAIT_BEGIN: u32 = 2;
/// It has what it waited for.
pub const ROCTAP_WAIT_END: u32 = 3;
/// It has timed out, or a signal has interrupted it.
pub const ROCTAP_WAIT_GIVE_UP: u32 = 4;

/// A contended mutex or read-write lock.
pub const ROCTAP_ON_LOCK: u32 = 1;
/// A condition variable. A post wakes one waiter.
pub const ROCTAP_ON_CONDITION: u32 = 2;
/// Only posted. It wakes every waiter of that condition variable.
pub const ROCTAP_ON_BROADCAST: u32 = 3;
/// A semaphore that has nothing left.
pub const ROCTAP_ON_SEMAPHORE: u32 = 4;
/// Only waited for, by each thread that arrives.
pub const ROCTAP_ON_BARRIER: u32 = 5;
/// The creator posts a unique number, and the new thread waits for it.
pub const ROCTAP_ON_THREAD_START: u32 = 6;
/// Only waited for, by a join. The object is the `pthread_t`.
pub const ROCTAP_ON_THREAD_END: u32 = 7;
/// Only waited for, by the host: the work in flight before a tool ends.
pub const ROCTAP_ON_GPU: u32 = 8;
/// The object is an HSA signal. A post registers a handler for it. On the runtime's thread a wait
/// ends before the handler runs, and the next one begins after it. A listener's word lasts from the
/// post for as long as the handler.
pub const ROCTAP_ON_HANDLER: u32 = 9;

/// A step in one thread's waiting for another.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct roctap_wait_event_t {
    /// That of this struct.
    pub size: usize,
    /// [`ROCTAP_WAIT_POST`] or one of the constants after it. More may come.
    pub kind: u32,
    /// [`ROCTAP_ON_LOCK`] or one of the constants after it. More may come.
    pub on: u32,
    /// Its address, unless `on` says otherwise.
    pub object: u64,
    /// After a wait on a condition variable, the mutex that is held again. Otherwise zero.
    pub mutex: u64,
    /// The call's return address. For a thread's start, its routine. It may be null.
    pub code: *const c_void,
}

/// A packet on its way to the GPU.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct roctap_packet_event_t {
    /// That of this struct.
    pub size: usize,
    /// The 64 bytes of the AQL packet, as the program wrote them.
    pub packet: *const c_void,
    /// As in a kernel's record.
    pub queue_id: u64,
    /// That of the queue's latest kernel, which may be this packet, or zero.
    pub dispatch_id: u64,
    /// That of the call which reserved the packet's slot, or zero.
    pub correlation_id: u64,
}

/// `data` is a word for this listener, which is zero at first and lasts to the wait's end.
pub type roctap_wait_hook_t =
    unsafe extern "C-unwind" fn(event: *const roctap_wait_event_t, data: *mut u64);

/// What a plugin wants to hear.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct roctap_dependency_listener_t {
    /// That of this struct.
    pub size: usize,
    /// Called on the thread that posts or waits.
    pub wait: Option<roctap_wait_hook_t>,
    /// Called in the order of each queue, while some tool traces kernels.
    pub packet: Option<unsafe extern "C" fn(event: *const roctap_packet_event_t)>,
}

/// The host's function of this name. It copies the listener, and takes up to eight.
pub type roctap_listen_to_dependencies =
    unsafe extern "C" fn(listener: *const roctap_dependency_listener_t) -> rocprofiler_status_t;
