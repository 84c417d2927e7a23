//! What a call comes to when no loaded library defines its function.
//!
//! A program reaches this through a weak reference, which our export makes non-null. It gets the
//! error that a runtime with no such function would give.

use std::ffi::{c_char, c_void};

use roctap_plugin_api::operations::{OPERATIONS, RCCL, index};
use roctap_support::say_once;

/// Says so once, and gives [`stand_in`].
pub fn report(operation: usize) -> usize {
    let name = OPERATIONS[operation].symbol.to_string_lossy();
    say_once!("the program called {name}, which no loaded library defines; the call fails");
    stand_in(operation)
}

/// A function that ignores its arguments and returns a failure of the operation's type.
pub fn stand_in(operation: usize) -> usize {
    extern "C" fn hip_not_supported() -> u32 {
        801
    }
    extern "C" fn nccl_system_error() -> u32 {
        2
    }
    extern "C" fn text() -> *const c_char {
        c"no runtime is loaded".as_ptr()
    }
    extern "C" fn null() -> *const c_void {
        std::ptr::null()
    }
    /// `hipChannelFormatDesc`, which is returned through memory.
    #[repr(C)]
    struct Format([i32; 5]);
    extern "C" fn no_format() -> Format {
        Format([0; 5])
    }
    let function = match operation {
        index::hipApiName
        | index::hipGetErrorName
        | index::hipGetErrorString
        | index::hipKernelNameRef
        | index::hipKernelNameRefByPtr
        | index::ncclGetErrorString
        | index::ncclGetLastError => text as *const (),
        index::__hipRegisterFatBinary => null as *const (),
        index::hipCreateChannelDesc => no_format as *const (),
        _ if operation >= RCCL.first => nccl_system_error as *const (),
        _ => hip_not_supported as *const (),
    };
    function as usize
}
