//! `libroctap_regions.so`, which a program links for `roctap/regions.h` and `roctap/timemory.h`.
//!
//! The preload is built from the same `api`, and under roctap its definitions come first. So this
//! copy runs only where the preload is absent, and has nobody to tell.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod api;
mod unheard;

/// What `api` needs of the library that it is part of.
mod listeners {
    use std::sync::atomic::AtomicUsize;

    use roctap_plugin_api::program::roctap_program_event_t;

    pub use crate::unheard::explain_once as start;

    pub const MAY_EXIST: bool = false;

    pub fn timemorys_own(_: &std::ffi::CStr, _: &AtomicUsize) -> Option<usize> {
        None
    }

    pub fn tell(_: impl FnOnce() -> Option<roctap_program_event_t>) -> std::ffi::c_int {
        0
    }
}
