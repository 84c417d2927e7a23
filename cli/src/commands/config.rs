//! `roctap config`.

use anyhow::{Result, bail};

/// Show the settings in force, and where each came from
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<()> {
        bail!("roctap config is not available yet")
    }
}
