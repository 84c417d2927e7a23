//! Wraps the runtimes' dispatch tables, and reports the calls that come through them.

mod call;
mod elaborate;
pub mod hooks;
mod mpi;
mod operation;
mod ranges;
mod registration;
mod streams;
mod tables;
mod wrappers;

pub use elaborate::sources_of;
pub use operation::Route;
pub use ranges::{OPENING_CALLS as RANGE_CALLS, Pushed as PushedRanges};
pub use registration::{Library, fetch_withheld, register};
pub use tables::{divert, runtime_function, wrap};
