//! The settings of roctap: their schema, their loader and the shipped profiles.
//!
//! A value comes from the schema's default, then a profile, then a `ROCTAP_*` variable, then
//! `--set`. The command and the host both load [`Settings`], so this runs inside the profiled
//! process too: bad input gives a [`Problem`], and its size and nesting are limited before any
//! parser recurses into it.

#![deny(unsafe_code)]

mod document;
pub mod filter;
pub mod instances;
pub mod measure;
pub mod plugin;
mod problem;
pub mod processes;
mod profile;
pub mod schema;
mod settings;
mod snapshot;
#[allow(unsafe_code)]
mod spare_stack;
pub mod spelling;
mod strays;
pub mod template;
mod value;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

pub use problem::{Origin, Problem};
pub use settings::{Environment, Settings};
pub use snapshot::added_entries;
pub use value::{Kind, Raw, Value};

/// Colon-separated tool libraries for the host to load, highest priority first.
pub const TOOL_LIBRARIES: &str = "ROCP_TOOL_LIBRARIES";
/// Names the profile, as `--profile` does.
pub const PROFILE_VARIABLE: &str = "ROCTAP_CONFIG";
/// Carries what `record` or `env` resolved to the programs that they start.
pub const SNAPSHOT_VARIABLE: &str = "ROCTAP_RESOLVED";

/// The entries of a colon-separated list, without the empty ones.
pub fn list_entries(list: &OsStr) -> impl Iterator<Item = &OsStr> {
    list.as_bytes().split(|&b| b == b':').filter(|entry| !entry.is_empty()).map(OsStr::from_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_entries_are_skipped() {
        let entries: Vec<_> = list_entries(OsStr::new(":a::b c:")).collect();
        assert_eq!(entries, ["a", "b c"]);
    }
}
