//! Where the repository is, and its release build.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::process;

/// The top of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// A cargo command that runs at the top of the repository.
pub fn cargo() -> Command {
    let mut command = Command::new("cargo");
    command.current_dir(root());
    // These describe the running package. Build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

/// The directory with `roctap` and its libraries. The first call in a process builds them.
pub fn release_dir() -> Result<PathBuf> {
    static BUILT: OnceLock<Result<PathBuf>> = OnceLock::new();
    match BUILT.get_or_init(build_release) {
        Ok(dir) => Ok(dir.clone()),
        Err(error) => Err(anyhow!("{error:#}")),
    }
}

fn build_release() -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Metadata {
        target_directory: PathBuf,
    }

    process::run(cargo().args(["build", "--release"]))?;
    Ok(metadata::<Metadata>()?.target_directory.join("release"))
}

/// What cargo says of the workspace and its own crates.
pub(crate) fn metadata<T: DeserializeOwned>() -> Result<T> {
    let json = process::capture(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    Ok(serde_json::from_str(&json)?)
}
