//! Turns the names that a program gives Kokkos, and its OpenMP parallel regions, into regions.
//!
//! They do not count as uses of the region API, so its inits and finalizes do not concern them.

pub mod kokkos;
mod openmp;

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::program::roctap_program_event_t;
use roctap_support::link_map;
use roctap_support::names::Name;

use crate::listeners;

/// Reads a switch. AMD's host has no settings, and nothing is recorded for it.
fn is_on(key: &CStr) -> bool {
    const SWITCH: u32 = 1;
    type Get = unsafe extern "C" fn(*const c_char, u32, *mut u64) -> rocprofiler_status_t;
    listeners::start();
    let mut value = 0;
    // SAFETY: the host's function has this type, and the value is valid for writing.
    unsafe {
        link_map::function::<Get>(c"roctap_get_setting")
            .map(|get| get(key.as_ptr(), SWITCH, &mut value))
    };
    value == 1
}

/// Tells the listeners of the beginning or the end of a region.
fn tell(kind: u32, name: &'static Name, function: *const c_void) {
    let name = ptr::from_ref(name).cast();
    let event = roctap_program_event_t { name, function, ..roctap_program_event_t::new(kind) };
    listeners::tell(|| Some(event));
}
