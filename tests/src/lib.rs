//! Helpers for the whole-program scenarios in `tests/`. They panic on failure, as a test would.
//!
//! Building programs, installing ROCm and querying Perfetto are in the [`xtask`] library.

pub mod child;
pub mod device_log;
mod mpi;
mod place;
pub mod rccl;
pub mod readers;
mod scenarios;
mod terminal;

pub use child::{Finished, Running, run, send, until};
pub use mpi::Mpi;
pub use place::{Place, Row, counts, csv_rows, list, program, release};
pub use scenarios::Scenarios;
pub use terminal::{Shown, start_on_terminal};
