//! `roctap tools`.

use anyhow::{Result, bail};

/// List the tools that would load
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<()> {
        bail!("roctap tools is not available yet")
    }
}
