//! One file per subcommand: its arguments, which are also its `--help`, and what it does.

pub mod completions;
pub mod config;
pub mod critical_path;
pub mod ctl;
pub mod diff;
pub mod doctor;
pub mod env;
pub mod export;
pub mod libdir;
pub mod man_pages;
pub mod merge;
pub mod new_plugin;
pub mod record;
pub mod report;
pub mod tools;
