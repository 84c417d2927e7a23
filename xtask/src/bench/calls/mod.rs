//! What the host costs an API call.

mod driver;

use anyhow::{Result, bail};
use driver::{Driver, Round, Timing, Tool};

use super::Table;
use super::measures::median;

const CALLS_PER_ROUND: &str = "500000";
const ROUNDS: &str = "41";
const LEAST_ROUNDS_ON_TWO_CORES: usize = 21;

pub fn run(table: &mut Table) -> Result<()> {
    let driver = Driver::build()?;
    time_calls(&driver, table)?;
    watch_memory(&driver, table)
}

pub fn count_instructions(table: &mut Table) -> Result<()> {
    let driver = Driver::build()?;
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
    timing(
        table,
        "Empty callback",
        &rounds(Tool::Callback)?,
        |round| round.call,
        [None, Some(1.15)],
    );
    let four = rounds(Tool::FourCallbacks)?;
    timing(table, "Four tools with callbacks", &four, |round| round.call, [Some(2.0), Some(1.15)]);
    // On two cores, the buffer's own thread takes time from the two that call.
    timing(table, "Lossless buffer", &rounds(Tool::Buffer)?, |round| round.call, [Some(2.0), None]);
    let recorded = rounds(Tool::Recorded)?;
    timing(table, "Recorded to disk", &recorded, |round| round.call, [Some(2.2), Some(1.15)]);
    timing(
        table,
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
/// The targets are for the cost in clock reads, and for two threads against one.
fn timing(
    table: &mut Table,
    name: &str,
    rounds: &[Round],
    of: fn(&Round) -> Timing,
    targets: [Option<f64>; 2],
) {
    let cost = median(rounds, |round| of(round).alone_ns / round.clock.alone_ns);
    table.row(name, cost, "clock reads", targets[0]);
    let scaling =
        median(rounds.iter().filter(had_two_cores), |round| of(round).both_ns / of(round).alone_ns);
    table.row(name, scaling, "times, on two threads", targets[1]);
}
