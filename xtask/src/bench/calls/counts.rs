//! The instructions that the calling thread runs for a call.

use std::path::Path;

use anyhow::{Result, ensure};
use xtask::{Build, process, release_dir};

use super::driver::{self, Driver, Tool};
use crate::bench::Table;
use crate::bench::measures::{Callgrind, scratch};

const CALLS: [u64; 2] = [10_000, 100_000];

pub fn count_instructions(table: &mut Table) -> Result<()> {
    let driver = Driver::build(&["-DQUICK_CLOCK"])?;
    let count = |tool| Runs::of(|calls| driver.count(tool, calls));
    let alone = count(Tool::None)?.each_call(Callgrind::instructions)?;
    table.row("No tool, with the loop", alone, "instructions", None);
    // The first three limits are goals. The others stand a little above today's counts.
    for (tool, most) in [
        (Tool::Elsewhere, 0.0),
        (Tool::Stopped, 15.0),
        (Tool::Callback, 150.0),
        (Tool::FourCallbacks, 390.0),
        (Tool::RustPlugin, 365.0),
        (Tool::Buffer, 260.0),
        (Tool::Recorded, 320.0),
    ] {
        let runs = count(tool)?;
        let extra = runs.each_call(Callgrind::instructions)? - alone;
        table.row(tool.name(), extra, "extra instructions", runs.0[1].limit(most, CALLS[1])?);
    }
    count_through_preload(table)
}

/// A run for each of [`CALLS`].
struct Runs([Callgrind; 2]);

impl Runs {
    fn of(run: impl Fn(u64) -> Result<Callgrind>) -> Result<Self> {
        Ok(Self([run(CALLS[0])?, run(CALLS[1])?]))
    }

    /// The difference leaves start-up out, and the rounding what start-up differs by.
    fn each_call(&self, count: fn(&Callgrind) -> Result<f64>) -> Result<f64> {
        Ok(((count(&self.0[1])? - count(&self.0[0])?) / (CALLS[1] - CALLS[0]) as f64).round())
    }
}

fn count_through_preload(table: &mut Table) -> Result<()> {
    let runtime = Build::new("tests/programs/small_runtime.c").shared().compile()?;
    let program = Build::new("xtask/src/bench/calls/exported.c").flags([runtime]).compile()?;
    let alone = Runs::of(|calls| run_exported(&program, false, calls))?;
    let preloaded = Runs::of(|calls| run_exported(&program, true, calls))?;
    let extra = |count| anyhow::Ok(preloaded.each_call(count)? - alone.each_call(count)?);
    let name = "Not traced, through the preload";
    table.row(name, extra(Callgrind::instructions)?, "extra instructions", Some(3.0));
    table.row(name, extra(Callgrind::indirect_jumps)?, "extra jumps", Some(1.0));
    Ok(())
}

fn run_exported(program: &Path, is_preloaded: bool, calls: u64) -> Result<Callgrind> {
    let (callgrind, recording) = (Callgrind::new()?, scratch()?);
    let mut command = callgrind.command(program)?;
    driver::load(
        &mut command,
        if is_preloaded { Tool::Elsewhere } else { Tool::None },
        recording.path(),
    )?;
    if is_preloaded {
        command.env("LD_PRELOAD", release_dir()?.join("libroctap_preload.so"));
    }
    process::capture(command.arg(calls.to_string()))?;
    let has_started = recording.path().read_dir()?.next().is_some();
    ensure!(has_started == is_preloaded, "the tracer did not see the runtime");
    Ok(callgrind)
}
