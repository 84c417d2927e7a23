//! Runs a [`Plugin`](crate::Plugin) as a tool of the C ABI.
//!
//! A library holds one plugin, so the state here is static. On the way from the host to a hook
//! there is no lock, no allocation and no thread-local, which could allocate on first use.

mod apart;
pub mod entry;
pub mod events;
mod host;
mod instance;
mod kernel_names;
pub mod output;
pub mod sys;
