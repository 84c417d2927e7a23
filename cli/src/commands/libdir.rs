//! `roctap libdir`.

use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;

use crate::launch::libraries;
use crate::terminal::escape;

/// Print the directory that holds roctap's libraries
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<()> {
        let directory = libraries::directory_with_headers()?;
        if io::stdout().is_terminal() {
            return Ok(writeln!(io::stdout(), "{}", escape(&directory.to_string_lossy()))?);
        }
        Ok(io::stdout().write_all(&[directory.as_os_str().as_bytes(), b"\n"].concat())?)
    }
}
