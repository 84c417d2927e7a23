//! `cargo xtask bench`: what tracing, sampling and analysis cost, against the project's targets.
//!
//! Instruction counts do not depend on the machine's load. Times are ratios within one round,
//! and the figure given is the median over rounds unless a benchmark says otherwise.

mod calls;
mod cost;
mod critical;
mod functions;
mod launches;
mod measures;
mod ranks;
mod reading;
mod report;
mod samplers;
mod sampling;
mod startup;
mod table;
mod tail;

use std::env;
use std::os::unix::process::CommandExt;

use anyhow::Result;
use clap::ValueEnum;
use table::Table;
use xtask::workspace;

/// Each thing is measured at its usual size, and at ten times that.
const SCALES: [u64; 2] = [1, 10];

#[derive(Clone, Copy, ValueEnum)]
pub enum Benchmark {
    /// Instruction counts, which need no quiet machine. `cargo xtask test` runs these
    Instructions,
    /// API calls through the host, beside LTTng-UST
    Calls,
    /// Kernel launches on the real runtime
    Launches,
    /// The function tracer, beside uftrace
    Functions,
    /// The sampler, beside perf and gperftools
    Sampling,
    /// What the libraries add to the start and the end of a HIP program
    Startup,
    /// The critical path, beside HolisticTraceAnalysis
    Critical,
    /// Reading jobs of 1,024 and 10,000 ranks
    Ranks,
    /// The report and the Perfetto export, beside uftrace
    Reading,
    /// The statistics, rocpd, Chrome and Hatchet exports
    Formats,
    /// The HTML report: its size, and the time to write it and to open it in Chromium
    Html,
}

impl Benchmark {
    /// Without the optimizer, that alone would take half an hour.
    fn writes_large_inputs(self) -> bool {
        matches!(self, Self::Critical | Self::Ranks | Self::Reading | Self::Html)
    }
}

#[derive(clap::Args)]
pub struct Choice {
    /// Which to run [default: all]
    pub benchmarks: Vec<Benchmark>,
    /// Give the analyses small inputs, which shows that they work and says little about the targets
    #[arg(long)]
    pub small: bool,
}

pub fn run(Choice { benchmarks, small }: Choice) -> Result<()> {
    let chosen = if benchmarks.is_empty() { Benchmark::value_variants() } else { &benchmarks };
    if cfg!(debug_assertions) && !small && chosen.iter().any(|it| it.writes_large_inputs()) {
        let mut optimized = workspace::cargo();
        optimized.args(["run", "--quiet", "--release", "--package=xtask", "--"]);
        return Err(optimized.args(env::args_os().skip(1)).exec().into());
    }
    let mut table = Table::default();
    for benchmark in chosen {
        benchmark.to_possible_value().inspect(|value| table.heading(value.get_name()));
        match benchmark {
            Benchmark::Instructions => count_instructions(&mut table),
            Benchmark::Calls => calls::run(&mut table),
            Benchmark::Launches => launches::run(&mut table),
            Benchmark::Functions => functions::run(&mut table),
            Benchmark::Sampling => sampling::run(&mut table),
            Benchmark::Startup => startup::run(&mut table),
            Benchmark::Critical => critical::run(&mut table, small),
            Benchmark::Ranks => ranks::run(&mut table, small),
            Benchmark::Reading => reading::run(&mut table, small),
            Benchmark::Formats => reading::formats::run(&mut table),
            Benchmark::Html => reading::html::run(&mut table, small),
        }?;
    }
    table.verdict()
}

fn count_instructions(table: &mut Table) -> Result<()> {
    calls::count_instructions(table)?;
    functions::count_instructions(table)?;
    startup::count_instructions(table)?;
    reading::count_instructions(table)
}
