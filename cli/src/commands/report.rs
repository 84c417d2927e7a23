//! `roctap report`.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use roctap_analysis::Summary;

use crate::report::{exclude_list, json, notes, text};
use crate::{input, terminal};

/// Summarize a recording
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  roctap report run --json | jq '.kernels[0]'
  roctap report run --tree
  gcc -finstrument-functions $(roctap report run --exclude-list) app.c")]
pub struct Args {
    /// The recording's directory, or one process file in it
    input: PathBuf,
    /// Print JSON, with every row, in place of tables
    #[arg(long, group = "view")]
    json: bool,
    /// Print each thread's call tree in place of tables
    #[arg(long, group = "view")]
    tree: bool,
    /// Print gcc's option for building without the throttled functions
    #[arg(long, group = "view")]
    exclude_list: bool,
    /// Do not cut long tables, trees and warnings short
    #[arg(long)]
    all: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let summary = Summary::of(&input::open(&self.input)?);
        let notes = notes::explain(&summary);
        let mut out = BufWriter::new(io::stdout().lock());
        let written = if self.json {
            notes.iter().for_each(terminal::say);
            json::write(&mut out, &summary, &notes)
        } else if self.exclude_list {
            notes.iter().for_each(terminal::say);
            exclude_list::write(&mut out, &summary, io::stdout().is_terminal(), self.all)
        } else {
            let view = text::View { is_tree: self.tree, shows_all: self.all };
            text::write(&mut out, &summary, &notes, view)
        };
        written.and_then(|()| out.flush()).context("cannot write the report")
    }
}
