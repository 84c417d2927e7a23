//! The settings of roctap and the environment variables that carry them.
//!
//! The command sets these variables and the host reads them, so both take the names from here.

#![forbid(unsafe_code)]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// Colon-separated tool libraries for the host to load, highest priority first.
pub const TOOL_LIBRARIES: &str = "ROCP_TOOL_LIBRARIES";
/// Turns on [`Settings::log`].
pub const LOG: &str = "ROCTAP_LOG";
/// Carries [`Settings::late_tools`].
pub const LATE_TOOLS: &str = "ROCTAP_HOST_LATE_TOOLS";

/// How the host behaves in a profiled process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Explain discovery on stderr.
    pub log: bool,
    /// Accept `rocprofiler_force_configure` after start-up.
    pub late_tools: bool,
}

impl Settings {
    /// Reads the environment. A bad value keeps its default and is described to `complain`.
    pub fn from_env(mut complain: impl FnMut(String)) -> Self {
        let mut switch = |name: &str, default: bool| {
            let value = std::env::var_os(name).unwrap_or_default();
            match value.to_string_lossy().trim() {
                "" => default,
                text => parse_switch(text).unwrap_or_else(|| {
                    complain(format!("{name}={text:?} is ignored: set it to 1 or 0"));
                    default
                }),
            }
        };
        Self { log: switch(LOG, false), late_tools: switch(LATE_TOOLS, true) }
    }
}

fn parse_switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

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

    #[test]
    fn switches_read_as_people_type_them() {
        assert_eq!(
            ["1", "TRUE", "on", "0", "No", "off", "2"].map(parse_switch),
            [Some(true), Some(true), Some(true), Some(false), Some(false), Some(false), None]
        );
    }
}
