//! Reaches the host, which may be AMD's if the program brings its own.

use std::ffi::{CStr, c_void};
use std::mem::transmute;

use roctap_plugin_api::abi::functions::rocprofiler_set_api_table;
use roctap_support::link_map;

/// One of the host's own functions that take no argument.
pub fn extension(name: &CStr) -> Option<extern "C" fn()> {
    // SAFETY: callers name only functions of this type.
    link_map::find(name).map(|address| unsafe { transmute::<usize, extern "C" fn()>(address) })
}

/// # Safety
/// `tables` are the tables that the ABI gives for `name`, and are never freed.
pub unsafe fn register(name: &CStr, tables: &mut [*mut c_void]) {
    if let Some(address) = link_map::find(c"rocprofiler_set_api_table") {
        // SAFETY: the ABI gives the symbol this type, and the caller vouches for the tables.
        unsafe {
            let set_api_table = transmute::<usize, rocprofiler_set_api_table>(address);
            set_api_table(name.as_ptr(), 0, 0, tables.as_mut_ptr(), tables.len() as u64);
        }
    }
}
