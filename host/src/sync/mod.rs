//! The containers that the host's threads share.

mod address_map;
pub mod atomics;
mod pool;
mod publication;
mod shared;
mod stack;
#[cfg(test)]
mod tests;

pub use address_map::AddressMap;
pub use atomics::prepare_fences;
pub use pool::{Pool, Pooled};
pub use publication::{Gate, Presence, Published, wait_for_all};
pub use shared::{Shared, lock, reset_lock, unlock};
pub use stack::{Node, Stack};

/// An address that the host only passes back to the tool or runtime that it came from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Opaque(pub *mut std::ffi::c_void);

// SAFETY: the host never reads or writes through it.
unsafe impl Send for Opaque {}
// SAFETY: as above.
unsafe impl Sync for Opaque {}

/// A C struct whose pointers the host never follows, and which it does not change once shared.
pub struct Frozen<T>(pub T);

// SAFETY: it is only copied or handed to tools.
unsafe impl<T: Copy> Send for Frozen<T> {}
// SAFETY: as above.
unsafe impl<T: Copy> Sync for Frozen<T> {}
