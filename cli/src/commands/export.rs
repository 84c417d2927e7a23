//! `roctap export`.

use std::path::PathBuf;
use std::slice;

use anyhow::{Context, Result, anyhow, bail, ensure};
use roctap_analysis::samples::Weight;
use roctap_analysis::{Recording, Summary};
use roctap_config::processes::Ranks;
use roctap_export::perfetto::CriticalPaths;
use roctap_export::{Error, call_chain, csv, firefox, folded, parquet, perfetto, pprof};

use crate::input;
use crate::report::choice::{Choice, NOT_SAMPLED};
use crate::report::{damage, job, notes, sample_notes};
use crate::terminal::{counted, say};

const FOLDS_CALL_TREES: &str = "there are no samples, so these are the function tracer's call \
    trees, weighted in nanoseconds of self time";

/// Convert a recording for another tool
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  roctap export run --format perfetto -o run.pftrace
  roctap export run --format csv -o run-csv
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

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One file with a timeline, for ui.perfetto.dev
    Perfetto,
    /// A directory of CSV files, with rocprofv3's names and columns
    Csv,
    /// One line for each sampled stack, for flame graphs
    Folded,
    /// The sampled stacks with all their weights, for pprof
    Pprof,
    /// The samples in time, for profiler.firefox.com
    Firefox,
    /// Every region, call, kernel and copy with its parent, as omnitrace's JSON
    CallChain,
    /// A directory of tables, partitioned by rank, for DuckDB or Spark
    Parquet,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let is_perfetto = matches!(self.format, Format::Perfetto);
        ensure!(is_perfetto || !self.critical_path, "--critical-path needs `--format perfetto`");
        ensure!(
            !matches!(self.format, Format::CallChain) || !self.choice.is_made(),
            "a call chain has no samples, so leave out the options that choose them"
        );
        ensure!(
            !matches!(self.format, Format::Parquet) || !self.choice.is_made(),
            "Parquet has all the samples; leave out the options that choose them, and choose in SQL"
        );
        let recording = self.open()?;
        let output = self.output.display();
        input::spare_recordings(&self.output)?;
        let summary = Summary::with_timelines(&recording);
        let has_paths = self.critical_path || summary.has_links();
        let mut choice = self.choice.clone();
        // With no samples to choose, the range is for the paths alone.
        if is_perfetto && has_paths && summary.sampled().next().is_none() {
            choice.range = None;
        }
        let mut samples = choice.samples(&recording, &summary)?;
        let (weight, by_line) = (self.choice.weight(&summary, Weight::Samples)?, self.choice.lines);
        let clocks = &summary.job.clocks;
        let (written, wanted) = match self.format {
            Format::Perfetto => {
                let range = self.choice.range.clone();
                let paths = CriticalPaths { of_all: self.critical_path, range };
                let notes =
                    perfetto::write(&recording, clocks, &mut samples, by_line, paths, &self.output);
                (notes.map(|notes| notes.into_iter().for_each(say)), "a file")
            }
            Format::CallChain => (call_chain::write(&recording, clocks, &self.output), "a file"),
            Format::Csv => (
                csv::write(&recording, clocks, &mut samples, &weight, by_line, &self.output)
                    .map(mention),
                "a directory",
            ),
            Format::Parquet => (
                parquet::write(&recording, &self.output).map(|it| self.mention_ranks(&it)),
                "a directory",
            ),
            Format::Folded if self.folds_call_trees(&summary) => {
                say(FOLDS_CALL_TREES);
                (folded::write_call_trees(&recording, &self.output), "a file")
            }
            _ if summary.sampled().next().is_none() => {
                damage::notes(&summary).iter().for_each(say);
                bail!(NOT_SAMPLED)
            }
            Format::Folded => {
                (folded::write(&mut samples, &weight, by_line, &self.output), "a file")
            }
            Format::Pprof => {
                (pprof::write(&mut samples, &summary, &weight, &self.output), "a file")
            }
            Format::Firefox => {
                (firefox::write(&mut samples, &summary, &weight, by_line, &self.output), "a file")
            }
        };
        match written {
            Err(Error::Write(error)) => Err(error).with_context(|| {
                format!("cannot write {output} (-o must name {wanted} that you can write)")
            })?,
            other => other?,
        }

        if summary.simulated() {
            say(notes::SIMULATED);
        }
        if matches!(self.format, Format::Perfetto | Format::Csv | Format::CallChain) {
            notes::not_in_timeline(&summary).into_iter().for_each(say);
        }
        if !matches!(self.format, Format::Folded | Format::Pprof | Format::Parquet) {
            job::alignment(clocks).into_iter().for_each(say);
        }
        if matches!(self.format, Format::Folded) && self.choice.weight.is_none() {
            sample_notes::unequal_samples(&summary, &samples.counts()).into_iter().for_each(say);
        }
        notes::explain(&summary).iter().for_each(say);
        match self.format {
            Format::CallChain => {}
            Format::Parquet => sample_notes::unnamed_files(&summary, &samples).iter().for_each(say),
            _ => sample_notes::explain(&summary, &samples).iter().for_each(say),
        }
        Ok(())
    }

    fn open(&self) -> Result<Recording> {
        let Some(list) = &self.ranks else { return input::open(&self.input) };
        ensure!(matches!(self.format, Format::Parquet), "--ranks needs `--format parquet`");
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

    /// They are right if other nodes share the directory, and would mislead if they are an old run's.
    fn mention_ranks(&self, others: &[String]) {
        if let (Some(first), None) = (others.first(), &self.ranks) {
            let (count, output) =
                (counted(others.len() as u64, "rank", "ranks"), self.output.display());
            say(format_args!(
                "{output} also holds {count} of another export, such as {first}, which queries will include"
            ));
        }
    }

    fn folds_call_trees(&self, summary: &Summary) -> bool {
        let has_samples = summary.sum(|entry| entry.samples()) > 0;
        !has_samples && !self.choice.is_made() && summary.trees().next().is_some()
    }
}

/// A script that picks files by their suffix would mix two exports.
fn mention(leftovers: Vec<PathBuf>) {
    if let Some(first) = leftovers.first() {
        let count = counted(leftovers.len() as u64, "file", "files");
        say(format_args!("left {count} of another export in place, such as {}", first.display()));
    }
}
