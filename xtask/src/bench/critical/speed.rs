//! The time and memory that `roctap critical-path` takes, and how they grow. Every answer is checked.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;

use super::job::Truth;
use super::{Answer, Size, critical_path, recording};
use crate::bench::Table;
use crate::bench::cost::Cost;
use crate::bench::measures::{instructions, median, scratch};

/// For ten million events.
const MOST_SECONDS: f64 = 10.0;
const MOST_GB: f64 = 1.5;
/// How often a round runs each of the smaller recordings, so that it spans as much of the noise.
const SMALL_RUNS: usize = 9;

struct Job {
    events: u64,
    file: PathBuf,
    output: PathBuf,
    truth: Truth,
}

/// What one job takes in one format.
struct Costs<'a> {
    job: &'a Job,
    instructions: f64,
    rounds: Vec<Cost>,
}

pub fn run(table: &mut Table, size: Size) -> Result<()> {
    let dir = scratch()?;
    let write = |events: u64| {
        let file = dir.path().join(format!("{events}.roctap"));
        let truth = recording::write(&file, events)?;
        anyhow::Ok(Job { events, output: file.with_extension("answer"), file, truth })
    };
    let jobs = [write(size.events / 100)?, write(size.events / 10)?, write(size.events)?];
    show(table, "text", &take_turns(&jobs, &[], size)?);
    for job in &jobs {
        ensure!(fs::read_to_string(&job.output)?.contains("model::"), "the text names no kernel");
    }
    show(table, "JSON", &take_turns(&jobs, &["--json"], size)?);
    jobs.iter().try_for_each(|job| check(&read(&job.output)?, &job.truth))?;

    let [.., largest] = &jobs;
    let mut command = critical_path(&largest.file)?;
    command.args(["--range", "step", "--what-if", "gemm=0.5"]);
    let cost = Cost::of(&mut command, &largest.output, size.rounds)?;
    let name = format!("{} events, steps, what-if", largest.events);
    table.row(&name, cost.seconds, "s", Some(MOST_SECONDS));
    table.row(&name, cost.peak_gb, "GB at its peak", Some(MOST_GB));
    Ok(())
}

/// One run, held to ten times the targets.
pub fn run_tenfold(table: &mut Table, size: Size) -> Result<()> {
    let events = 10 * size.events;
    let needed_gb = MOST_GB * events as f64 / 1e7;
    ensure!(
        available_gb()? > needed_gb,
        "the path of {events} events may take {needed_gb} GB of memory; free that, or pass --small"
    );
    let dir = scratch()?;
    let (file, output) = (dir.path().join("job.roctap"), dir.path().join("answer"));
    let truth = recording::write(&file, events)?;
    let cost = Cost::of(critical_path(&file)?.arg("--json"), &output, 1)?;
    check(&read(&output)?, &truth)?;
    let name = format!("{events} events, JSON");
    table.row(&name, cost.seconds, "s", Some(10.0 * MOST_SECONDS));
    table.row(&name, cost.peak_gb, "GB at its peak", Some(10.0 * MOST_GB));
    Ok(())
}

fn available_gb() -> Result<f64> {
    let memory = fs::read_to_string("/proc/meminfo")?;
    let line = memory.lines().find_map(|line| line.strip_prefix("MemAvailable:"));
    let kib = line.and_then(|line| line.trim().strip_suffix(" kB")?.parse::<f64>().ok());
    Ok(kib.context("/proc/meminfo does not say how much memory is available")? * 1024e-9)
}

/// The machine's speed drifts by more than n log n differs from n, so each round has every size.
fn take_turns<'a>(jobs: &'a [Job], options: &[&str], size: Size) -> Result<Vec<Costs<'a>>> {
    let mut all = Vec::new();
    for job in jobs {
        let instructions = instructions(critical_path(&job.file)?.args(options))?;
        all.push(Costs { job, instructions, rounds: Vec::new() });
    }
    for _ in 0..2 * size.rounds - 1 {
        for Costs { job, rounds, .. } in &mut all {
            let runs = if job.events == size.events { 1 } else { SMALL_RUNS };
            rounds.push(Cost::of(critical_path(&job.file)?.args(options), &job.output, runs)?);
        }
    }
    Ok(all)
}

fn show(table: &mut Table, format: &str, all: &[Costs]) {
    for (at, Costs { job, instructions, rounds }) in all.iter().enumerate() {
        let (name, cost) = (format!("{} events, {format}", job.events), Cost::typical(rounds));
        let is_largest = at + 1 == all.len();
        table.row(&name, cost.seconds, "s", is_largest.then_some(MOST_SECONDS));
        table.row(&name, cost.user_seconds, "s of user time", None);
        table.row(&name, cost.system_seconds, "s of system time", None);
        table.row(&name, instructions / job.truth.events as f64, "instructions an event", None);
        table.row(&name, cost.peak_gb, "GB at its peak", is_largest.then_some(MOST_GB));
        if at > 0 {
            show_growth(table, &name, &all[at - 1], &all[at]);
        }
    }
}

fn show_growth(table: &mut Table, name: &str, small: &Costs, large: &Costs) {
    let n_log_n = |it: &Costs| it.job.truth.events as f64 * (it.job.truth.events as f64).ln();
    let pairs: Vec<_> = small.rounds.iter().zip(&large.rounds).collect();
    let timed = |of: fn(&Cost) -> f64| median(&pairs, |(small, large)| of(large) / of(small));
    for (growth, what, target) in [
        (large.instructions / small.instructions, "instructions", Some(1.0)),
        (timed(|it| it.user_seconds), "user time", Some(1.0)),
        // In a virtual machine, a fresh page's cost depends on whether the host had taken it back.
        (timed(|it| it.user_seconds + it.system_seconds), "CPU time", None),
    ] {
        let share = growth * n_log_n(small) / n_log_n(large);
        table.row(name, share, &format!("of n log n, {what}"), target);
    }
}

pub fn read<T: DeserializeOwned>(file: &Path) -> Result<T> {
    Ok(serde_json::from_reader(BufReader::new(File::open(file)?))?)
}

pub fn check(answer: &Answer, truth: &Truth) -> Result<()> {
    let found = answer.on_gpu().fold((0, 0), |sum, it| (sum.0 + it.count, sum.1 + it.on_path_ns));
    let expected = (truth.gpu_events, truth.gpu_on_path_ns);
    ensure!(
        found == expected && !answer.partial,
        "the GPU's events and their time on the path are {found:?}, not {expected:?}"
    );
    Ok(())
}
