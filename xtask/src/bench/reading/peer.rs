//! uftrace's report and timeline of the instrumented program.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use xtask::setup;

use super::input::run_functions;
use crate::bench::cost::Cost;
use crate::bench::measures::scratch;

pub struct Uftrace {
    pub calls: u64,
    home: TempDir,
}

impl Uftrace {
    pub fn record(calls: u64) -> Result<Self> {
        let mut new = Self { calls, home: scratch()? };
        new.calls =
            run_functions(new.command("record")?.args(["--no-libcall", "--no-event"]), calls)?;
        Ok(new)
    }

    pub fn report(&self, runs: usize) -> Result<Cost> {
        let cost = Cost::of(&mut self.command("report")?, &self.output(), runs)?;
        let calls = |line: &str| line.split_whitespace().nth_back(1)?.parse::<u64>().ok();
        self.check(fs::read_to_string(self.output())?.lines().filter_map(calls).sum())?;
        Ok(cost)
    }

    /// Also gives the size of the timeline.
    pub fn dump(&self) -> Result<(Cost, u64)> {
        let cost = Cost::of(self.command("dump")?.arg("--chrome"), &self.output(), 1)?;
        let mut begins = 0;
        for line in BufReader::new(File::open(self.output())?).lines() {
            begins += u64::from(line?.contains(r#""ph":"B""#));
        }
        self.check(begins)?;
        Ok((cost, fs::metadata(self.output())?.len()))
    }

    fn check(&self, found: u64) -> Result<()> {
        ensure!(found == self.calls, "uftrace shows {found} of {} calls", self.calls);
        Ok(())
    }

    fn command(&self, verb: &str) -> Result<Command> {
        let mut command = Command::new(setup::uftrace()?);
        command.args([verb, "--no-pager", "--data"]).arg(self.home.path().join("run"));
        command.env_remove("LD_LIBRARY_PATH");
        Ok(command)
    }

    fn output(&self) -> PathBuf {
        self.home.path().join("output")
    }
}
