//! The on-disk format of a recording: its writer and its reader.
//!
//! A recording is a directory with one file per process image. Each thread appends to chunks of
//! that file through a shared mapping and commits a record with its last store, so what was
//! written survives `SIGKILL` with no finalizer. `docs/reference/recording-format.md` gives the bytes.
//!
//! [`write`] runs inside the profiled process and [`read`] outside it. Neither knows what an
//! operation means: names travel in the file. Times are `CLOCK_BOOTTIME` nanoseconds.

#![deny(unsafe_code)]

pub mod ending;
mod format;
pub mod job;
pub mod launch_stacks;
pub mod links;
pub mod memory;
pub mod offline;
mod process;
pub mod read;
mod record;
mod refusal;
pub mod samples;
pub mod stated;
pub mod tree;
pub mod window;
#[allow(unsafe_code)]
pub mod write;

pub use format::{MAX_OPERATIONS, MAX_TEXT_BYTES, VERSION};
pub use process::Process;
pub use record::{Agent, Copy, CopyDirection, Dispatch, Kernel, Launch, Record};
pub use refusal::Refusal;

/// The extension of the file that holds one process image.
pub const FILE_EXTENSION: &str = "roctap";

/// That of a file whose header is being written. A kill may leave one behind.
pub const DRAFT_EXTENSION: &str = "roctap-draft";

/// Names the directory that plugins record into.
pub const OUTPUT_VARIABLE: &str = "ROCTAP_OUTPUT";

/// When set, plugins leave it to the launcher to say what was recorded.
pub const QUIET_VARIABLE: &str = "ROCTAP_QUIET";

/// Turns the virtual GPU on. A process that has it is recorded as simulated.
pub const VIRTUAL_GPU_VARIABLE: &str = "VKFD_ROOT";
