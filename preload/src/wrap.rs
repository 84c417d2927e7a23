//! Defines functions of the C library that do something around the next definition.

use std::ffi::c_int;

/// Each `$around` is given the call of the next definition. It also defines `prepare`.
macro_rules! wrap {
    ($($name:ident($($argument:ident: $type:ty),*) => $around:expr;)*) => {
        mod next {
            $(pub mod $name {
                use super::super::*;

                pub static NEXT: $crate::originals::Next =
                    $crate::originals::Next::new(::roctap_support::c_name!($name));

                pub unsafe fn call($($argument: $type),*) -> c_int {
                    type Function = unsafe extern "C-unwind" fn($($type),*) -> c_int;
                    // SAFETY: the next definition has this type, and the caller vouches for the rest.
                    unsafe {
                        let next = std::mem::transmute::<usize, Option<Function>>(NEXT.address());
                        next.map_or_else($crate::wrap::missing, |next| next($($argument),*))
                    }
                }
            })*
        }

        $(#[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) -> c_int {
            // SAFETY: the arguments are the program's own.
            unsafe { $around(|| next::$name::call($($argument),*)) }
        })*

        /// Finds the next definitions, which takes a lock.
        pub fn prepare() {
            $(next::$name::NEXT.address();)*
        }
    };
}
pub(crate) use wrap;

/// Before glibc 2.34, `forkpty` is in a library that may not be loaded, and there is no `execveat`.
pub fn missing() -> c_int {
    // SAFETY: the address is the calling thread's `errno`.
    unsafe { *libc::__errno_location() = libc::ENOSYS };
    -1
}
