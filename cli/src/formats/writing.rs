//! Writes one export, and says what its reader should know.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use roctap_analysis::samples::{Samples, Weight};
use roctap_analysis::{Recording, Summary};
use roctap_export::perfetto::{self, CriticalPaths};
use roctap_export::{
    Error, call_chain, chrome, csv, firefox, folded, hatchet, parquet, pprof, rocpd,
};

use super::Format;
use crate::report::choice::{Choice, NOT_SAMPLED};
use crate::report::{damage, job, notes, samples};
use crate::terminal::{bar, counted, say};

const FOLDS_CALL_TREES: &str = "there are no samples, so these are the function tracer's call \
    trees, weighted in nanoseconds of self time";

pub struct Export<'a> {
    pub format: Format,
    pub output: &'a Path,
    pub recording: &'a Recording,
    pub summary: &'a Summary,
    pub choice: &'a Choice,
    /// Whether every process gets a critical path, however it was recorded.
    pub all_paths: bool,
    /// Whether it is of some ranks only, so that others belong in its directory.
    pub is_partial: bool,
}

impl Export<'_> {
    /// The samples that the options choose.
    pub fn samples(&self) -> Result<Samples<'_>> {
        let has_paths = self.all_paths || self.summary.has_links();
        let mut choice = self.choice.clone();
        // With no samples to choose, the range is for the paths alone.
        if self.format == Format::Perfetto && has_paths && !self.summary.has_sampler() {
            choice.range = None;
        }
        choice.samples(self.recording, self.summary)
    }

    pub fn write(&self, samples: &mut Samples) -> Result<()> {
        let needs_sampler = match self.format {
            Format::Folded => !self.folds_call_trees(),
            format => matches!(format, Format::Pprof | Format::Firefox),
        };
        if needs_sampler && !self.summary.has_sampler() {
            damage::notes(self.summary).iter().for_each(say);
            bail!(NOT_SAMPLED)
        }
        let usual = match self.format {
            Format::Hatchet if samples::notes::has_wall_clock(self.summary) => Weight::Wall,
            Format::Hatchet => Weight::Cpu,
            _ => Weight::Samples,
        };
        let wanted = if self.format.is_directory() { "a directory" } else { "a file" };
        self.recording.announce("exporting", self.format.passes());
        bar::before_writing(self.output);
        match self.run_writer(samples, &self.choice.weight(self.summary, usual)?) {
            Err(Error::Write(error)) => Err(error).with_context(|| {
                let output = self.output.display();
                format!("cannot write {output} (-o must name {wanted} that you can write)")
            }),
            other => Ok(other?),
        }
    }

    fn run_writer(&self, samples: &mut Samples, weight: &Weight) -> Result<(), Error> {
        let Self { recording, summary, output, .. } = *self;
        let (clocks, by_line) = (&summary.job.clocks, self.choice.lines);
        match self.format {
            Format::Perfetto => {
                let paths =
                    CriticalPaths { of_all: self.all_paths, range: self.choice.range.clone() };
                perfetto::write(recording, clocks, samples, by_line, paths, output)
                    .map(|notes| notes.into_iter().for_each(say))
            }
            Format::Chrome => chrome::write(recording, clocks, output),
            Format::Csv => {
                csv::write(recording, clocks, samples, weight, by_line, output).map(mention_files)
            }
            Format::Stats => csv::write_statistics(recording, output).map(mention_files),
            Format::Rocpd => rocpd::write(recording, clocks, output),
            Format::Folded if self.folds_call_trees() => {
                say(FOLDS_CALL_TREES);
                folded::write_call_trees(recording, output)
            }
            Format::Folded => folded::write(samples, weight, by_line, output),
            Format::Pprof => pprof::write(samples, summary, weight, output),
            Format::Firefox => firefox::write(samples, summary, weight, by_line, output),
            Format::Hatchet if self.wants_samples() => {
                hatchet::write_samples(samples, summary, weight, by_line, output)
            }
            Format::Hatchet => hatchet::write_calls(recording, output),
            Format::CallChain => call_chain::write(recording, clocks, output),
            Format::Parquet => parquet::write(recording, output).map(|it| self.mention_ranks(&it)),
        }
    }

    /// Says what the export lacks, and what is amiss in the recording.
    pub fn explain(&self, samples: &Samples) {
        let Self { format, summary, .. } = *self;
        if summary.simulated() {
            say(notes::SIMULATED);
        }
        if format.is_from_timeline() {
            notes::not_in_timeline(summary).into_iter().for_each(say);
        }
        if format.aligns_clocks() {
            job::alignment(&summary.job.clocks).into_iter().for_each(say);
        }
        if format == Format::Folded && self.choice.weight.is_none() {
            samples::notes::unequal_samples(summary, &samples.counts()).into_iter().for_each(say);
        }
        notes::explain(summary).iter().for_each(say);
        match format {
            Format::Parquet => samples::notes::unnamed_files(summary, samples).iter().for_each(say),
            Format::Chrome | Format::Stats | Format::Rocpd if self.wants_samples() => {
                say("this format has no samples; `--format perfetto` and `--format csv` have them");
            }
            _ if format.without_choice().is_some() => {}
            _ => samples::notes::explain(summary, samples).iter().for_each(say),
        }
    }

    /// They are right if other nodes share the directory, and would mislead if they are an old run's.
    fn mention_ranks(&self, others: &[String]) {
        if let (Some(first), false) = (others.first(), self.is_partial) {
            let (count, output) =
                (counted(others.len() as u64, "rank", "ranks"), self.output.display());
            say(format_args!(
                "{output} also holds {count} of another export, such as {first}, which queries will include"
            ));
        }
    }

    fn wants_samples(&self) -> bool {
        self.summary.sum(|entry| entry.samples()) > 0 || self.choice.is_made()
    }

    fn folds_call_trees(&self) -> bool {
        !self.wants_samples() && self.summary.trees().next().is_some()
    }
}

/// A script that picks files by their suffix would mix two exports.
fn mention_files(leftovers: Vec<PathBuf>) {
    if let Some(first) = leftovers.first() {
        let count = counted(leftovers.len() as u64, "file", "files");
        say(format_args!("left {count} of another export in place, such as {}", first.display()));
    }
}
