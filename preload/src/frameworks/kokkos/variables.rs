//! Keeps the two variables that name a Kokkos tool in a state that this process's Kokkos accepts.
//!
//! Before 3.7 it reads only the old one. Later releases warn of that one, and abort if the two differ.

use std::ffi::{CStr, c_char, c_int};
use std::fs;
use std::mem::transmute;

use roctap_support::link_map::{self, Object};

use crate::originals;

const NEW: &CStr = c"KOKKOS_TOOLS_LIBS";
const OLD: &CStr = c"KOKKOS_PROFILE_LIBRARY";
const OURS: &CStr = c"libroctap_preload.so";

/// To be called before the process has threads. The user's own values are never changed.
pub fn reconcile() {
    // SAFETY: the name is a string, and so is a result that is not null.
    let is_ours = |name: &CStr| unsafe {
        let value = libc::getenv(name.as_ptr());
        (!value.is_null()).then(|| CStr::from_ptr(value) == OURS)
    };
    match (is_ours(NEW), is_ours(OLD)) {
        (Some(true), Some(false)) => change(c"unsetenv", NEW),
        (Some(false), Some(true)) => change(c"unsetenv", OLD),
        (Some(true), None) if has_old_kokkos() && !has_tool_option() => change(c"setenv", OLD),
        _ => {}
    }
}

/// Through the C library itself, since a shell has such functions of its own that do not work yet.
fn change(function: &CStr, name: &CStr) {
    type Change = unsafe extern "C" fn(*const c_char, *const c_char, c_int) -> c_int;
    if let Some(address) = originals::address(function) {
        // SAFETY: this is the type of `setenv`, and `unsetenv` takes only its first argument.
        unsafe { transmute::<usize, Change>(address)(name.as_ptr(), OURS.as_ptr(), 1) };
    }
}

/// Only a shared library shows its symbols. `InitializationSettings` came with the new variable.
fn has_old_kokkos() -> bool {
    let is_old = |object: &Object| {
        object.symbol(c"_ZN6Kokkos10initializeERiPPc")?;
        let newer = object.symbol(c"_ZN6Kokkos10initializeERKNS_22InitializationSettingsE");
        newer.is_none().then_some(())
    };
    link_map::find_map(is_old).is_some()
}

/// An old Kokkos throws if this option and the variable differ.
fn has_tool_option() -> bool {
    let arguments = fs::read("/proc/self/cmdline").unwrap_or_default();
    arguments.split(|&byte| byte == 0).any(|it| it.starts_with(b"--kokkos-tools-library"))
}
