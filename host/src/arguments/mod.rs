//! Describes the arguments of a call, and puts their values in words.
//!
//! The argument union must be readable. Nothing that it points to need be. A call whose arguments
//! are numbers, handles and untyped pointers costs no system call and no allocation.

mod memory;
mod tables;
mod text;
mod value;

use std::ffi::{c_char, c_void};
use std::slice;

pub use tables::Argument;
use text::Text;
pub use value::Reach;

/// One argument as a tool sees it. `text` is valid only during the visit.
pub struct Description {
    pub number: u32,
    pub address: *const c_void,
    pub indirection: i32,
    pub type_name: *const c_char,
    pub name: *const c_char,
    pub text: *const c_char,
    pub dereferences: i32,
}

/// Visits the arguments of the operation with this index in order, until `visit` gives non-zero.
///
/// # Safety
/// `union` points to that operation's arguments.
pub unsafe fn each(
    operation: usize,
    union: *const u8,
    reach: Reach,
    mut visit: impl FnMut(Description) -> i32,
) {
    let mut text = Text::new();
    for (number, argument) in (0..).zip(Argument::of(operation)) {
        let (ty, address) = (argument.ty(), union.wrapping_add(argument.offset()));
        // SAFETY: the caller vouches for the union, and the generator checked the size.
        let bytes = unsafe { slice::from_raw_parts(address, ty.size()) };
        let dereferences = value::describe(ty, bytes, reach, &mut text);
        let description = Description {
            number,
            address: address.cast(),
            indirection: ty.indirection(),
            type_name: argument.type_name().as_ptr(),
            name: argument.name().as_ptr(),
            text: text.finish(),
            dereferences,
        };
        if visit(description) != 0 {
            break;
        }
    }
}
