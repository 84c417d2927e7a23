//! `roctap report`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use roctap_analysis::Summary;

use crate::report::{json, notes, text};
use crate::{input, terminal};

/// Summarize a recording
#[derive(clap::Args)]
#[command(after_help = "Example:\n  roctap report run --json | jq '.kernels[0]'")]
pub struct Args {
    /// The recording's directory, or one process file in it
    input: PathBuf,
    /// Print JSON, with every row, in place of tables
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let summary = Summary::of(&input::open(&self.input)?);
        let notes = notes::explain(&summary);
        let mut out = BufWriter::new(io::stdout().lock());
        let written = if self.json {
            notes.iter().for_each(terminal::say);
            json::write(&mut out, &summary, &notes)
        } else {
            text::write(&mut out, &summary, &notes)
        };
        written.and_then(|()| out.flush()).context("cannot write the report")
    }
}
