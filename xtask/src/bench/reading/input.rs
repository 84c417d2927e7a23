//! The recordings that are read, and the commands that read them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;
use xtask::{Build, process};

use super::training;
use crate::bench::cost::{Cost, measure};
use crate::bench::measures::{roctap, scratch};
use crate::bench::ranks::checks::check_totals;
use crate::bench::ranks::job::{KERNELS_PER_STEP, Shape, Totals};
use crate::bench::ranks::streams::Profile;
use crate::bench::report;

const RANKS: u32 = 64;
const WIDE_RANKS: u32 = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Training,
    Job(Profile),
    WideJob,
    Functions,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Training => "training",
            Self::Job(Profile::Default) => "MPI job",
            Self::Job(Profile::CriticalPath) => "MPI job with links",
            Self::WideJob => "4,096 ranks with links",
            Self::Functions => "functions",
        }
    }
}

pub struct Input {
    pub totals: Totals,
    home: TempDir,
}

impl Input {
    /// One with about so many events, and no fewer.
    pub fn new(kind: Kind, events: u64) -> Result<Self> {
        let home = scratch()?;
        let run = home.path().join("run");
        let job = |ranks, profile| {
            let steps = events.div_ceil(u64::from(ranks) * 2 * KERNELS_PER_STEP);
            Shape { ranks, steps }.write(&run, profile)
        };
        let totals = match kind {
            Kind::Training => training::write(&run, events)?,
            Kind::Job(profile) => job(RANKS, profile)?,
            Kind::WideJob => job(WIDE_RANKS, Profile::CriticalPath)?,
            Kind::Functions => {
                let mut record = roctap("record")?;
                record.args(["--profile=functions", "--set=tracer.throttle_count=0", "-o"]);
                let functions = run_functions(record.arg(&run).arg("--"), events)?;
                Totals { functions, ..Totals::default() }
            }
        };
        Ok(Self { totals, home })
    }

    pub fn trace(&self) -> PathBuf {
        self.path("trace")
    }

    pub fn report(&self) -> Result<Command> {
        let mut command = roctap("report")?;
        command.arg(self.path("run"));
        Ok(command)
    }

    pub fn export(&self) -> Result<Command> {
        self.export_to("perfetto", &self.trace())
    }

    pub fn export_to(&self, format: &str, output: &Path) -> Result<Command> {
        let mut command = roctap("export")?;
        command.arg(self.path("run")).args(["--format", format, "-o"]).arg(output);
        Ok(command)
    }

    /// The median of so many runs.
    pub fn cost(&self, command: &mut Command, runs: usize) -> Result<Cost> {
        // The exports' notes would bury the figures.
        command.stderr(fs::File::create(self.path("notes"))?);
        let run = |_| {
            _ = fs::remove_file(self.trace());
            measure(command, &self.path("output"))
        };
        Ok(Cost::typical(&(0..runs).map(run).collect::<Result<Vec<_>>>()?))
    }

    pub fn check_report(&self) -> Result<()> {
        check_totals(&report::of(&self.path("run"))?, &self.totals)
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.home.path().join(name)
    }
}

/// Has a recorder run the instrumented program, and gives how many calls that made.
pub fn run_functions(recorder: &mut Command, calls: u64) -> Result<u64> {
    let program = Build::new("xtask/src/bench/reading/tree.c").flags(["-finstrument-functions"]);
    recorder.arg(program.compile()?).arg(calls.to_string());
    Ok(process::capture(recorder)?.trim().parse()?)
}
