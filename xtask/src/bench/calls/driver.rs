//! Runs `calls.c` under one kind of tool, and checks that the calls really were delivered.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde::Deserialize;
use xtask::{Build, process, release_dir, workspace};

use crate::bench::measures::{Callgrind, cached_bytes, directory_bytes, scratch};
use crate::bench::report;
use crate::bench::tail::Tail;

pub const SOURCE: &str = "xtask/src/bench/calls/calls.c";

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    None,
    /// The bundled tracer, with a filter that keeps only another function.
    Elsewhere,
    Stopped,
    Callback,
    FourCallbacks,
    Buffer,
    /// The example that counts calls through the safe layer.
    RustPlugin,
    /// The bundled tracer, writing to disk.
    Recorded,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "No tool",
            Self::Elsewhere => "Not traced, through a table",
            Self::Stopped => "Context stopped",
            Self::Callback => "Empty callback, enter and exit",
            Self::FourCallbacks => "Four tools with callbacks",
            Self::Buffer => "Lossless buffer",
            Self::RustPlugin => "Counted by a plugin in safe Rust",
            Self::Recorded => "Recorded to disk",
        }
    }

    /// What the program calls it, and how often a call reaches one of the program's callbacks.
    fn in_program(self) -> (&'static str, u64) {
        match self {
            Self::None | Self::Elsewhere | Self::Recorded | Self::RustPlugin => ("none", 0),
            Self::Stopped => ("stopped", 0),
            Self::Callback => ("callback", 2),
            Self::FourCallbacks => ("four", 8),
            Self::Buffer => ("buffer", 0),
        }
    }
}

/// Nanoseconds an iteration of one loop, on one thread at a time and on two at once.
#[derive(Clone, Copy, Deserialize)]
pub struct Timing {
    pub alone_ns: f64,
    pub both_ns: f64,
    pub both_cpu_ns: f64,
}

/// One round of the loops in `rounds.h`.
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
    callbacks: u64,
    records: u64,
    is_wrapped: bool,
    #[serde(default)]
    pub rounds: Vec<Round>,
    pub tail: Option<Tail>,
    #[serde(default)]
    pub peak_kib: [u64; 2],
    #[serde(skip)]
    pub recording_bytes: u64,
    /// Of those, in the page cache. Only a run for memory has it.
    #[serde(skip)]
    pub cached_bytes: u64,
}

impl Outcome {
    pub fn of(command: &mut Command, tool: Tool, mode: &str, numbers: &[u64]) -> Result<Self> {
        command.args([tool.in_program().0, mode]).args(numbers.iter().map(u64::to_string));
        Ok(serde_json::from_str(&process::capture(command)?)?)
    }

    pub fn call_bytes(&self) -> f64 {
        self.recording_bytes as f64 / self.calls as f64
    }
}

pub struct Driver(PathBuf);

impl Driver {
    pub fn build(flags: &[&str]) -> Result<Self> {
        let program = Build::new(SOURCE).flags(flags).host()?.compile()?;
        Ok(Self(program))
    }

    pub fn run(&self, tool: Tool, mode: &str, numbers: &[u64]) -> Result<Outcome> {
        let outcome = run_checked(Command::new(&self.0), tool, mode, numbers)?;
        check_callbacks(tool, outcome.calls, outcome.callbacks)?;
        Ok(outcome)
    }

    pub fn count(&self, tool: Tool, calls: u64) -> Result<Callgrind> {
        let callgrind = Callgrind::new()?;
        run_checked(callgrind.command(&self.0)?, tool, "count", &[calls])?;
        check_callbacks(tool, calls, callgrind.calls_to("empty_callback")?)?;
        Ok(callgrind)
    }
}

fn check_callbacks(tool: Tool, calls: u64, callbacks: u64) -> Result<()> {
    let expected = calls * tool.in_program().1;
    ensure!(callbacks == expected, "the callback ran {callbacks} times, not {expected}");
    Ok(())
}

/// Has a command load the tool, if that is a library, and leave what it finds in `dir`.
pub fn load(command: &mut Command, tool: Tool, dir: &Path) -> Result<()> {
    command.env_remove("LD_LIBRARY_PATH").env_remove("ROCP_TOOL_LIBRARIES");
    let library = match tool {
        Tool::Elsewhere | Tool::Recorded => "libroctap_api_trace.so",
        Tool::RustPlugin => {
            let build = ["build", "--release", "--quiet", "-p", "call-counter"];
            process::run(workspace::cargo().args(build))?;
            command.stderr(fs::File::create(dir.join("stderr"))?);
            "libcall_counter.so"
        }
        _ => return Ok(()),
    };
    command.env("ROCP_TOOL_LIBRARIES", release_dir()?.join(library)).env("ROCTAP_OUTPUT", dir);
    command.envs((tool == Tool::Elsewhere).then_some(("ROCTAP_INCLUDE", "hipGetDeviceCount")));
    Ok(())
}

fn run_checked(mut command: Command, tool: Tool, mode: &str, numbers: &[u64]) -> Result<Outcome> {
    let dir = scratch()?;
    load(&mut command, tool, dir.path())?;
    let mut outcome = Outcome::of(&mut command, tool, mode, numbers)?;
    outcome.recording_bytes = directory_bytes(dir.path())?;
    if mode == "memory" && tool == Tool::Recorded {
        outcome.cached_bytes = cached_bytes(dir.path())?;
    }
    let is_traced = !matches!(tool, Tool::None | Tool::Elsewhere);
    ensure!(outcome.is_wrapped == is_traced, "the table was wrapped wrongly");
    let delivered = match tool {
        Tool::Buffer => outcome.records,
        Tool::RustPlugin => calls_counted(&fs::read_to_string(dir.path().join("stderr"))?),
        Tool::Recorded => report::sum(&report::of(dir.path())?, "/api", "calls"),
        _ => {
            let has_started = outcome.recording_bytes > 0;
            ensure!(has_started == (tool == Tool::Elsewhere), "the tracer did not see the table");
            return Ok(outcome);
        }
    };
    ensure!(delivered == outcome.calls, "{delivered} of {} calls were delivered", outcome.calls);
    Ok(outcome)
}

fn calls_counted(said: &str) -> u64 {
    let count = |line: &str| {
        line.strip_prefix("call-counter:")?.split_whitespace().next()?.parse::<u64>().ok()
    };
    said.lines().filter_map(count).sum()
}
