//! Unpacks single packages from npm. None of their scripts is run.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::{cache, conda};
use crate::process;

/// Returns the directory with the files of the package `spec`, without its dependencies.
pub fn package(name: &str, spec: &str) -> Result<PathBuf> {
    let dir = cache::tool(name, spec, |dir| {
        fs::create_dir(dir)?;
        let mut npm = npm()?;
        npm.args(["pack", "--ignore-scripts", "--silent", spec]).current_dir(dir);
        let archive = process::capture(&mut npm).context("this needs access to npm's registry")?;
        process::capture(Command::new("tar").args(["-xzf", archive.trim()]).current_dir(dir))?;
        Ok(())
    })?;
    Ok(dir.join("package"))
}

/// Distributions pack it apart from node.
fn npm() -> Result<Command> {
    if let Some(installed) = process::on_path("npm") {
        return Ok(Command::new(installed));
    }
    let bin = conda::prefix("node", &[super::NODE])?.join("bin");
    let mut command = Command::new(bin.join("node"));
    command.arg(bin.join("npm"));
    Ok(command)
}
