//! The rocprofiler-sdk 1.0 tool ABI as Rust types, for x86-64 Linux.
//!
//! - [`abi`] has the C types, constants and function signatures.
//! - [`operations`] lists the runtimes' dispatch tables and every function in them.
//! - [`args`] has each function's arguments, as a callback's payload holds them.
//!
//! All three are generated from the data in `abi/`, as are the C headers in `include/`. Layouts are
//! asserted at compile time. The crate links nothing.

mod layout;

pub mod abi;
pub mod args;
pub mod operations;
