//! `roctap export`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use roctap_analysis::Summary;
use roctap_export::{Error, csv, perfetto};
use roctap_recording::FILE_EXTENSION;

use crate::input;
use crate::report::notes;
use crate::terminal::{counted, say};

/// Convert a recording for another tool
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  roctap export run --format perfetto -o run.pftrace
  roctap export run --format csv -o run-csv")]
pub struct Args {
    /// The recording's directory, or one process file in it
    input: PathBuf,
    /// What to write
    #[arg(long)]
    format: Format,
    /// The file or directory to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One file with a timeline, for ui.perfetto.dev
    Perfetto,
    /// A directory of CSV files, with rocprofv3's names and columns
    Csv,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let recording = input::open(&self.input)?;
        let output = self.output.display();
        let target = self.output.canonicalize().unwrap_or_else(|_| self.output.clone());
        ensure!(
            target.is_dir() || target.extension().is_none_or(|found| found != FILE_EXTENSION),
            "{output} has the name of a recording's own file; give -o another"
        );
        let (written, wanted) = match self.format {
            Format::Perfetto => (perfetto::write(&recording, &self.output), "a file"),
            Format::Csv => (csv::write(&recording, &self.output).map(mention), "a directory"),
        };
        match written {
            Err(Error::Write(error)) => Err(error).with_context(|| {
                format!("cannot write {output} (-o must name {wanted} that you can write)")
            })?,
            other => other?,
        }

        let summary = Summary::with_timelines(&recording);
        if summary.simulated() {
            say(notes::SIMULATED);
        }
        notes::not_in_timeline(&summary).into_iter().for_each(say);
        notes::explain(&summary).iter().for_each(say);
        Ok(())
    }
}

/// A script that picks files by their suffix would mix two exports.
fn mention(leftovers: Vec<PathBuf>) {
    if let Some(first) = leftovers.first() {
        let count = counted(leftovers.len() as u64, "file", "files");
        say(format_args!("left {count} of another export in place, such as {}", first.display()));
    }
}
