//! `roctap tools`.

use std::io::{self, Write};

use anyhow::Result;

use crate::inspect::{Inspection, Subject, ToolList};
use crate::launch::libraries;
use crate::terminal::escape_json;

/// List the tools that `roctap record` would load, by which route and with which priority
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  roctap tools --tool ./libmine.so -- ./app
  roctap tools --no-record -- python train.py")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    subject: Subject,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let libdir = libraries::directory()?;
        let plan = self.subject.plan(&libdir)?;
        let program = self.subject.program()?;
        let list = match program.as_ref().and_then(ToolList::barred) {
            Some(list) => list,
            None => ToolList::of(&Inspection::new(&libdir, plan, program)?),
        };
        let mut out = io::stdout().lock();
        match self.json {
            true => writeln!(out, "{}", escape_json(&serde_json::to_string_pretty(&list)?))?,
            false => list.write(&mut out)?,
        }
        Ok(())
    }
}
