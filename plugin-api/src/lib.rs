#![doc = include_str!("../README.md")]
//!
//! Start reading at [`Plugin`].

mod event;
mod layout;
mod memory;
mod plugin;
mod region;
mod runtime;
mod setting;
mod setup;

pub mod abi;
pub mod args;
pub mod calls;
pub mod dependencies;
pub mod mpi;
pub mod operations;
pub mod program;
pub mod testing;

pub use event::{Call, Direction, Kernel, MemoryCopy, now_ns};
pub use memory::{Address, Plain, Ptr, Text};
pub use plugin::{Error, Plugin, Result};
pub use region::Region;
pub use setting::{Setting, Size};
pub use setup::Setup;

/// What the macros expand to. This may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::runtime::entry::{c_name, configure};
    pub use crate::runtime::output::say;
}
