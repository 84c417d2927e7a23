//! Reaches the host, which may be AMD's if the program brings its own.

use std::ffi::{CStr, OsStr, c_void};
use std::fs;
use std::os::unix::ffi::OsStrExt;

use roctap_plugin_api::abi::functions::rocprofiler_set_api_table;
use roctap_support::link_map;

/// The version in a library's real file name, as 10000 × major + 100 × minor. Zero if it has none.
pub fn version_of(library: &CStr) -> u64 {
    let parse = || {
        let path = fs::canonicalize(OsStr::from_bytes(library.to_bytes())).ok()?;
        let mut numbers = path.file_name()?.to_str()?.split_once(".so.")?.1.split('.');
        let mut next = || numbers.next()?.parse::<u16>().ok().map(u64::from);
        Some(next()? * 10_000 + next()? * 100)
    };
    parse().unwrap_or(0)
}

/// # Safety
/// `tables` are the tables that the ABI gives for `name`, and are never freed.
pub unsafe fn register(name: &CStr, version: u64, tables: &mut [*mut c_void]) {
    // SAFETY: the ABI gives the symbol this type, and the caller vouches for the tables.
    unsafe {
        let set = link_map::function::<rocprofiler_set_api_table>(c"rocprofiler_set_api_table");
        set.map(|set| set(name.as_ptr(), version, 0, tables.as_mut_ptr(), tables.len() as u64));
    }
}
