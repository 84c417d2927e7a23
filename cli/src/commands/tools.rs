//! `roctap tools`.

use std::io;

use anyhow::{Context, Result};

use crate::inspect::{Inspection, Subject, ToolList};
use crate::launch::libraries;
use crate::terminal::{escape_json, print};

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
        if self.json {
            return print(escape_json(&serde_json::to_string_pretty(&list)?) + "\n");
        }
        list.write(&mut io::stdout().lock()).context("cannot write the list")
    }
}
