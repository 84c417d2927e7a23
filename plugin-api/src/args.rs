//! Each operation's arguments, as a struct with the operation's name, and the runtimes' structs
//! that are passed by value.
//!
//! A callback's payload holds the struct at the start of its `args` union, which is large enough
//! and aligned for it. A string is `*const c_char`, any other pointer is `*mut c_void`, an enum is
//! `u32` and a `bool` is `u8`.

#![allow(missing_docs, non_camel_case_types, non_snake_case)]

use crate::layout::structure;
use core::ffi::{c_char, c_void};

/// Each line is an operation, with each argument's offset, name and type.
macro_rules! arguments {
    ($union:ident; $($name:ident($($offset:literal $field:ident: $ty:ty),*);)*) => {$(
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name {
            $(pub $field: $ty,)*
        }

        const _: () = {
            assert!(size_of::<$name>() <= size_of::<crate::abi::$union>());
            assert!(align_of::<$name>() <= align_of::<crate::abi::$union>());
            $(assert!(core::mem::offset_of!($name, $field) == $offset);)*
        };
    )*};
}

include!("generated/args.rs");
