//! Listening to the program. `roctap/program.h` and `roctap/dependencies.h` declare the public
//! functions.

use roctap_plugin_api::abi::rocprofiler_status_t;
use roctap_plugin_api::dependencies::roctap_dependency_listener_t;
use roctap_plugin_api::program::{self as abi, roctap_program_listener_t};

use super::{INVALID_ARGUMENT, status_of};
use crate::{Result, dependencies, program};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctap_listen_to_program(
    listener: *const roctap_program_listener_t,
) -> rocprofiler_status_t {
    const _: abi::roctap_listen_to_program = roctap_listen_to_program;
    // SAFETY: the caller passes null or a listener.
    status_of(|| program::listen(unsafe { whole(listener) }?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctap_listen_to_dependencies(
    listener: *const roctap_dependency_listener_t,
) -> rocprofiler_status_t {
    const _: roctap_plugin_api::dependencies::roctap_listen_to_dependencies =
        roctap_listen_to_dependencies;
    // SAFETY: the caller passes null or a listener.
    status_of(|| dependencies::listen(unsafe { whole(listener) }?))
}

/// # Safety
/// `sized` is null, or a struct that starts with its size.
unsafe fn whole<T: Copy>(sized: *const T) -> Result<T> {
    // SAFETY: the rest is read only if it is there.
    unsafe {
        let size = *sized.cast::<usize>().as_ref().ok_or(INVALID_ARGUMENT)?;
        (size >= size_of::<T>()).then(|| *sized).ok_or(INVALID_ARGUMENT)
    }
}

/// Only the preload calls this, as it starts.
#[unsafe(no_mangle)]
pub extern "C" fn roctap_private_watch_listeners(watcher: program::Watcher) {
    roctap_support::guard(|| program::watch(watcher));
}

/// As above.
#[unsafe(no_mangle)]
pub extern "C" fn roctap_private_watch_waits(watcher: dependencies::Watcher) {
    roctap_support::guard(|| dependencies::watch(watcher));
}
