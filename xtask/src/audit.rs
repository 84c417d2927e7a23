//! Checks the dependencies with `cargo-deny`, against `deny.toml`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace::root;
use crate::{process, setup};

/// What this release of `cargo-deny` calls its clone of RustSec's database.
const CLONE: &str = "advisory-db-3157b0e258782691";

/// The checks that need no database, and so give the same answer on any day.
pub fn policy() -> Result<()> {
    process::run_echoed(cargo_deny()?.args(["licenses", "bans", "sources"]))
}

/// `cargo xtask audit`. With no `database`, which is a clone of RustSec's, it is fetched.
pub fn advisories(database: Option<&Path>) -> Result<()> {
    let (mut command, scratch) = (cargo_deny()?, tempfile::tempdir()?);
    if let Some(database) = database {
        // An empty one would find nothing, and pass.
        ensure!(
            database.join(".git").exists() && database.join("crates").is_dir(),
            "{} is not a clone of RustSec's advisory-db",
            database.display()
        );
        // cargo-deny goes by when it was cloned, and a new clone of an old mirror is as old.
        let mut git = Command::new("git");
        let date = process::capture(git.current_dir(database).args(["log", "-1", "--format=%cs"]))?;
        process::progress(&format!("The database has no advisory from after {}", date.trim()));
        symlink(database.canonicalize()?, scratch.path().join(CLONE))?;
        let (usual, config) = ("\"target/advisories\"", scratch.path().join("deny.toml"));
        let own = serde_json::to_string(scratch.path())?;
        fs::write(&config, fs::read_to_string(root().join("deny.toml"))?.replace(usual, &own))?;
        command.args(["--disable-fetch", "--config"]).arg(config);
    }
    process::run_echoed(command.arg("advisories")).context(
        "the audit did not pass. If the database could not be fetched, give a recent clone of \
         RustSec's advisory-db with --database",
    )
}

fn cargo_deny() -> Result<Command> {
    let mut command = Command::new(setup::cargo_deny()?);
    command.current_dir(root()).args(["--workspace", "--locked", "check"]);
    Ok(command)
}
