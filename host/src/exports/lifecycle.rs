//! How runtimes, the preload and tools start things off.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::slice;

use roctap_plugin_api::abi::*;

use super::{INVALID_ARGUMENT, Out, export, status_of};
use crate::intercept::{self, Library};
use crate::tools::{self, farewells};

export! {
    fn rocprofiler_force_configure(configure: rocprofiler_configure_func_t) {
        tools::force(configure)
    }

    fn rocprofiler_is_initialized(status: *mut i32) {
        // SAFETY: the tool's pointer.
        unsafe { Out::required(status) }?.set(tools::initialization_status())
    }

    fn rocprofiler_is_finalized(status: *mut i32) {
        // SAFETY: the tool's pointer.
        unsafe { Out::required(status) }?.set(tools::finalization_status())
    }
}

/// Takes a runtime's tables, which must stay where they are for as long as tools can be added.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprofiler_set_api_table(
    name: *const c_char,
    version: u64,
    instance: u64,
    addresses: *mut *mut c_void,
    count: u64,
) -> i32 {
    const _: functions::rocprofiler_set_api_table = rocprofiler_set_api_table;
    status_of(|| {
        if name.is_null() || addresses.is_null() || count == 0 {
            return Err(INVALID_ARGUMENT);
        }
        // SAFETY: the runtime passes a string and `count` addresses, of which we know up to three.
        let (name, addresses) = unsafe {
            (CStr::from_ptr(name), slice::from_raw_parts(addresses, count.min(3) as usize))
        };
        // SAFETY: the runtime passes its live tables.
        unsafe { intercept::register(Library { name, version, instance }, addresses) }
    }) as i32
}

/// Starts the tools that export `roctap_plugin_info`, and no others.
#[unsafe(no_mangle)]
pub extern "C" fn roctap_start() {
    roctap_support::guard(tools::start_plugins);
}

/// Has `callback` run when the process ends through `_exit`. It must be async-signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn roctap_at_immediate_exit(
    callback: Option<unsafe extern "C" fn()>,
) -> rocprofiler_status_t {
    status_of(|| farewells::at_immediate_exit(callback.ok_or(INVALID_ARGUMENT)?))
}

/// Has `callback` run before each `exec`, and after one that fails. It must be async-signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn roctap_at_exec(
    callback: Option<unsafe extern "C" fn(c_int)>,
) -> rocprofiler_status_t {
    status_of(|| farewells::at_exec(callback.ok_or(INVALID_ARGUMENT)?))
}

/// Has `callback` told of each child that has ended, and of `_exit`. It must be async-signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn roctap_at_ending(
    callback: Option<unsafe extern "C" fn(c_int, c_int)>,
) -> rocprofiler_status_t {
    status_of(|| farewells::at_ending(callback.ok_or(INVALID_ARGUMENT)?))
}

/// Only the preload calls this, after a wait and from `_exit`.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn roctap_private_ending(pid: c_int, status: c_int) {
    roctap_support::guard(|| farewells::notify_ending(pid, status));
}

/// Only the preload calls this, around `exec`.
#[unsafe(no_mangle)]
pub extern "C" fn roctap_private_exec(has_failed: c_int) {
    roctap_support::guard(|| farewells::notify_exec(has_failed));
}

/// Only the preload calls this, from its destructor.
#[unsafe(no_mangle)]
pub extern "C" fn roctap_private_exit() {
    tools::finish_process();
}

/// Only the preload calls this, from `_exit`.
#[unsafe(no_mangle)]
pub extern "C" fn roctap_private_immediate_exit() {
    farewells::notify_immediate_exit();
}
