//! `roctap libdir`.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;

use crate::launch::libraries;

/// Print the directory that holds roctap's libraries
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<()> {
        let directory = libraries::directory()?;
        Ok(io::stdout().write_all(&[directory.as_os_str().as_bytes(), b"\n"].concat())?)
    }
}
