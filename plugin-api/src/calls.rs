//! Each operation's arguments, as a struct with the operation's name that is safe to read.
//!
//! | In C | Here |
//! | --- | --- |
//! | A number | A number of the same width. `size_t` is `u64` and `bool` is `u8` |
//! | An enum | `u32` |
//! | A string | [`Text`] |
//! | A pointer to one of these, as most out-parameters are | [`Ptr`] |
//! | A handle, a function, or any other pointer | [`Address`] |
//!
//! Get one from [`Call::args`](crate::Call::args), or make one for the
//! [harness](crate::testing::Harness). The default of each is all zero.

#![allow(missing_docs, non_camel_case_types, non_snake_case)]

use crate::memory::plain;
use crate::operations::{COUNT, index};
use crate::{Address, Plain, Ptr, Text};

/// One function of a runtime, as the struct of its arguments.
pub trait Operation: Plain {
    /// What it returns. A status is a `u32`, and zero for success.
    type Output: Plain;
    /// Its index in [`OPERATIONS`](crate::operations::OPERATIONS).
    const INDEX: usize;
}

/// Lists the runtimes' structs. They hold only numbers and raw pointers.
macro_rules! structs {
    ($($name:ident)*) => {
        pub use crate::args::{$($name),*};
        plain!($($name),*);
    };
}

/// Each line is an operation: each argument's offset, name and type, then the result's type and
/// whether that is a status.
macro_rules! calls {
    ($($name:ident($($offset:literal $field:ident: $ty:ty),*) -> $output:ty, $is_status:literal;)*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default)]
            pub struct $name {
                $(pub $field: $ty,)*
            }

            impl Operation for $name {
                type Output = $output;
                const INDEX: usize = index::$name;
            }

            const _: () = {
                assert!(size_of::<$name>() == size_of::<crate::args::$name>());
                $(assert!(core::mem::offset_of!($name, $field) == $offset);)*
            };
        )*

        plain!($($name),*);
        pub(crate) static NAMES: [&str; COUNT] = [$(stringify!($name)),*];
        pub(crate) static RETURNS_STATUS: [bool; COUNT] = [$($is_status),*];

        #[cfg(test)]
        pub(crate) fn visit_all(visitor: &mut impl crate::event::tests::Visitor) {
            $(visitor.visit::<$name>(stringify!($name));)*
        }
    };
}

include!("generated/calls.rs");
