//! The changes as JSON. Scripts rely on these fields: add to them, and never rename one.

use std::collections::BTreeMap;
use std::io::{self, Write};

use roctap_analysis::diff::{Amount, Diff, Gate, Row, Section, Side, Verdict};
use serde::Serialize;

use super::{Inputs, verdict};
use crate::status::Status;
use crate::terminal::Json;

#[derive(Serialize)]
struct Changes<'a> {
    before: Run<'a>,
    after: Run<'a>,
    notes: &'a [String],
    gate: Option<Judgement<'a>>,
    sample_clock: Option<&'static str>,
    overall: Vec<Change<'a>>,
    #[serde(flatten)]
    tables: BTreeMap<&'static str, Vec<Change<'a>>>,
}

#[derive(Serialize)]
struct Run<'a> {
    input: &'a str,
    simulated: bool,
    ranks: u64,
    whole: bool,
}

#[derive(Serialize)]
struct Change<'a> {
    kind: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    domain: &'a str,
    name: &'a str,
    before: Option<Figures>,
    after: Option<Figures>,
    change_ns: i128,
    change_percent: Option<f64>,
}

#[derive(Serialize)]
struct Figures {
    calls: u64,
    total_ns: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    self_ns: Option<u64>,
    estimated: bool,
}

#[derive(Serialize)]
struct Judgement<'a> {
    outcome: &'static str,
    fail_above_percent: f64,
    gpu_floor_ns: u64,
    host_floor_ns: u64,
    judged: u64,
    excused: u64,
    regressions: Vec<Change<'a>>,
    doubts: Vec<String>,
}

pub fn write(
    out: &mut impl Write,
    diff: &Diff,
    inputs: &Inputs,
    notes: &[String],
    judged: Option<&(Gate, Verdict)>,
) -> io::Result<()> {
    let overall = Vec::from_iter(diff.overall());
    let tables = Section::ALL.into_iter().filter(|&it| it != Section::Run);
    let clock = if diff.weighs_wall_time { "wall" } else { "cpu" };
    let changes = Changes {
        before: run(&diff.sides[0], &inputs[0]),
        after: run(&diff.sides[1], &inputs[1]),
        notes,
        gate: judged.map(|(gate, verdict)| judgement(gate, verdict, inputs)),
        sample_clock: diff.rows(Section::Samples).next().map(|_| clock),
        overall: overall.iter().map(change).collect(),
        tables: tables.map(|it| (it.name(), diff.rows(it).map(change).collect())).collect(),
    };
    serde_json::to_writer_pretty(Json(&mut *out), &changes)?;
    writeln!(out)
}

fn run<'a>(Side { setting, flaws, .. }: &Side, input: &'a str) -> Run<'a> {
    Run { input, simulated: setting.is_simulated, ranks: setting.ranks, whole: flaws.is_empty() }
}

fn change(row: &Row) -> Change<'_> {
    let figures = |Amount { calls, total_ns, self_ns, is_estimated }| {
        let self_ns = (row.key.section == Section::Functions).then_some(self_ns);
        Figures { calls, total_ns, self_ns, estimated: is_estimated }
    };
    Change {
        kind: row.key.section.name(),
        domain: &row.key.domain,
        name: &row.key.name,
        before: row.before.map(figures),
        after: row.after.map(figures),
        change_ns: row.change_ns(),
        change_percent: row.percent(),
    }
}

fn judgement<'a>(gate: &Gate, verdict: &'a Verdict, inputs: &Inputs) -> Judgement<'a> {
    Judgement {
        outcome: match verdict::status(verdict) {
            Status::Success => "passed",
            Status::Regressed => "failed",
            _ => "undecided",
        },
        fail_above_percent: gate.percent,
        gpu_floor_ns: gate.floor_ns(Section::Kernels),
        host_floor_ns: gate.floor_ns(Section::Api),
        judged: verdict.judged,
        excused: verdict.excused,
        regressions: verdict.regressions.iter().map(change).collect(),
        doubts: verdict.doubts.iter().map(|doubt| verdict::explain(doubt, inputs)).collect(),
    }
}
