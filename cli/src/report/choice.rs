//! The options with which `report` and `export` choose samples.

use anyhow::{Result, bail};
use roctap_analysis::samples::{RangeName, Samples, Selection, Weight};
use roctap_analysis::{Recording, Summary};

pub const NOT_SAMPLED: &str = "this recording has no samples; record with `--profile sampling`";

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Choosing samples")]
pub struct Choice {
    /// Only those inside the ROCTx ranges or regions whose names start with NAME, or inside each
    /// process's Nth of them, from 0
    #[arg(long, value_name = "NAME[#N]")]
    pub range: Option<RangeName>,
    /// Let a range that one thread pushed also choose the other threads' samples
    #[arg(long, requires = "range")]
    pub all_threads: bool,
    /// Only those of the threads with this id or name
    #[arg(long, value_name = "ID|NAME")]
    pub thread: Option<String>,
    /// What to weigh stacks by: samples, cpu, wall or a measurement
    #[arg(long, value_name = "NAME")]
    pub weight: Option<String>,
    /// Tell the lines of a function apart
    #[arg(long)]
    pub lines: bool,
    /// Show roctap's own frames and threads
    #[arg(long)]
    pub own_frames: bool,
}

impl Choice {
    /// Whether any option was given.
    pub fn is_made(&self) -> bool {
        *self != Self::default()
    }

    /// Refuses a choice that the recording cannot meet.
    pub fn samples<'r>(&self, recording: &'r Recording, summary: &Summary) -> Result<Samples<'r>> {
        if self.is_made() {
            self.require_sampler(summary)?;
        }
        let Self { all_threads, own_frames, .. } = *self;
        let (range, thread) = (self.range.clone(), self.thread.clone());
        Ok(Samples::new(recording, Selection { range, all_threads, thread, own_frames })?)
    }

    pub fn weight(&self, summary: &Summary, usual: Weight) -> Result<Weight> {
        Ok(self.weight.as_ref().map_or(Ok(usual), |name| Weight::parse(name, summary))?)
    }

    pub fn require_sampler(&self, summary: &Summary) -> Result<()> {
        match self.range {
            _ if summary.has_sampler() => Ok(()),
            Some(_) => bail!(
                "--range chooses samples, and {NOT_SAMPLED}. `roctap critical-path --range` needs none"
            ),
            None => bail!(NOT_SAMPLED),
        }
    }
}
