//! Fetches the files of a crate with cargo, for the C sources that it carries, or builds its program.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::cache;
use crate::{process, workspace};

/// Returns the directory with the files of one version of a crate.
pub fn files(name: &str, version: &str) -> Result<PathBuf> {
    let dir = cache::tool(name, &format!("{name} {version}"), |dir| {
        fs::create_dir(dir)?;
        let manifest = format!(
            "[workspace]\n[package]\nname = 'fetch'\nedition = '2024'\n[lib]\npath = 'none.rs'\n\
             [dependencies]\n{name} = '={version}'\n"
        );
        fs::write(dir.join("Cargo.toml"), manifest)?;
        let mut cargo = workspace::cargo();
        cargo.args(["vendor", "--respect-source-config", "--manifest-path"]);
        process::capture(cargo.args([dir.join("Cargo.toml"), dir.join("vendor")]))
            .context("check that crates.io is reachable, then run again")?;
        Ok(())
    })?;
    Ok(dir.join("vendor").join(name))
}

/// Returns the directory with the program of one version of a crate. It is not optimized.
pub fn program(name: &str, version: &str) -> Result<PathBuf> {
    let dir = cache::tool(name, &format!("{name} {version}"), |dir| {
        let mut cargo = workspace::cargo();
        cargo.args(["install", "--locked", "--debug", name, "--version", version, "--root"]);
        process::capture(cargo.arg(dir).env("CARGO_PROFILE_DEV_DEBUG", "false"))
            .context("check that crates.io is reachable, then run again")?;
        Ok(())
    })?;
    Ok(dir.join("bin"))
}
