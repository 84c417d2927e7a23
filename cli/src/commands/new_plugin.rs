//! `roctap new-plugin`.

use anyhow::{Result, bail};

/// Start a plugin project
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<()> {
        bail!("roctap new-plugin is not available yet")
    }
}
