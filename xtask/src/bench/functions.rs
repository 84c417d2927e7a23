//! The function tracer beside uftrace, on one instrumented binary.
//!
//! A round runs the program once under each tracer. Every run checks that all its calls were counted.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde::Deserialize;
use xtask::{Build, process, release_dir, setup};

use super::measures::{Callgrind, directory_bytes, median, scratch};
use super::tail::{self, Tail};
use super::{SCALES, Table, report};

/// In a run of the usual size.
const CALLS: u64 = 3_000_000;
/// For each of [`SCALES`].
const ROUNDS: [usize; 2] = [15, 3];

#[derive(Clone, Copy, PartialEq)]
enum Tracer {
    /// The hooks are glibc's, which only return.
    None,
    Uftrace,
    Timed,
    Summary,
    /// The default settings.
    Throttled,
    /// For valgrind, under which no call is short.
    AlwaysThrottled,
}

#[derive(Deserialize)]
struct Outcome {
    loop_ns: f64,
    loop_calls: f64,
    /// With those of the warm-up.
    calls: u64,
    tail: Tail,
    #[serde(skip)]
    reported_ns: f64,
    #[serde(skip)]
    bytes: u64,
}

impl Outcome {
    fn call_ns(&self) -> f64 {
        self.loop_ns / self.loop_calls
    }

    fn event_bytes(&self) -> f64 {
        self.bytes as f64 / (2 * self.calls) as f64
    }
}

struct Round {
    empty: Outcome,
    uftrace: Outcome,
    timed: Outcome,
    throttled: Outcome,
    summary: Outcome,
    timed_regions: Outcome,
    throttled_regions: Outcome,
}

fn program() -> Build {
    Build::new("xtask/src/bench/functions.c").flags(["-finstrument-functions"])
}

pub fn count_instructions(table: &mut Table) -> Result<()> {
    Functions::build()?.count_instructions(table)
}

pub fn run(table: &mut Table) -> Result<()> {
    let functions = Functions::build()?;
    for (scale, rounds) in SCALES.into_iter().zip(ROUNDS) {
        table.heading(&format!("{} million calls", scale * CALLS / 1_000_000));
        functions.time_calls(table, scale * CALLS, rounds)?;
        functions.watch_tails(table, scale * CALLS, rounds.min(7))?;
    }
    table.heading("Estimates");
    functions.check_estimates(table)
}

struct Functions {
    program: PathBuf,
    roctap: PathBuf,
}

impl Functions {
    fn build() -> Result<Self> {
        Ok(Self { program: program().compile()?, roctap: release_dir()?.join("roctap") })
    }

    fn count_instructions(&self, table: &mut Table) -> Result<()> {
        let program = program().flags(["-DQUICK_CLOCK"]).compile()?;
        let count = |tracer| -> Result<(f64, Callgrind, u64)> {
            let run = |loops| -> Result<(Callgrind, Outcome)> {
                let callgrind = Callgrind::new()?;
                let outcome =
                    self.run_in(callgrind.command(&program)?, tracer, &["calls", loops])?;
                Ok((callgrind, outcome))
            };
            // The difference leaves start-up out.
            let (few, many) = (run("30000")?, run("130000")?);
            let more = many.0.instructions()? - few.0.instructions()?;
            Ok((more / (many.1.loop_calls - few.1.loop_calls), many.0, many.1.calls))
        };
        let (empty, ..) = count(Tracer::None)?;
        table.row("Function with empty hooks", empty, "instructions", None);
        for (name, tracer, most) in [
            ("Timed function", Tracer::Timed, 285.0),
            ("Throttled function", Tracer::AlwaysThrottled, 130.0),
        ] {
            let (each, callgrind, calls) = count(tracer)?;
            // Only those before the throttling read the clock for certain.
            let clocked = if tracer == Tracer::Timed { calls } else { calls / 10 };
            table.row(name, each - empty, "extra instructions", callgrind.limit(most, clocked)?);
        }
        Ok(())
    }

    fn time_calls(&self, table: &mut Table, calls: u64, rounds: usize) -> Result<()> {
        let loops = &(calls / 3).to_string();
        let round = |_| {
            Ok(Round {
                empty: self.run(Tracer::None, &["calls", loops])?,
                timed: self.run(Tracer::Timed, &["calls", loops])?,
                uftrace: self.run(Tracer::Uftrace, &["calls", loops])?,
                throttled: self.run(Tracer::Throttled, &["calls", loops])?,
                summary: self.run(Tracer::Summary, &["calls", loops])?,
                timed_regions: self.run(Tracer::Timed, &["regions", loops])?,
                throttled_regions: self.run(Tracer::Throttled, &["regions", loops])?,
            })
        };
        let rounds = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
        let extra = |round: &Round, outcome: &Outcome| outcome.call_ns() - round.empty.call_ns();
        table.row("Function with empty hooks", median(&rounds, |r| r.empty.call_ns()), "ns", None);
        let uftrace = median(&rounds, |round| extra(round, &round.uftrace));
        table.row("Function under uftrace", uftrace, "extra ns", None);
        for (name, of, target) in [
            ("Timed function", (|round| &round.timed) as fn(&Round) -> &Outcome, Some(0.45)),
            ("Throttled function", |round| &round.throttled, Some(0.10)),
            ("Timed function, summary only", |round| &round.summary, None),
        ] {
            table.row(name, median(&rounds, |round| extra(round, of(round))), "extra ns", None);
            let share = median(&rounds, |r| extra(r, of(r)) / extra(r, &r.uftrace));
            table.row(name, share, "of uftrace's", target);
        }
        let timed = median(&rounds, |round| round.timed_regions.call_ns());
        table.row("Timed region, push and pop", timed, "ns", None);
        let throttled = median(&rounds, |round| round.throttled_regions.call_ns());
        table.row("Throttled region, push and pop", throttled, "ns", None);
        let ours = median(&rounds, |round| round.timed.event_bytes());
        table.row("Timeline", ours, "bytes an event", Some(8.0));
        let theirs = median(&rounds, |round| round.uftrace.event_bytes());
        table.row("uftrace's data", theirs, "bytes an event", None);
        Ok(())
    }

    /// With empty hooks, the tail is the machine's own.
    fn watch_tails(&self, table: &mut Table, calls: u64, rounds: usize) -> Result<()> {
        let mut runs = [
            ("Function with empty hooks", Tracer::None, Vec::new()),
            ("Function under uftrace", Tracer::Uftrace, Vec::new()),
            ("Timed function", Tracer::Timed, Vec::new()),
            ("Throttled function", Tracer::Throttled, Vec::new()),
        ];
        for _ in 0..rounds {
            for (_, tracer, tails) in &mut runs {
                tails.push(self.run(*tracer, &["tail", &calls.to_string()])?.tail);
            }
        }
        runs.iter().for_each(|(name, _, tails)| tail::show(table, name, tails));
        Ok(())
    }

    /// The program's clock covers the whole loop, hooks included.
    fn check_estimates(&self, table: &mut Table) -> Result<()> {
        for (call_ns, calls) in [("300", "1000000"), ("1000", "300000"), ("4000", "150000")] {
            let runs = (0..7).map(|_| self.run(Tracer::Throttled, &["steady", calls, call_ns]));
            let runs = runs.collect::<Result<Vec<_>>>()?;
            let error = median(&runs, |run| (run.reported_ns / run.loop_ns - 1.0).abs() * 100.0);
            table.row(&format!("Estimate for calls of {call_ns} ns"), error, "% off", Some(10.0));
        }
        Ok(())
    }

    fn run(&self, tracer: Tracer, arguments: &[&str]) -> Result<Outcome> {
        self.run_in(Command::new(&self.program), tracer, arguments)
    }

    fn run_in(&self, traced: Command, tracer: Tracer, arguments: &[&str]) -> Result<Outcome> {
        let scratch = scratch()?;
        let recording = scratch.path().join("run");
        let mut command = self.recorder(tracer, &recording)?;
        command.arg(traced.get_program()).args(traced.get_args()).args(arguments);
        for name in ["LD_LIBRARY_PATH", "LD_PRELOAD", "ROCP_TOOL_LIBRARIES"] {
            command.env_remove(name);
        }
        let mut outcome: Outcome = serde_json::from_str(&process::capture(&mut command)?)?;
        let delivered = match tracer {
            Tracer::None => return Ok(outcome),
            Tracer::Uftrace => calls_in_uftrace(&recording)?,
            _ => Self::read_report(tracer, &recording, &mut outcome)?,
        };
        ensure!(delivered == outcome.calls, "{delivered} of {} calls were counted", outcome.calls);
        outcome.bytes = directory_bytes(&recording)?;
        Ok(outcome)
    }

    /// A command that runs whatever is appended to it.
    fn recorder(&self, tracer: Tracer, recording: &Path) -> Result<Command> {
        let settings: &[&str] = match tracer {
            Tracer::None => return Ok(Command::new("env")),
            Tracer::Uftrace => {
                let mut uftrace = Command::new(setup::uftrace()?);
                uftrace.args(["record", "--no-libcall", "--no-event", "--data"]).arg(recording);
                return Ok(uftrace);
            }
            Tracer::Timed => &["--set=tracer.throttle_count=0"],
            Tracer::Summary => &["--set=tracer.throttle_count=0", "--set=tracer.summary_only=true"],
            Tracer::Throttled => &[],
            Tracer::AlwaysThrottled => &["--set=tracer.throttle_ns=1000000000"],
        };
        let mut roctap = Command::new(&self.roctap);
        roctap
            .args(["record", "--profile=functions", "-o"])
            .arg(recording)
            .args(settings)
            .arg("--");
        Ok(roctap)
    }

    /// Returns the count of calls, once it is sure that they were timed or throttled as meant.
    fn read_report(tracer: Tracer, recording: &Path, outcome: &mut Outcome) -> Result<u64> {
        let report = report::of(recording)?;
        let sum = |field| report::sum(&report, "/functions", field);
        let (calls, timed) = (sum("calls"), sum("timed_calls"));
        let is_as_meant = match tracer {
            Tracer::Timed | Tracer::Summary => timed == calls,
            _ => timed < calls / 4,
        };
        ensure!(is_as_meant, "{timed} of {calls} calls were timed");
        outcome.reported_ns = sum("self_ns") as f64;
        Ok(calls)
    }
}

fn calls_in_uftrace(recording: &Path) -> Result<u64> {
    let mut report = Command::new(setup::uftrace()?);
    report.args(["report", "--no-pager", "--output-fields=call", "--data"]).arg(recording);
    let calls = |line: &str| line.split_whitespace().next()?.parse::<u64>().ok();
    Ok(process::capture(&mut report)?.lines().filter_map(calls).sum())
}
