//! A drop-in `librocprofiler-sdk.so.1`.
//!
//! `exports` is the C surface. `tools` finds tools and runs their lifecycle, `tracing` holds what
//! they subscribed to, `intercept` wraps the runtimes' tables and reports calls, and `gpu` reports
//! code objects, kernels and copies. `program` holds those who listen to functions and regions.
//!
//! Two rules hold throughout. Tool and runtime code never runs under the lock of
//! [`sync::Shared`], and a wait for another thread always has a limit.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod arguments;
mod dependencies;
mod exports;
mod gpu;
mod intercept;
mod program;
mod settings;
mod sync;
mod thread;
mod tools;
mod tracing;

use roctap_plugin_api::abi::rocprofiler_status_t;

use settings::settings;

#[global_allocator]
static ALLOCATOR: roctap_support::MallocWithReserve = roctap_support::MallocWithReserve;

/// What a request came to: its value, or the status that the tool is given.
type Result<T = ()> = std::result::Result<T, rocprofiler_status_t>;

/// Explains a step on stderr if `ROCTAP_LOG` is set.
macro_rules! log {
    ($($argument:tt)*) => {
        if $crate::settings().log {
            roctap_support::say!($($argument)*);
        }
    };
}
use log;

/// Run by the loader, so that it precedes the fork handlers of any tool.
#[used]
#[unsafe(link_section = ".init_array")]
static REGISTER_FORK_HANDLERS: extern "C" fn() = {
    extern "C" fn before() {
        sync::lock();
    }
    extern "C" fn in_parent() {
        sync::unlock();
    }
    extern "C" fn in_child() {
        sync::reset_lock();
        roctap_support::guard(|| {
            thread::after_fork();
            tracing::buffer::after_fork();
            gpu::after_fork();
        });
    }
    extern "C" fn register() {
        // SAFETY: the handlers are plain functions in a library that is never unloaded.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
    register
};
