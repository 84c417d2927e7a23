//! The types of `roctap/program.h`, through which a plugin hears the program's functions, regions
//! and threads.
//!
//! A listener is called directly on the program's thread, perhaps in a signal handler, and also
//! after its plugin was finalized. It must keep `errno` and must not panic.

#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use crate::abi::rocprofiler_status_t;

/// The region `name` begins.
pub const ROCTAP_PROGRAM_PUSH: u32 = 1;
/// The latest push of `name` on this thread ends, if there is one.
pub const ROCTAP_PROGRAM_POP: u32 = 2;
/// The listener returns 1 if `name` is throttled on this thread.
pub const ROCTAP_PROGRAM_IS_THROTTLED: u32 = 3;
/// `name` is to be timed again on this thread.
pub const ROCTAP_PROGRAM_RESET_THROTTLE: u32 = 4;
/// An explicit init. `key` is its components and `value` its label. Either may be null.
pub const ROCTAP_PROGRAM_INIT: u32 = 5;
/// The count of inits has gone back to zero.
pub const ROCTAP_PROGRAM_FINALIZE: u32 = 6;
/// The program gives the setting `key` a `value`. The listener returns 1 if it takes it.
pub const ROCTAP_PROGRAM_SET: u32 = 7;
/// The program has set a variable through timemory's API.
pub const ROCTAP_PROGRAM_ENVIRONMENT: u32 = 8;
/// `longjmp` is about to go to the stack pointer `stack`.
pub const ROCTAP_PROGRAM_JUMP: u32 = 9;
/// `dlclose` has unloaded a library.
pub const ROCTAP_PROGRAM_UNLOAD: u32 = 10;
/// This thread is new, and is about to run `function`.
pub const ROCTAP_PROGRAM_THREAD: u32 = 11;
/// A call follows that other threads would upset: an `unshare` or `setns`, or one that sets the user
/// or groups. The listener ends its own, and waits until the kernel has let them go. Such calls may
/// overlap, and may come from a child of `vfork`, which must leave the threads alone.
pub const ROCTAP_PROGRAM_ALONE: u32 = 12;
/// That call has returned, so they may start again. It also comes by itself in a child, once `fork`
/// has returned there.
pub const ROCTAP_PROGRAM_ALONE_END: u32 = 13;
/// Asked as the listener is added, which returns 1 if it has no use for regions. While all say so,
/// a real timemory keeps its calls.
pub const ROCTAP_PROGRAM_IGNORES_REGIONS: u32 = 14;
/// This thread begins its part of the OpenMP parallel region whose code has the address `function`.
/// A pop of `name`, which all such regions share, ends it.
pub const ROCTAP_PROGRAM_PARALLEL: u32 = 15;

/// In the flags of a push or a pop: every call of this region is to be timed.
pub const ROCTAP_PROGRAM_UNTHROTTLED: u32 = 1;

/// A region's name. Each text has one, which is never freed, so its address identifies it.
#[repr(C)]
#[derive(Debug)]
pub struct roctap_name_t {
    /// A NUL follows it.
    pub text: *const c_char,
    /// In bytes, without the NUL.
    pub length: usize,
}

/// Something that the program did. A field that the kind does not name is null.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct roctap_program_event_t {
    /// That of this struct.
    pub size: usize,
    /// [`ROCTAP_PROGRAM_PUSH`] or one of the constants after it. More may come.
    pub kind: u32,
    /// [`ROCTAP_PROGRAM_UNTHROTTLED`], or zero.
    pub flags: u32,
    /// The region.
    pub name: *const roctap_name_t,
    /// Valid during the call.
    pub key: *const c_char,
    /// Valid during the call.
    pub value: *const c_char,
    /// Where a jump leads.
    pub stack: *const c_void,
    /// A new thread's start routine.
    pub function: *const c_void,
}

impl roctap_program_event_t {
    /// An event of that kind, with no other field set.
    pub const fn new(kind: u32) -> Self {
        let (name, key, value) = (ptr::null(), ptr::null(), ptr::null());
        let (stack, function) = (ptr::null(), ptr::null());
        Self { size: size_of::<Self>(), kind, flags: 0, name, key, value, stack, function }
    }
}

/// Hears that an instrumented function begins or ends. `stack` points at the hook's return address.
/// `thread_data` is a word for this listener and this thread, which is null at first.
pub type roctap_function_hook_t = unsafe extern "C-unwind" fn(
    function: *mut c_void,
    call_site: *mut c_void,
    stack: *const *mut c_void,
    thread_data: *mut *mut c_void,
);

/// Hears everything else. It returns 0 unless the kind asks a question.
pub type roctap_program_event_hook_t =
    unsafe extern "C-unwind" fn(event: *const roctap_program_event_t) -> c_int;

/// What a plugin wants to hear.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct roctap_program_listener_t {
    /// That of this struct.
    pub size: usize,
    /// Called by `__cyg_profile_func_enter`.
    pub enter: Option<roctap_function_hook_t>,
    /// Called by `__cyg_profile_func_exit`.
    pub exit: Option<roctap_function_hook_t>,
    /// Called for each [`roctap_program_event_t`].
    pub event: Option<roctap_program_event_hook_t>,
}

/// The host's function of this name. It copies the listener, and takes up to eight.
pub type roctap_listen_to_program =
    unsafe extern "C" fn(listener: *const roctap_program_listener_t) -> rocprofiler_status_t;
