//! `cargo xtask bench`: what tracing, sampling and analysis cost, against the project's targets.
//!
//! Instruction counts do not depend on the machine's load. Times are ratios within one round,
//! and the figure given is the median over rounds.

mod cost;
mod critical;
mod driver;
mod functions;
mod measures;
mod ranks;
mod samplers;
mod sampling;

use anyhow::{Result, bail, ensure};

use driver::{Driver, Round, Timing, Tool};
use functions::Functions;
use measures::median;

const CALLS_PER_ROUND: &str = "500000";
const ROUNDS: &str = "41";
const LEAST_ROUNDS_ON_TWO_CORES: usize = 21;

/// Prints each figure as it comes, and remembers the targets that were missed.
#[derive(Default)]
struct Table {
    missed: Vec<String>,
}

impl Table {
    fn row(&mut self, name: &str, value: f64, unit: &str, target: Option<f64>) {
        let verdict = match target {
            Some(limit) if value <= limit => format!("target {limit}: met"),
            Some(limit) => {
                self.missed.push(format!("{name} ({unit})"));
                format!("target {limit}: MISSED")
            }
            None => String::new(),
        };
        let digits = if value.abs() < 0.5 { 3 } else { 2 };
        println!("{}", format!("{name:<38} {value:>9.digits$} {unit:<26} {verdict}").trim_end());
    }

    /// The targets are for the cost in clock reads, and for two threads against one.
    fn timing(
        &mut self,
        name: &str,
        rounds: &[Round],
        of: fn(&Round) -> Timing,
        targets: [Option<f64>; 2],
    ) {
        let cost = median(rounds, |round| of(round).alone_ns / round.clock.alone_ns);
        self.row(name, cost, "clock reads", targets[0]);
        let scaling = median(rounds.iter().filter(had_two_cores), |round| {
            of(round).both_ns / of(round).alone_ns
        });
        self.row(name, scaling, "times, on two threads", targets[1]);
    }
}

/// Which benchmarks to run. With nothing set, all do.
#[derive(clap::Args, Default)]
pub struct Choice {
    /// Only count instructions, which does not need a quiet machine
    #[arg(long)]
    pub instructions: bool,
    /// Only measure the function tracer
    #[arg(long)]
    pub functions: bool,
    /// Only measure the sampler
    #[arg(long, conflicts_with_all = ["instructions", "functions"])]
    pub sampling: bool,
    /// Only measure the critical path: its predictions, its speed and its capture
    #[arg(long, group = "analysis", conflicts_with_all = ["instructions", "functions", "sampling"])]
    pub critical: bool,
    /// Only measure how a job of 1,024 ranks, and one of 10,000, is reported and exported
    #[arg(long, group = "analysis", conflicts_with_all = ["instructions", "functions", "sampling"])]
    pub ranks: bool,
    /// Do either at a small size, which shows that it works and says little about the targets
    #[arg(long, requires = "analysis")]
    pub small: bool,
}

pub fn run(only: Choice) -> Result<()> {
    let mut table = Table::default();
    if !only.critical && !only.ranks {
        measure_plugins(&only, &mut table)?;
    }
    if !only.instructions && !only.functions && !only.sampling {
        if !only.ranks {
            critical::run(&mut table, only.small)?;
        }
        if !only.critical {
            ranks::run(&mut table, only.small)?;
        }
    }
    ensure!(table.missed.is_empty(), "targets missed: {}", table.missed.join(", "));
    Ok(())
}

fn measure_plugins(only: &Choice, table: &mut Table) -> Result<()> {
    if !only.functions && !only.sampling {
        let driver = Driver::build()?;
        count_instructions(&driver, table)?;
        if !only.instructions {
            time_calls(&driver, table)?;
            watch_memory(&driver, table)?;
        }
    }
    if !only.sampling {
        let functions = Functions::build()?;
        functions.count_instructions(table)?;
        if !only.instructions {
            functions.time_calls(table)?;
            functions.check_estimates(table)?;
        }
    }
    if !only.functions && !only.instructions {
        sampling::run(table)?;
    }
    Ok(())
}

fn count_instructions(driver: &Driver, table: &mut Table) -> Result<()> {
    let untraced = driver.instructions(Tool::None)?;
    let stopped = driver.instructions(Tool::Stopped)? - untraced;
    let callback = driver.instructions(Tool::Callback)? - untraced;
    table.row("No tool, with the loop", untraced, "instructions", None);
    table.row("Context stopped", stopped, "extra instructions", Some(15.0));
    table.row("Empty callback, enter and exit", callback, "extra instructions", Some(200.0));
    let four = driver.instructions(Tool::FourCallbacks)? - untraced;
    table.row("Four tools with callbacks", four, "extra instructions", None);
    let counted = driver.instructions(Tool::RustPlugin)? - untraced;
    table.row("Counted by a plugin in safe Rust", counted, "extra instructions", None);
    Ok(())
}

/// Whether two threads had two whole cores. A hypervisor may give them the halves of one.
fn had_two_cores(round: &&Round) -> bool {
    round.control.both_ns / round.control.alone_ns < 1.1
}

/// Runs again, a few times at most, until enough rounds have had two cores.
fn gather_rounds(driver: &Driver, tool: Tool) -> Result<Vec<Round>> {
    let mut rounds = Vec::new();
    for _ in 0..5 {
        rounds.extend(driver.run(tool, &["time", CALLS_PER_ROUND, ROUNDS])?.rounds);
        if rounds.iter().filter(had_two_cores).count() >= LEAST_ROUNDS_ON_TWO_CORES {
            return Ok(rounds);
        }
    }
    bail!("even plain arithmetic slows down on two threads; run again when two cores are free")
}

fn time_calls(driver: &Driver, table: &mut Table) -> Result<()> {
    let rounds = |tool| gather_rounds(driver, tool);
    table.timing(
        "Empty callback",
        &rounds(Tool::Callback)?,
        |round| round.call,
        [None, Some(1.15)],
    );
    let four = rounds(Tool::FourCallbacks)?;
    table.timing("Four tools with callbacks", &four, |round| round.call, [Some(2.0), Some(1.15)]);
    // On two cores, the buffer's own thread takes time from the two that call.
    table.timing("Lossless buffer", &rounds(Tool::Buffer)?, |round| round.call, [Some(2.0), None]);
    let recorded = rounds(Tool::Recorded)?;
    table.timing("Recorded to disk", &recorded, |round| round.call, [Some(2.2), Some(1.15)]);
    table.timing(
        "Recorded, two functions in turn",
        &recorded,
        |round| round.mixed,
        [Some(2.2), None],
    );
    table.row("Clock read", median(&recorded, |round| round.clock.alone_ns), "ns", None);
    Ok(())
}

fn watch_memory(driver: &Driver, table: &mut Table) -> Result<()> {
    // A busy thread has up to three 1 MiB chunks mapped, and when it does is a matter of timing.
    const FLAT_MIB: f64 = 2.0;
    let outcome = driver.run(Tool::Recorded, &["memory", "1000000", "50000000"])?;
    let [early, late] = outcome.peak_kib.map(|kib| kib as f64 / 1024.0);
    table.row("Peak resident at 1 million calls", early, "MiB", None);
    table.row("Growth by 50 million calls", late - early, "MiB", Some(FLAT_MIB));
    table.row(
        "Recording",
        outcome.recording_bytes as f64 / outcome.calls as f64,
        "bytes a call",
        None,
    );
    Ok(())
}
