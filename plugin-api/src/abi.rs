//! The tool ABI's types and constants, under their C names.
//!
//! An enum is an integer type and constants, since C may pass any value. Every struct's default is
//! all zero. The structs differ from the C headers' in spelling only:
//!
//! - Where members overlap, the first of the widest stands for them all: `value` in
//!   [`rocprofiler_user_data_t`], or `category` and `kind` in [`rocprofiler_record_header_t`].
//! - A run of bit fields is one integer, `bits`, with the first in its lowest bit.
//! - Argument and result unions are opaque `words`. Read arguments through [`crate::args`].
//! - The runtimes' enums and flag words are plain integers.

#![allow(missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals)]

use crate::layout::structure;
use core::ffi::{CStr, c_char, c_void};

macro_rules! enumeration {
    ($name:ident: $integer:ty; $($constant:ident = $value:literal;)*) => {
        pub type $name = $integer;
        $(pub const $constant: $name = $value;)*
    };
}

include!("generated/abi.rs");

/// The type of each function, under the function's name, for use with `dlsym`.
///
/// A tool defines `rocprofiler_configure`, and the host defines the others.
pub mod functions {
    use super::*;

    include!("generated/functions.rs");
}
