//! Set-up, code generation, checks and benchmarks.
//!
//! The `cargo xtask` command and the whole-program tests share this library. Whatever a function
//! needs from outside the repository is installed under `target/` on first use.

pub mod audit;
pub mod browser;
mod bundle;
pub mod compile;
pub mod demo;
pub mod dist;
pub mod firefox;
mod flow;
pub mod lint;
pub mod perfetto;
pub mod process;
pub mod prototype;
pub mod queries;
pub mod script;
pub mod setup;
pub mod workspace;

pub use compile::Build;
pub use setup::rocm_prefix;
pub use workspace::{release_dir, root};

/// What `roctap export` writes, less `stats`, which is a part of `csv`.
pub const EXPORT_FORMATS: [&str; 10] = [
    "perfetto",
    "chrome",
    "csv",
    "rocpd",
    "hatchet",
    "folded",
    "pprof",
    "firefox",
    "call-chain",
    "parquet",
];
