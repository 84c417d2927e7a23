//! The report as JSON. Scripts rely on these fields: add to them, and never rename one.

use std::collections::BTreeMap;
use std::io::{self, Write};

use roctap_analysis::summary::{Open, ProcessSummary};
use roctap_analysis::trees::{CallTree, Measured, Node, Role, Totals};
use roctap_analysis::{Callee, Statistics, Summary, Table};
use serde::{Serialize, Serializer};

use super::samples::Sampled;
use super::samples::json::Sampling;
use super::{coverage, damage, devices, endings, findings, job, kernels};

#[derive(Serialize)]
struct Report<'a> {
    simulated: bool,
    notes: &'a [String],
    findings: Vec<findings::Advice>,
    processes: Vec<ProcessRow<'a>>,
    api: Vec<Row<'a>>,
    kernels: Vec<KernelRow<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    launch_sites: Vec<kernels::json::SiteRow<'a>>,
    copies: Vec<CopyRow<'a>>,
    ranges: Vec<Row<'a>>,
    functions: Vec<FunctionRow<'a>>,
    call_trees: Vec<TreeRow<'a>>,
    open_calls: Vec<OpenRow<'a>>,
    open_kernels: Vec<OpenRow<'a>>,
    open_ranges: Vec<OpenRow<'a>>,
    #[serde(flatten)]
    devices: devices::Fields<'a>,
    sampling: Option<Sampling<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    communication: Vec<job::json::TransferRow<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<job::json::JobRows<'a>>,
}

#[derive(Serialize)]
struct ProcessRow<'a> {
    pid: u32,
    parent_pid: u32,
    rank: Option<u32>,
    host: &'a str,
    program: &'a str,
    label: Option<&'a str>,
    complete: bool,
    ending: Option<endings::Fields>,
    simulated: bool,
    lost_events: u64,
    damaged_chunks: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    damage: Option<damage::Fields>,
    calls: u64,
    function_calls: u64,
    kernels: u64,
    copies: u64,
    samples: u64,
    #[serde(flatten)]
    coverage: Option<coverage::Fields>,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    domain: Option<&'a str>,
    name: &'a str,
    calls: u64,
    total_ns: u64,
    min_ns: u64,
    max_ns: u64,
    timed_calls: u64,
    throttled: bool,
    estimated_ns: u64,
}

#[derive(Serialize)]
struct FunctionRow<'a> {
    name: &'a str,
    kind: &'static str,
    calls: u64,
    timed_calls: u64,
    total_ns: u64,
    self_ns: u64,
    throttled: bool,
    estimated_ns: u64,
    mean_ns: u64,
    min_ns: u64,
    max_ns: u64,
    deviation_ns: u64,
    open_calls: u64,
    near_threshold: bool,
    module: Option<String>,
    offset: Option<u64>,
    measurements: BTreeMap<&'a str, MeasurementRow>,
}

#[derive(Serialize)]
struct MeasurementRow {
    unit: &'static str,
    calls: u64,
    total: u64,
    #[serde(rename = "self")]
    own: u64,
    mean: f64,
    min: u64,
    max: u64,
    deviation: f64,
}

#[derive(Serialize)]
struct TreeRow<'a> {
    pid: u32,
    thread: u32,
    thread_name: &'a str,
    #[serde(serialize_with = "node_rows")]
    nodes: &'a [Node],
}

#[derive(Serialize)]
struct NodeRow<'a> {
    depth: u32,
    continued: u64,
    detached: bool,
    role: &'static str,
    #[serde(flatten)]
    row: FunctionRow<'a>,
}

#[derive(Serialize)]
struct KernelRow<'a> {
    #[serde(flatten)]
    row: Row<'a>,
    #[serde(flatten)]
    detail: kernels::json::Fields<'a>,
}

#[derive(Serialize)]
struct CopyRow<'a> {
    #[serde(flatten)]
    row: Row<'a>,
    bytes: Option<u64>,
    gb_per_s: Option<f64>,
}

#[derive(Serialize)]
struct OpenRow<'a> {
    pid: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    rank: Option<u32>,
    thread: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    domain: Option<&'a str>,
    name: &'a str,
    correlation_id: u64,
    start_ns: u64,
}

pub fn write(
    out: &mut impl Write,
    summary: &Summary,
    sampled: Option<&Sampled>,
    notes: &[String],
) -> io::Result<()> {
    let api = summary.api.rows().into_iter();
    let report = Report {
        simulated: summary.simulated(),
        notes,
        findings: findings::all(summary),
        processes: summary.processes.iter().map(process_row).collect(),
        api: api.map(|((domain, name), totals)| row(Some(domain), name, totals)).collect(),
        kernels: rows(&summary.kernels).into_iter().map(|row| kernel_row(summary, row)).collect(),
        launch_sites: kernels::json::sites(summary),
        copies: rows(&summary.copies).into_iter().map(|row| copy_row(summary, row)).collect(),
        ranges: rows(&summary.ranges),
        functions: summary.functions.rows().into_iter().map(function_row).collect(),
        call_trees: summary.trees().map(tree_row).collect(),
        open_calls: summary.open_calls.iter().map(open_row).collect(),
        open_kernels: summary.open_kernels.iter().map(open_row).collect(),
        open_ranges: summary.open_ranges.iter().map(open_row).collect(),
        devices: devices::fields(summary),
        sampling: sampled.map(Sampling::of),
        communication: job::json::transfers(&summary.job),
        job: job::json::job(&summary.job),
    };
    serde_json::to_writer_pretty(crate::terminal::Json(&mut *out), &report)?;
    writeln!(out)
}

fn kernel_row<'a>(summary: &'a Summary, row: Row<'a>) -> KernelRow<'a> {
    KernelRow { detail: kernels::json::fields(summary, row.name), row }
}

fn copy_row<'a>(summary: &Summary, row: Row<'a>) -> CopyRow<'a> {
    let bytes = summary.copied_bytes.get(row.name).copied();
    CopyRow { bytes, gb_per_s: bytes.and_then(|bytes| job::gb_per_s(bytes, row.total_ns)), row }
}

fn process_row(entry: &ProcessSummary) -> ProcessRow<'_> {
    let process = &entry.process;
    ProcessRow {
        pid: process.pid,
        parent_pid: process.parent_pid,
        rank: process.rank,
        host: &process.host,
        program: &process.program,
        label: entry.label.as_deref(),
        complete: entry.complete,
        ending: entry.ending.map(endings::fields),
        simulated: process.simulated,
        lost_events: entry.lost_events,
        damaged_chunks: entry.damaged_chunks,
        damage: entry.damage.as_ref().map(damage::fields),
        calls: entry.calls,
        function_calls: entry.function_calls,
        kernels: entry.kernels,
        copies: entry.copies,
        samples: entry.samples(),
        coverage: coverage::fields(entry),
    }
}

fn rows(table: &Table) -> Vec<Row<'_>> {
    table.rows().into_iter().map(|(name, totals)| row(None, name, totals)).collect()
}

fn row<'a>(domain: Option<&'a str>, name: &'a str, totals: &Statistics) -> Row<'a> {
    let Statistics { calls, total_ns, min_ns, max_ns, throttled, estimated_ns, .. } = *totals;
    let timed_calls = totals.timed_calls();
    Row { domain, name, calls, total_ns, min_ns, max_ns, timed_calls, throttled, estimated_ns }
}

fn function_row<'a>((callee, totals): (&'a Callee, &'a Totals)) -> FunctionRow<'a> {
    FunctionRow {
        name: &callee.name,
        kind: callee.kind.name(),
        calls: totals.calls,
        timed_calls: totals.timed_calls,
        total_ns: totals.total_ns,
        self_ns: totals.self_ns,
        throttled: totals.throttled,
        estimated_ns: totals.estimated_ns,
        mean_ns: totals.ended.mean_ns().round() as u64,
        min_ns: totals.ended.min_ns,
        max_ns: totals.ended.max_ns,
        deviation_ns: totals.ended.deviation_ns().round() as u64,
        open_calls: totals.open_calls,
        near_threshold: totals.is_near_threshold(),
        module: callee.place.as_ref().map(|(path, _)| path.display().to_string()),
        offset: callee.place.as_ref().map(|&(_, offset)| offset),
        measurements: totals
            .measurements
            .iter()
            .map(|it| (&*it.name, measurement_row(it)))
            .collect(),
    }
}

fn measurement_row(measured: &Measured) -> MeasurementRow {
    let Measured { total, own, values, .. } = *measured;
    MeasurementRow {
        unit: measured.unit(),
        calls: values.calls,
        total,
        own,
        mean: values.mean_ns(),
        min: values.min_ns,
        max: values.max_ns,
        deviation: values.deviation_ns(),
    }
}

fn tree_row<'a>((entry, tree): (&ProcessSummary, &'a CallTree)) -> TreeRow<'a> {
    let CallTree { thread, thread_name, nodes } = tree;
    TreeRow { pid: entry.process.pid, thread: *thread, thread_name, nodes }
}

/// Made one at a time, as a job may have millions.
fn node_rows<S: Serializer>(nodes: &[Node], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(nodes.iter().map(|node| NodeRow {
        depth: node.depth,
        continued: node.totals.continued,
        detached: node.is_detached,
        role: match node.role {
            Role::Exact => "exact",
            Role::Folded | Role::FoldedRecursive => "folded",
            Role::Gathering => "gathering",
        },
        row: function_row((&node.callee, &node.totals)),
    }))
}

fn open_row(open: &Open) -> OpenRow<'_> {
    let Open { pid, rank, thread, ref domain, ref name, correlation_id, start_ns } = *open;
    OpenRow { pid, rank, thread, domain: domain.as_deref(), name, correlation_id, start_ns }
}
