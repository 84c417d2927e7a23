//! Wraps the runtimes' dispatch tables, and reports the calls that come through them.

mod call;
mod tables;
mod wrappers;

pub use call::Route;
pub use tables::{divert, register, runtime_function, wrap};
