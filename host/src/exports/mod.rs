//! The C functions. Each checks and converts its arguments, and calls safe code under a guard.
//!
//! Pointers are as the ABI describes them, and null where one is required gives
//! `INVALID_ARGUMENT`. That is the whole safety contract of every function here.

#![allow(clippy::missing_safety_doc)]

mod arguments;
mod contexts;
mod correlation;
mod hardware;
mod hooks;
mod lifecycle;
mod program;
mod queries;
mod settings;

use std::ffi::{CStr, c_char};

use roctap_plugin_api::abi::*;

use crate::Result;

const INVALID_ARGUMENT: rocprofiler_status_t = ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT;

/// Defines functions that return a status, and checks each against the ABI's signature.
macro_rules! export {
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> rocprofiler_status_t {
            const _: functions::$name = $name;
            super::status_of(|| $body)
        }
    )*};
}
use export;

fn status_of(body: impl FnOnce() -> Result) -> rocprofiler_status_t {
    let outcome = roctap_support::guard(body).unwrap_or(Err(ROCPROFILER_STATUS_ERROR));
    outcome.err().unwrap_or(ROCPROFILER_STATUS_SUCCESS)
}

/// Where a tool wants a result.
struct Out<T>(*mut T);

impl<T> Out<T> {
    /// # Safety
    /// `pointer` is null or valid for writing.
    unsafe fn required(pointer: *mut T) -> Result<Self> {
        if pointer.is_null() { Err(INVALID_ARGUMENT) } else { Ok(Self(pointer)) }
    }

    /// # Safety
    /// `pointer` is null or valid for writing.
    unsafe fn set_if_given(pointer: *mut T, value: T) {
        // SAFETY: the caller vouches for it.
        let _ = unsafe { Self::required(pointer) }.map(|out| out.set(value));
    }

    fn set(self, value: T) -> Result {
        // SAFETY: checked and vouched for when this was made.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

/// Fills whichever of the two pointers is not null, with a null name if none was found.
///
/// # Safety
/// Each is null or valid for writing.
unsafe fn give_name(
    found: Result<&'static CStr>,
    name: *mut *const c_char,
    length: *mut u64,
) -> Result {
    // SAFETY: the caller vouches for both.
    unsafe {
        Out::set_if_given(name, found.map_or(std::ptr::null(), CStr::as_ptr));
        Out::set_if_given(length, found.map_or(0, CStr::count_bytes) as u64);
    }
    found.map(drop)
}

/// # Safety
/// `items` is null or points to `count` of them.
unsafe fn list<'a, T>(items: *const T, count: usize) -> Result<&'a [T]> {
    match (items.is_null(), count) {
        (_, 0) => Ok(&[]),
        (true, _) => Err(INVALID_ARGUMENT),
        // SAFETY: the caller vouches for it.
        (false, _) => Ok(unsafe { std::slice::from_raw_parts(items, count) }),
    }
}
