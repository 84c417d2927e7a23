//! The C functions. Each checks and converts its arguments, and calls safe code under a guard.
//!
//! Pointers are as the ABI describes them, and null where one is required gives
//! `INVALID_ARGUMENT`. That is the whole safety contract of every function here.

#![allow(clippy::missing_safety_doc)]

mod arguments;
mod contexts;
mod hardware;
mod lifecycle;
mod queries;
mod settings;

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

    fn set(self, value: T) -> Result {
        // SAFETY: checked and vouched for when this was made.
        unsafe { self.0.write(value) };
        Ok(())
    }
}
