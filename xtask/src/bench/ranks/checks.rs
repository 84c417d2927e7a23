//! Compares what roctap says of a job with what was written.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use xtask::process;
use xtask::queries::Engine;

use super::job::{HALO_BYTES, RANKS_PER_HOST, SLOW_KERNEL, Shape, Totals};
use super::written::{Task, Written};
use crate::bench::report::sum;

/// However many ranks there are.
const MOST_LINES: usize = 500;

/// Of the task's latest run.
pub fn check(job: &Written, task: Task) -> Result<()> {
    let json = |task| -> Result<Value> {
        Ok(serde_json::from_str(&process::capture(job.command(task)?.arg("--json"))?)?)
    };
    if task == Task::Parquet {
        return Engine::DuckDb.check_totals(&job.export(), &json(Task::Report)?).map(drop);
    }
    let text = fs::read_to_string(job.output())?;
    let (name, lines) = (job.name(task), text.lines().count());
    ensure!(lines <= MOST_LINES, "{name} has {lines} lines");
    ensure!(text.contains(SLOW_KERNEL), "{name} does not name the slow kernel:\n{text}");
    if task == Task::Report {
        check_report(job, &json(task)?)
    } else {
        check_path(job, &json(task)?)
    }
}

pub fn check_totals(report: &Value, totals: &Totals) -> Result<()> {
    let found = Totals {
        calls: sum(report, "/api", "calls"),
        calls_ns: sum(report, "/api", "total_ns"),
        kernels: sum(report, "/kernels", "calls"),
        kernels_ns: sum(report, "/kernels", "total_ns"),
        copies: sum(report, "/copies", "calls"),
        ranges: sum(report, "/ranges", "calls"),
        functions: sum(report, "/functions", "timed_calls"),
    };
    ensure!(found == *totals, "the report has {found:?}, not {totals:?}");
    Ok(())
}

fn check_report(Written { shape, totals, .. }: &Written, report: &Value) -> Result<()> {
    check_totals(report, totals)?;

    let (Shape { ranks, steps }, job) = (*shape, &report["job"]);
    let found = json!([
        job["straggler"]["rank"],
        job["straggler"]["causes"][0]["name"],
        // One clock is not listed.
        job["clocks"].as_array().map(|clocks| clocks.len().max(1)),
        sum(job, "/matrix", "bytes"),
    ]);
    let (hosts, halos) = (ranks.div_ceil(RANKS_PER_HOST), u64::from(ranks) * steps);
    let expected = json!([shape.slow_rank(), SLOW_KERNEL, hosts, halos * HALO_BYTES]);
    ensure!(found == expected, "straggler, cause, clocks and bytes are {found}, not {expected}");
    Ok(())
}

/// The path could pass through any rank, and has all of the slow kernel.
fn check_path(Written { shape, .. }: &Written, answer: &Value) -> Result<()> {
    let mut names = answer["by_name"].as_array().into_iter().flatten();
    let slow = names.find(|row| row["name"] == SLOW_KERNEL).unwrap_or(&Value::Null);
    let ranks = answer["by_rank"].as_array().map(Vec::len);
    let found = json!([answer["process"]["rank"], ranks, slow["count"], slow["on_path_ns"]]);
    let expected = json!([shape.slow_rank(), shape.ranks, shape.steps, slow["total_ns"]]);
    ensure!(
        found == expected,
        "rank, ranks, slow kernels and their time are {found}, not {expected}"
    );
    Ok(())
}
