//! Receives the HSA runtime's table, as a tool of the kind that ROCr itself loads.

use std::ffi::c_void;

use roctap_support::{guard, link_map};

use crate::host;

/// ROCr calls `OnLoad` in every loaded library that exports this, lowest value first.
#[unsafe(no_mangle)]
pub static HSA_AMD_TOOL_PRIORITY: u32 = 1000;

/// # Safety
/// `table` is the runtime's `HsaApiTable`. The other arguments, which are ignored, say which tools
/// failed to load.
#[unsafe(export_name = "OnLoad")]
pub unsafe extern "C" fn on_load(table: *mut c_void) -> bool {
    let register = || {
        let runtime = link_map::in_object_at(table as usize, |object| Some(object.path.to_owned()));
        let version = runtime.map_or(0, |path| host::version_of(&path));
        // SAFETY: the caller vouches for the table.
        unsafe { host::register(c"hsa", version, &mut [table]) }
    };
    guard(register).is_some()
}
