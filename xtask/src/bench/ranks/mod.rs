//! Whole jobs: whether reading them takes time linear in their size, and memory that does not grow
//! with their length. Every answer is checked.

pub mod checks;
pub mod job;
pub mod streams;
mod written;

use anyhow::Result;
use job::Shape;
use written::{Task, Written};

use super::Table;
use super::cost::Cost;
use super::measures::{instructions, median};

/// How much larger each job is than the one that it is compared with.
const FACTOR: u32 = 8;

/// The most that a byte of the larger job may cost, where one of the smaller costs 1.
const MOST_INSTRUCTIONS: f64 = 1.1;
const MOST_TIME: f64 = 1.25;

/// The most that a longer job may add to the peak memory, for each byte that it adds.
const MOST_MEMORY: f64 = 0.05;

struct Size {
    wide: Shape,
    widest: Shape,
    long: Shape,
    rounds: usize,
    /// In a small job, fixed costs and buffers that are still filling hide the rest.
    has_targets: bool,
}

const FULL: Size = Size {
    wide: Shape { ranks: 1024, steps: 20 },
    widest: Shape { ranks: 10_000, steps: 2 },
    long: Shape { ranks: 2, steps: 20_000 },
    rounds: 5,
    has_targets: true,
};
const SMALL: Size = Size {
    wide: Shape { ranks: 128, steps: 2 },
    widest: Shape { ranks: 256, steps: 1 },
    long: Shape { ranks: 2, steps: 80 },
    rounds: 1,
    has_targets: false,
};

pub fn run(table: &mut Table, is_small: bool) -> Result<()> {
    let size = if is_small { SMALL } else { FULL };
    wide(table, &size)?;
    widest(table, &size)?;
    long(table, &size)
}

fn wide(table: &mut Table, size: &Size) -> Result<()> {
    let jobs @ [few, many] = &with_fewer_ranks(size.wide)?;
    let count = |job: &Written| anyhow::Ok(instructions(&job.command(Task::Report)?)? / job.bytes);
    let (name, growth) = (many.name(Task::Report), count(many)? / count(few)?);
    table.row(&name, growth, "of linear, instructions", Some(MOST_INSTRUCTIONS));
    compare(table, Task::Report, jobs, size.rounds, size.has_targets)?;
    // The path sorts its events, and the export's time is much the file system's.
    compare(table, Task::CriticalPath, jobs, size.rounds.div_ceil(2), false)?;
    compare(table, Task::Parquet, jobs, size.rounds.div_ceil(2), false)
}

fn widest(table: &mut Table, size: &Size) -> Result<()> {
    let jobs @ [_, most] = &with_fewer_ranks(size.widest)?;
    compare(table, Task::Report, jobs, size.rounds, size.has_targets)?;
    for task in [Task::CriticalPath, Task::Parquet] {
        show(table, most, task, most.measure(task)?)?;
    }
    Ok(())
}

fn long(table: &mut Table, size: &Size) -> Result<()> {
    let short = Written::new(Shape { steps: size.long.steps / u64::from(FACTOR), ..size.long })?;
    let long = Written::new(size.long)?;
    for task in [Task::Report, Task::Parquet] {
        let (before, after) = (short.measure(task)?, long.measure(task)?);
        show(table, &short, task, before)?;
        show(table, &long, task, after)?;
        let share = (after.peak_gb - before.peak_gb) * 1e9 / (long.bytes - short.bytes);
        let target = size.has_targets.then_some(MOST_MEMORY);
        table.row(&long.name(task), share, "of added bytes, at its peak", target);
    }
    Ok(())
}

fn with_fewer_ranks(shape: Shape) -> Result<[Written; 2]> {
    Ok([Written::new(Shape { ranks: shape.ranks / FACTOR, ..shape })?, Written::new(shape)?])
}

/// Each round has both jobs, since the machine's speed drifts.
fn compare(
    table: &mut Table,
    task: Task,
    [small, large]: &[Written; 2],
    rounds: usize,
    has_target: bool,
) -> Result<()> {
    let round = |_| anyhow::Ok([small.measure(task)?, large.measure(task)?]);
    let rounds = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
    for (at, job) in [small, large].into_iter().enumerate() {
        show(table, job, task, Cost::typical(&Vec::from_iter(rounds.iter().map(|it| it[at]))))?;
    }
    let growth = |of: fn(&Cost) -> f64| {
        median(&rounds, |[few, many]| of(many) / of(few)) * small.bytes / large.bytes
    };
    let (name, target) = (large.name(task), has_target.then_some(MOST_TIME));
    table.row(&name, growth(|it| it.seconds), "of linear, time", target);
    table.row(
        &name,
        growth(|it| it.user_seconds + it.system_seconds),
        "of linear, CPU time",
        target,
    );
    Ok(())
}

/// No figure is given for a wrong answer.
fn show(table: &mut Table, job: &Written, task: Task, cost: Cost) -> Result<()> {
    checks::check(job, task)?;
    table.row(&job.name(task), cost.seconds, "s", None);
    table.row(&job.name(task), cost.peak_gb * 1e3, "MB at its peak", None);
    Ok(())
}
