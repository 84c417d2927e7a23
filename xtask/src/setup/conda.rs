//! Installs conda-forge packages: with a conda client from `PATH`, or else with py-rattler.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{cache, pypi};
use crate::process;
use crate::workspace::root;

/// Returns a prefix that holds `specs` and their dependencies.
pub fn prefix(name: &str, specs: &[&str]) -> Result<PathBuf> {
    cache::tool(name, &specs.join(" "), |dir| {
        process::run(installer(dir)?.args(specs).stdout(io::stderr()))
            .context("check that conda-forge is reachable and the disk has room, then run again")
    })
}

/// The directory to put in `PYTHONPATH` to import `rattler`.
pub fn rattler() -> Result<PathBuf> {
    pypi::package("rattler", "py-rattler==0.30.0", &[])
}

/// A command that creates the prefix `dir` from the specs appended to it.
fn installer(dir: &Path) -> Result<Command> {
    let mut command;
    if let Some(client) = ["micromamba", "mamba", "conda"].into_iter().find_map(process::on_path) {
        command = Command::new(client);
        command.args(["create", "--yes", "--quiet", "--override-channels"]);
        command.args(["--channel", "conda-forge", "--prefix"]);
    } else {
        command = Command::new("python3");
        command.env("PYTHONPATH", rattler()?).arg(root().join("xtask/src/setup/conda_create.py"));
    }
    command.arg(dir);
    Ok(command)
}
