//! Runs `calls.c` under one kind of tool, and checks that the calls really were delivered.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use xtask::{Build, process, release_dir, workspace};

use crate::bench::measures::{Callgrind, directory_bytes, scratch};

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    None,
    Stopped,
    Callback,
    FourCallbacks,
    Buffer,
    /// The example that counts calls through the safe layer.
    RustPlugin,
    /// The bundled tracer, writing to disk.
    Recorded,
}

/// Nanoseconds an iteration of one loop, on one thread at a time and on two at once.
#[derive(Clone, Copy, Deserialize)]
pub struct Timing {
    pub alone_ns: f64,
    pub both_ns: f64,
}

/// One round of the loops in `calls.c`.
#[derive(Deserialize)]
pub struct Round {
    pub clock: Timing,
    pub call: Timing,
    pub mixed: Timing,
    pub control: Timing,
}

#[derive(Deserialize)]
pub struct Outcome {
    pub calls: u64,
    records: u64,
    is_wrapped: bool,
    #[serde(default)]
    pub rounds: Vec<Round>,
    #[serde(default)]
    pub peak_kib: [u64; 2],
    #[serde(skip)]
    pub recording_bytes: u64,
}

pub struct Driver {
    program: PathBuf,
    release: PathBuf,
}

impl Driver {
    pub fn build() -> Result<Self> {
        let release = release_dir()?;
        process::run(workspace::cargo().args([
            "build",
            "--release",
            "--quiet",
            "-p",
            "call-counter",
        ]))?;
        let program = Build::new("xtask/src/bench/calls/calls.c").host()?.compile()?;
        Ok(Self { program, release })
    }

    pub fn run(&self, tool: Tool, arguments: &[&str]) -> Result<Outcome> {
        self.run_in(Command::new(&self.program), tool, arguments)
    }

    /// The instructions that the calling thread runs for one call, loop included.
    pub fn instructions(&self, tool: Tool) -> Result<f64> {
        const CALLS: [u32; 2] = [100_000, 300_000];
        let count = |calls: u32| -> Result<f64> {
            let callgrind = Callgrind::new()?;
            self.run_in(callgrind.command(&self.program)?, tool, &["count", &calls.to_string()])?;
            let expected = match tool {
                Tool::Callback => 2 * u64::from(calls),
                Tool::FourCallbacks => 8 * u64::from(calls),
                _ => 0,
            };
            let callbacks = callgrind.calls_to("empty_callback")?;
            ensure!(callbacks == expected, "the callback ran {callbacks} times, not {expected}");
            callgrind.instructions()
        };
        // The difference leaves start-up out.
        Ok((count(CALLS[1])? - count(CALLS[0])?) / f64::from(CALLS[1] - CALLS[0]))
    }

    fn run_in(&self, mut command: Command, tool: Tool, arguments: &[&str]) -> Result<Outcome> {
        let recording = scratch()?;
        command.env_remove("LD_LIBRARY_PATH").env_remove("ROCP_TOOL_LIBRARIES");
        if tool == Tool::Recorded {
            command.env("ROCP_TOOL_LIBRARIES", self.release.join("libroctap_api_trace.so"));
            command.env("ROCTAP_OUTPUT", recording.path());
        }
        let said = recording.path().join("stderr");
        if tool == Tool::RustPlugin {
            command.env("ROCP_TOOL_LIBRARIES", self.release.join("libcall_counter.so"));
            command.stderr(fs::File::create(&said)?);
        }
        command.arg(match tool {
            Tool::None | Tool::Recorded | Tool::RustPlugin => "none",
            Tool::Stopped => "stopped",
            Tool::Callback => "callback",
            Tool::FourCallbacks => "four",
            Tool::Buffer => "buffer",
        });
        let mut outcome: Outcome =
            serde_json::from_str(&process::capture(command.args(arguments))?)?;

        ensure!(outcome.is_wrapped == (tool != Tool::None), "the table was wrapped wrongly");
        let delivered = match tool {
            Tool::Buffer => outcome.records,
            Tool::RustPlugin => {
                let said = fs::read_to_string(&said)?;
                let count = |line: &str| {
                    line.strip_prefix("call-counter:")?
                        .split_whitespace()
                        .next()?
                        .parse::<u64>()
                        .ok()
                };
                said.lines().filter_map(count).sum()
            }
            Tool::Recorded => {
                let mut report = Command::new(self.release.join("roctap"));
                let report =
                    process::capture(report.args(["report", "--json"]).arg(recording.path()))?;
                let report: Value = serde_json::from_str(&report)?;
                let rows = report["api"].as_array().context("the report has no api table")?;
                rows.iter().filter_map(|row| row["calls"].as_u64()).sum()
            }
            _ => outcome.calls,
        };
        ensure!(
            delivered == outcome.calls,
            "{delivered} of {} calls were delivered",
            outcome.calls
        );
        outcome.recording_bytes = directory_bytes(recording.path())?;
        Ok(outcome)
    }
}
