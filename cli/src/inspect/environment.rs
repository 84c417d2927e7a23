//! The variables that the inspected command would get: roctap's own, and changes to them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use roctap_config::{TOOL_LIBRARIES, list_entries};

pub use crate::launch::environment::{LD_LIBRARY_PATH, LD_PRELOAD};

/// The default is the environment of roctap itself.
#[derive(Clone, Default)]
pub struct Environment {
    changes: Vec<(&'static str, OsString)>,
    /// Whether `record` would also give the virtual GPU a directory, if it had none.
    pub has_virtual_gpu: bool,
}

impl Environment {
    pub fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.changes.push((name, value.into()));
    }

    pub fn get(&self, name: &str) -> Option<OsString> {
        let changed = self.changes.iter().rfind(|change| change.0 == name);
        changed.map(|change| change.1.clone()).or_else(|| std::env::var_os(name))
    }

    pub fn names(&self) -> impl Iterator<Item = OsString> {
        let changed = self.changes.iter().map(|change| change.0.into());
        std::env::vars_os().map(|variable| variable.0).chain(changed)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|value| value.to_string_lossy().into())
    }

    /// The entries of a colon-separated variable.
    pub fn list(&self, name: &str) -> Vec<OsString> {
        list_entries(&self.get(name).unwrap_or_default()).map(OsString::from).collect()
    }

    pub fn tools(&self) -> Vec<OsString> {
        self.list(TOOL_LIBRARIES)
    }

    /// The loader splits this list at spaces too.
    pub fn preloads(&self) -> Vec<OsString> {
        let entries = self.list(LD_PRELOAD);
        let words = entries.iter().flat_map(|entry| entry.as_bytes().split(|&byte| byte == b' '));
        words.filter(|word| !word.is_empty()).map(|word| OsStr::from_bytes(word).into()).collect()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.envs(self.changes.iter().cloned());
        command
    }
}
