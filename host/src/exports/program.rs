//! Listening to the program. `roctap/program.h` declares the public function.

use roctap_plugin_api::abi::rocprofiler_status_t;
use roctap_plugin_api::program::{self as abi, roctap_program_listener_t};

use super::{INVALID_ARGUMENT, status_of};
use crate::program;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctap_listen_to_program(
    listener: *const roctap_program_listener_t,
) -> rocprofiler_status_t {
    const _: abi::roctap_listen_to_program = roctap_listen_to_program;
    status_of(|| {
        // SAFETY: the struct starts with its size, and the rest is read only if it is there.
        let listener = unsafe {
            let size = *listener.cast::<usize>().as_ref().ok_or(INVALID_ARGUMENT)?;
            (size >= size_of::<roctap_program_listener_t>()).then(|| *listener)
        };
        program::listen(listener.ok_or(INVALID_ARGUMENT)?)
    })
}

/// Only the preload calls this, as it starts.
#[unsafe(no_mangle)]
pub extern "C" fn roctap_private_watch_listeners(watcher: program::Watcher) {
    roctap_support::guard(|| program::watch(watcher));
}
