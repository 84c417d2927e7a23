//! The critical path: whether its predictions come true, and what it costs to record and to find.

pub mod job;
mod kineto;
mod locks;
mod peer;
mod predictions;
mod recording;
mod speed;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;
use xtask::process;

use super::Table;
use super::measures::roctap;

/// How much work to do.
#[derive(Clone, Copy)]
struct Size {
    /// How often each thing is run.
    rounds: usize,
    programs: u64,
    /// The events of the largest recording.
    events: u64,
    kineto_events: u64,
}

const FULL: Size = Size { rounds: 3, programs: 20, events: 10_000_000, kineto_events: 200_000 };
const SMALL: Size = Size { rounds: 1, programs: 3, events: 500_000, kineto_events: 10_000 };

pub fn run(table: &mut Table, is_small: bool) -> Result<()> {
    let size = if is_small { SMALL } else { FULL };
    speed::run(table, size)?;
    speed::run_tenfold(table, size)?;
    peer::run(table, size)?;
    locks::run(table, size)?;
    predictions::run(table, size)
}

/// What the benchmarks read of `roctap critical-path --json`.
#[derive(Deserialize)]
struct Answer {
    length_ns: u64,
    predicted_length_ns: u64,
    partial: bool,
    by_name: Vec<Ranked>,
}

#[derive(Deserialize)]
struct Ranked {
    name: String,
    kind: String,
    count: u64,
    on_path_ns: u64,
    total_ns: u64,
}

impl Answer {
    fn of(input: &Path, options: &[&str]) -> Result<Self> {
        let json = process::capture(critical_path(input)?.arg("--json").args(options))?;
        serde_json::from_str(&json).context("cannot read the answer")
    }

    fn on_gpu(&self) -> impl Iterator<Item = &Ranked> {
        self.by_name.iter().filter(|row| matches!(&*row.kind, "kernel" | "copy"))
    }
}

fn critical_path(input: &Path) -> Result<Command> {
    let mut command = roctap("critical-path")?;
    command.arg(input);
    Ok(command)
}

/// Records a program on the virtual GPU into `output`, and gives what it printed.
fn record(output: &Path, profile: &str, program: &Path, args: &[&str]) -> Result<String> {
    let mut command = roctap("record")?;
    command.args(["--virtual-gpu", "--profile", profile, "-o"]).arg(output);
    process::capture(command.arg("--").arg(program).args(args))
}
