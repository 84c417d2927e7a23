//! Unpacks wheels from PyPI with pip. The user's Python environment is left alone.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::cache;
use crate::process;

/// Returns a directory that holds the wheels in `spec`, which has spaces between them, without
/// their dependencies.
pub fn package(name: &str, spec: &str, pip_flags: &[&str]) -> Result<PathBuf> {
    cache::tool(name, spec, |dir| {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--no-deps", "--no-compile", "--only-binary=:all:"]);
        process::capture(pip.args(pip_flags).arg("--target").arg(dir).args(spec.split(' ')))
            .context("this needs Python 3.10 or later with pip, and access to PyPI")?;
        Ok(())
    })
}
