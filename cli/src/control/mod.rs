//! Steers a running job through its recording's directory. See `docs/reference/long-runs.md`.
//!
//! An order is the length of one file, which the processes look at. Each answers in its own file's header.

pub mod orders;
pub mod roll;
pub mod status;
