//! `roctap doctor`.

use anyhow::{Result, bail};

/// Explain what can be traced here
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<()> {
        bail!("roctap doctor is not available yet")
    }
}
