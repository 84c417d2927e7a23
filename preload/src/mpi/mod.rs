//! Follows MPI's point-to-point calls and collectives, with no MPI linked in and none of its headers.
//!
//! `exports` defines each function under its `MPI_` and its `PMPI_` name. The second is what
//! Fortran's bindings and other profilers call, so those need nothing of their own. `binding` leads
//! an export to the next definition, and through `call` if `library` knows the ABI. `role` says what
//! the arguments mean, and `messages`, `requests`, `collectives` and `communicators` turn them into
//! events. `lookups` and `weak` keep a program that has no MPI from finding one in us.
//!
//! Nothing is ever sent for roctap's sake. MPI is asked only local questions, after a call has
//! succeeded, and about handles which that call has used.

mod binding;
mod call;
mod collectives;
mod communicators;
mod exports;
mod keys;
mod library;
pub mod lookups;
mod messages;
mod requests;
mod role;
mod table;
pub mod weak;

use std::ffi::c_char;

pub use binding::pin;

/// Whether a symbol's name is of the form of those in `exports`. This calls nothing, since a
/// sanitizer looks `strlen` up before its own works.
///
/// # Safety
/// `name` is null or a string.
pub unsafe fn may_be_named(name: *const c_char) -> bool {
    // SAFETY: no byte is read past the first that differs, which a NUL does.
    let has = |(at, byte): (usize, u8)| unsafe { name.add(at).read_volatile() } as u8 == byte;
    !name.is_null() && ["MPI_", "PMPI_"].iter().any(|prefix| prefix.bytes().enumerate().all(has))
}
