//! Receives the HSA runtime's table, as a tool of the kind that ROCr itself loads.

use std::ffi::c_void;

use crate::host;

/// ROCr calls `OnLoad` in every loaded library that exports this, lowest value first.
#[unsafe(no_mangle)]
pub static HSA_AMD_TOOL_PRIORITY: u32 = 1000;

/// # Safety
/// `table` is the runtime's `HsaApiTable`. The other arguments, which are ignored, say which tools
/// failed to load.
#[unsafe(export_name = "OnLoad")]
pub unsafe extern "C" fn on_load(table: *mut c_void) -> bool {
    // SAFETY: the caller vouches for the table.
    roctap_support::guard(|| unsafe { host::register(c"hsa", &mut [table]) }).is_some()
}
