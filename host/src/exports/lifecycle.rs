//! How runtimes, the preload and tools start things off.

use std::ffi::{CStr, c_char, c_void};
use std::slice;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{self as tables, Table};

use super::{INVALID_ARGUMENT, Out, export, status_of};
use crate::{Result, gpu, intercept, log, tools};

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
    _version: u64,
    _instance: u64,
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
        let kinds: &[Table] = match name.to_bytes() {
            b"hip" => &[tables::HIP_RUNTIME],
            b"hip_compiler" => &[tables::HIP_COMPILER],
            b"roctx" => &[tables::MARKER_CORE, tables::MARKER_CONTROL, tables::MARKER_NAME],
            b"rccl" => &[tables::RCCL],
            b"hsa" => &[tables::HSA_CORE],
            _ => return Err(INVALID_ARGUMENT),
        };
        if addresses
            .iter()
            .take(kinds.len())
            .any(|address| address.is_null() || !address.cast::<u64>().is_aligned())
        {
            return Err(INVALID_ARGUMENT);
        }
        log!("received the {} table", name.to_string_lossy());
        tools::start_all();
        // SAFETY: the runtime passes its live tables, and each but HSA's starts with its size.
        unsafe {
            if kinds == [tables::HSA_CORE] {
                return register_hsa(addresses[0].cast());
            }
            let register = |(&kind, &address): (_, &*mut c_void)| {
                intercept::register(kind, address, *address.cast()).map(drop)
            };
            kinds.iter().zip(addresses).try_for_each(register)
        }
    }) as i32
}

/// # Safety
/// `root` is the runtime's live table of tables.
unsafe fn register_hsa(root: *const HsaApiTable) -> Result {
    // SAFETY: every version of the root has these four members.
    let parts = unsafe {
        [
            (tables::HSA_CORE, (*root).core_),
            (tables::HSA_AMD_EXT, (*root).amd_ext_),
            (tables::HSA_IMAGE_EXT, (*root).image_ext_),
            (tables::HSA_FINALIZE_EXT, (*root).finalizer_ext_),
        ]
    };
    for (kind, address) in parts.into_iter().filter(|(_, address)| !address.is_null()) {
        // SAFETY: an HSA table gives its size as its minor version.
        let instance =
            unsafe { intercept::register(kind, address.cast(), (*address).minor_id as usize) }?;
        if (kind, instance) == (tables::HSA_CORE, 0) {
            gpu::on_runtime_start();
        }
    }
    tools::on_hsa_table();
    Ok(())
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
    status_of(|| tools::at_immediate_exit(callback.ok_or(INVALID_ARGUMENT)?))
}

/// Only the preload calls this, from its destructor.
#[unsafe(no_mangle)]
pub extern "C" fn roctap_private_exit() {
    crate::thread::as_tool(tools::finalize_all);
}

/// Only the preload calls this, from `_exit`.
#[unsafe(no_mangle)]
pub extern "C" fn roctap_private_immediate_exit() {
    tools::notify_immediate_exit();
}
