//! `roctap libdir`.

use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;

use crate::launch::libraries;
use crate::terminal::{escape, print};

/// Print the directory that holds roctap's libraries
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  roctap libdir
  LD_PRELOAD=$(roctap libdir)/libroctap_preload.so ./app")]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<()> {
        let directory = libraries::directory_with_headers()?;
        if io::stdout().is_terminal() {
            return print(escape(&directory.to_string_lossy()) + "\n");
        }
        print([directory.as_os_str().as_bytes(), b"\n"].concat())
    }
}
