//! One file per subcommand: its arguments, which are also its `--help`, and what it does.

pub mod env;
pub mod export;
pub mod libdir;
pub mod record;
pub mod report;
