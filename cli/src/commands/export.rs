//! `roctap export`.

use std::path::PathBuf;
use std::slice;

use anyhow::{Result, anyhow, bail, ensure};
use roctap_analysis::{Recording, Summary};
use roctap_config::processes::Ranks;

use crate::formats::{Export, Format};
use crate::input;
use crate::report::choice::Choice;

/// Convert a recording for another tool
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  roctap export run --format perfetto -o run.pftrace
  roctap export run --format csv -o run-csv
  roctap export run --format rocpd -o run.db
  roctap export run --format parquet -o run-parquet
  roctap export run --format folded --range step -o step.folded")]
pub struct Args {
    /// The recording's directory, one process file in it, or another profiler's trace
    input: PathBuf,
    /// What to write
    #[arg(long)]
    format: Format,
    /// The file or directory to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// For Perfetto, draw critical paths (of --range, if given) even for processes that were
    /// recorded without their dependencies
    #[arg(long)]
    critical_path: bool,
    /// For Parquet, only these ranks, such as 0,4-7 or 0-1023:64. A process with no rank counts as 0
    #[arg(long, value_name = "LIST")]
    ranks: Option<String>,
    #[command(flatten)]
    choice: Choice,
}

impl Args {
    pub fn run(self) -> Result<()> {
        self.check()?;
        let recording = self.open()?;
        let summary = Summary::for_export(&recording);
        let export = Export {
            format: self.format,
            output: &self.output,
            recording: &recording,
            summary: &summary,
            choice: &self.choice,
            all_paths: self.critical_path,
            is_partial: self.ranks.is_some(),
        };
        let mut samples = export.samples()?;
        export.write(&mut samples)?;
        export.explain(&samples);
        Ok(())
    }

    /// Refuses the options that do not go together.
    fn check(&self) -> Result<()> {
        let is_perfetto = self.format == Format::Perfetto;
        ensure!(is_perfetto || !self.critical_path, "--critical-path needs `--format perfetto`");
        if let Some(why) = self.format.without_choice().filter(|_| self.choice.is_made()) {
            bail!(why);
        }
        input::spare_recordings(&self.output)
    }

    fn open(&self) -> Result<Recording> {
        let Some(list) = &self.ranks else { return input::open(&self.input) };
        ensure!(self.format == Format::Parquet, "--ranks needs `--format parquet`");
        let ranks = Ranks::new(slice::from_ref(list)).map_err(|why| anyhow!("--ranks: {why}"))?;
        let mut recording = input::open(&self.input)?;
        recording.retain(|process| ranks.has(process.rank.unwrap_or(0)));
        ensure!(
            recording.processes().next().is_some(),
            "{} has none of the ranks {list}; `roctap report` lists those that it has",
            self.input.display()
        );
        Ok(recording)
    }
}
