//! `cargo xtask package`: the sources as a `.crate` that needs none of our crates from a registry.
//!
//! `cargo package` leaves out every directory that has a manifest of its own. This keeps them, as a
//! workspace, and makes the command its root package, which is what `cargo install --path` wants.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::tree::{archive, copy};
use super::{Metadata, NAME, PAPERS, cargo};
use crate::process;
use crate::setup::cache::remove_dir;

const COMMAND: &str = "cli";

/// Writes `TARGET/package/roctap-VERSION.crate`, and returns its path.
pub fn source_crate(sources: &Path, target: &Path) -> Result<PathBuf> {
    let sources = &sources.canonicalize()?;
    let Metadata { packages, workspace_default_members } = Metadata::of(sources, "--no-deps")?;
    let mut members = Vec::new();
    for package in packages.iter().filter(|it| workspace_default_members.contains(&it.id)) {
        members.push(package.directory().strip_prefix(sources)?);
    }
    members.retain(|&member| member != COMMAND);
    let manifest_of = |member: &Path| -> Result<String> {
        let text = fs::read_to_string(sources.join(member).join("Cargo.toml"))?;
        // They lead to xtask and the fuzzer, and no tests are packed.
        Ok(without_table(&text, "dev-dependencies"))
    };
    archive(target.join(format!("package/{NAME}.crate")), |top| {
        for file in PAPERS.into_iter().chain(["Cargo.lock"]) {
            copy(&sources.join(file), &top.join(file))?;
        }
        for member in &members {
            copy(&sources.join(member), &top.join(member))?;
            remove_dir(&top.join(member).join("tests"))?;
            fs::write(top.join(member).join("Cargo.toml"), manifest_of(member)?)?;
        }
        ensure!(!sources.join(COMMAND).join("build.rs").exists(), "the crate would lack build.rs");
        let code = Path::new(COMMAND).join("src");
        copy(&sources.join(&code), &top.join(&code))?;
        let manifest = format!(
            "{}\n[[bin]]\nname = \"roctap\"\npath = {:?}\n\n\
             [workspace]\nresolver = \"3\"\nmembers = {members:?}\ndefault-members = {:?}\n\n{}",
            manifest_of(COMMAND.as_ref())?,
            code.join("main.rs"),
            [&[Path::new(".")], &members[..]].concat(),
            without_table(&manifest_of("".as_ref())?, "workspace"),
        );
        fs::write(top.join("Cargo.toml"), manifest)?;
        // Drops from the lock file what is no longer needed, and changes no version.
        process::capture(cargo(top).args(["update", "--workspace"])).map(drop)
    })
}

/// One of our manifests, in which only a table's header starts a line with `[`.
fn without_table(manifest: &str, name: &str) -> String {
    let mut is_kept = true;
    let lines = manifest.split_inclusive('\n').filter(|line| {
        if line.starts_with('[') {
            is_kept = line.trim_end() != format!("[{name}]");
        }
        is_kept
    });
    lines.collect()
}
