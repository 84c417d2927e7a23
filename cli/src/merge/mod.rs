//! Copies the process files of several recordings into one directory.
//!
//! A file is whole before it has its name, and its name follows from its header. So a merge can be
//! interrupted or repeated, and the nodes of a job can merge into one directory at once with no lock.

mod completeness;
mod destination;
mod sources;

pub use destination::{Destination, Outcome};
pub use sources::Sources;
