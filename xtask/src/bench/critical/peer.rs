//! `roctap critical-path` against HolisticTraceAnalysis, on one Kineto trace.

use std::collections::HashSet;
use std::fs;
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;
use xtask::{process, root, setup};

use super::speed::{check, read};
use super::{Size, critical_path, kineto};
use crate::bench::Table;
use crate::bench::cost::measure;
use crate::bench::measures::{median, scratch};

const LEAST_SPEED_UP: f64 = 20.0;

/// What `peer.py` prints.
#[derive(Deserialize)]
struct Peer {
    seconds: f64,
    correlation_ids: HashSet<u64>,
}

#[derive(Deserialize)]
struct Steps {
    path: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    kind: String,
    correlation_id: u64,
}

pub fn run(table: &mut Table, size: Size) -> Result<()> {
    let dir = scratch()?;
    let (file, output) = (dir.path().join("job.json"), dir.path().join("answer"));
    let truth = kineto::write(&file, size.kineto_events)?;
    let mut python = Command::new("python3");
    python.env("PYTHONPATH", setup::holistic_trace_analysis()?);
    python.args(["-S", "-W", "ignore"]).arg(root().join("xtask/src/bench/critical/peer.py"));
    python.arg(&file);
    let mut rounds = Vec::new();
    for _ in 0..size.rounds {
        let theirs: Peer = serde_json::from_str(&process::capture(&mut python)?)?;
        rounds.push((measure(critical_path(&file)?.arg("--json"), &output)?, theirs));
    }
    check(&read(&output)?, &truth)?;
    let on_gpu = read::<Steps>(&output)?.path.into_iter();
    let on_gpu = on_gpu.filter(|step| matches!(&*step.kind, "kernel" | "copy"));
    let ours = HashSet::from_iter(on_gpu.map(|step| step.correlation_id));
    let theirs = &rounds[0].1.correlation_ids;

    table.row("Kineto trace", fs::metadata(&file)?.len() as f64 / 1e6, "MB", None);
    table.row("roctap", median(&rounds, |round| round.0.seconds), "s", None);
    table.row("HolisticTraceAnalysis", median(&rounds, |round| round.1.seconds), "s", None);
    let share = median(&rounds, |(ours, theirs)| ours.seconds / theirs.seconds);
    table.row("Against it", share, "of the time it takes", Some(1.0 / LEAST_SPEED_UP));
    for (name, count) in [
        ("On both paths", ours.intersection(theirs).count()),
        ("Only on our path", ours.difference(theirs).count()),
        ("Only on its path", theirs.difference(&ours).count()),
    ] {
        table.row(name, count as f64, "kernels and copies", None);
    }
    Ok(())
}
