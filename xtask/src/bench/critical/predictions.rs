//! `--what-if` against the same program with those kernels really shortened.

use std::fs;

use anyhow::{Context, Result, ensure};
use xtask::Build;
use xtask::script::{Call, FAMILIES, RANGE, Script, family_name};

use super::{Answer, Ranked, Size, record};
use crate::bench::Table;
use crate::bench::measures::{median, scratch};

const MOST_ERROR_PERCENT: f64 = 5.0;
/// The shortest kernel is this over the number of kernels, so each program has about a second of
/// them. In a shorter one, a single late wake-up of the virtual GPU is more than the target.
const UNITS_US: u64 = 120_000;

/// In nanoseconds. Of each program the quickest run counts, since noise only adds time.
struct Trial {
    before: f64,
    predicted: f64,
    /// What one would expect from a table of total times: all that is cut is saved.
    naive: f64,
    real: f64,
}

impl Trial {
    /// Each round has the answer with the what-if, and the length of a shortened run.
    fn new(rounds: &[(Answer, f64)], name: &str, factor: f64) -> Self {
        let answers = rounds.iter().map(|round| &round.0);
        let answer = answers.min_by_key(|answer| answer.length_ns).expect("there are rounds");
        let before = answer.length_ns as f64;
        Self {
            before,
            predicted: answer.predicted_length_ns as f64,
            naive: before - (1.0 - factor) * sum(answer, name, |row| row.total_ns) as f64,
            real: rounds.iter().map(|round| round.1).fold(f64::INFINITY, f64::min),
        }
    }

    fn error_percent(&self, estimate: f64) -> f64 {
        100.0 * (estimate - self.real).abs() / self.real
    }
}

fn sum(answer: &Answer, name: &str, of: fn(&Ranked) -> u64) -> u64 {
    answer.on_gpu().filter(|row| row.name.contains(name)).map(of).sum()
}

pub fn run(table: &mut Table, size: Size) -> Result<()> {
    let rounds = 2 * size.rounds - 1;
    let trials = (0..size.programs).map(|seed| random(seed, rounds));
    let trials = trials.collect::<Result<Vec<_>>>()?;
    let name = format!("{} random programs", trials.len());
    let error = |trial: &Trial| trial.error_percent(trial.predicted);
    let worst = |of: &dyn Fn(&Trial) -> f64| trials.iter().map(of).fold(0.0, f64::max);
    let saving = median(&trials, |trial| 100.0 * (1.0 - trial.real / trial.before));
    table.row(&name, saving, "% really saved, median", None);
    table.row(&name, median(&trials, error), "% error, median", None);
    table.row(&name, worst(&error), "% error, at worst", Some(MOST_ERROR_PERCENT));
    let naive = worst(&|trial| trial.error_percent(trial.naive));
    table.row("The same, from total times alone", naive, "% error, at worst", None);
    workload(table, rounds)
}

/// Halves the family that has the most time on the path.
fn random(seed: u64, rounds: usize) -> Result<Trial> {
    let run = |script: &Script| -> Result<_> {
        let dir = scratch()?;
        let (file, recording) = (dir.path().join("script"), dir.path().join("run"));
        fs::write(&file, script.to_string())?;
        let file = file.to_str().context("the build directory's name is not UTF-8")?;
        let readings = record(&recording, "critical-path", &Script::interpreter()?, &[file])?;
        let readings: Vec<f64> =
            readings.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
        ensure!(readings.len() == 2 * script.calls.len(), "seed {seed} did not run to its end");
        Ok((dir, recording, readings[readings.len() - 1] - readings[0]))
    };
    let kernels = Script::random(seed, 1).calls.into_iter();
    let kernels = kernels.filter(|call| matches!(call, Call::Kernel { .. })).count();
    let script = Script::random(seed, UNITS_US / kernels as u64);
    let (mut chosen, mut outcomes) = (None, Vec::new());
    for _ in 0..rounds {
        let (_dir, recording, _) = run(&script)?;
        let plain = Answer::of(&recording, &["--range", RANGE])?;
        let on_path = |family: &usize| sum(&plain, &family_name(*family), |row| row.on_path_ns);
        let family = *chosen.get_or_insert((0..FAMILIES).max_by_key(on_path).unwrap_or(0));
        let what_if = format!("{}=0.5", family_name(family));
        let answer = Answer::of(&recording, &["--range", RANGE, "--what-if", &what_if])?;
        outcomes.push((answer, run(&script.clone().scaled(family, 0.5))?.2));
    }
    Ok(Trial::new(&outcomes, &family_name(chosen.unwrap_or(0)), 0.5))
}

fn workload(table: &mut Table, rounds: usize) -> Result<()> {
    let program = Build::new("tests/programs/workload.hip").compile()?;
    let run = |consume_us: f64, options: &[&str]| {
        let dir = scratch()?;
        record(&dir.path().join("run"), "critical-path", &program, &[&consume_us.to_string()])?;
        Answer::of(&dir.path().join("run"), options)
    };
    for range in ["streams", "graph"] {
        for factor in [0.5, 0.0] {
            let what_if = format!("consume={factor}");
            let round = |_| {
                let answer = run(30_000.0, &["--range", range, "--what-if", &what_if])?;
                Ok((answer, run(30_000.0 * factor, &["--range", range])?.length_ns as f64))
            };
            let rounds = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
            let (trial, name) =
                (Trial::new(&rounds, "consume", factor), format!("Workload, {range}, {what_if}"));
            table.row(&name, (trial.before - trial.predicted) / 1e6, "ms saved, predicted", None);
            let error = trial.error_percent(trial.predicted);
            table.row(&name, error, "% error", Some(MOST_ERROR_PERCENT));
        }
    }
    Ok(())
}
