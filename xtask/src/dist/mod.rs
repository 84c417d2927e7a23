//! What is handed to users: the relocatable tarball, and the sources as a `.crate`.
//!
//! Each is made from the files under a given directory, whether or not git knows of them.

pub mod glibc;
mod notices;
mod source;
mod tarball;
mod tree;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;
pub use source::source_crate;
pub use tarball::{Optimization, tarball};
pub use tree::copy;

use crate::{process, workspace};

/// The top directory of either archive. All of the workspace has one version.
pub const NAME: &str = concat!("roctap-", env!("CARGO_PKG_VERSION"));

const PAPERS: [&str; 3] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    workspace_default_members: Vec<String>,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    name: String,
    version: String,
    manifest_path: PathBuf,
    /// Its registry. Ours have none.
    source: Option<String>,
    license: Option<String>,
    authors: Vec<String>,
}

impl Metadata {
    fn of(sources: &Path, option: &str) -> Result<Self> {
        let json =
            process::capture(cargo(sources).args(["metadata", "--format-version=1", option]));
        Ok(serde_json::from_str(&json?)?)
    }
}

impl Package {
    fn directory(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }
}

fn cargo(sources: &Path) -> Command {
    let mut command = workspace::cargo();
    command.current_dir(sources);
    command
}
