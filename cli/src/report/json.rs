//! The report as JSON. Scripts rely on these fields: add to them, and never rename one.

use std::io::{self, Write};

use roctap_analysis::summary::{Open, ProcessSummary};
use roctap_analysis::{Statistics, Summary, Table};
use serde::Serialize;

#[derive(Serialize)]
struct Report<'a> {
    simulated: bool,
    notes: &'a [String],
    processes: Vec<ProcessRow<'a>>,
    api: Vec<Row<'a>>,
    kernels: Vec<Row<'a>>,
    copies: Vec<CopyRow<'a>>,
    ranges: Vec<Row<'a>>,
    /// No bundled plugin records functions.
    functions: [Row<'a>; 0],
    open_calls: Vec<OpenRow<'a>>,
    open_kernels: Vec<OpenRow<'a>>,
    open_ranges: Vec<OpenRow<'a>>,
}

#[derive(Serialize)]
struct ProcessRow<'a> {
    pid: u32,
    parent_pid: u32,
    rank: Option<u32>,
    host: &'a str,
    program: &'a str,
    complete: bool,
    simulated: bool,
    lost_events: u64,
    damaged_chunks: u64,
    calls: u64,
    kernels: u64,
    copies: u64,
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
}

#[derive(Serialize)]
struct CopyRow<'a> {
    #[serde(flatten)]
    row: Row<'a>,
    bytes: Option<u64>,
}

#[derive(Serialize)]
struct OpenRow<'a> {
    pid: u32,
    thread: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    domain: Option<&'a str>,
    name: &'a str,
    correlation_id: u64,
    start_ns: u64,
}

pub fn write(out: &mut impl Write, summary: &Summary, notes: &[String]) -> io::Result<()> {
    let api = summary.api.rows().into_iter();
    let with_bytes = |row| CopyRow { bytes: copied_bytes(summary, &row), row };
    let report = Report {
        simulated: summary.simulated(),
        notes,
        processes: summary.processes.iter().map(process_row).collect(),
        api: api.map(|((domain, name), totals)| row(Some(domain), name, totals)).collect(),
        kernels: rows(&summary.kernels),
        copies: rows(&summary.copies).into_iter().map(with_bytes).collect(),
        ranges: rows(&summary.ranges),
        functions: [],
        open_calls: summary.open_calls.iter().map(open_row).collect(),
        open_kernels: summary.open_kernels.iter().map(open_row).collect(),
        open_ranges: summary.open_ranges.iter().map(open_row).collect(),
    };
    serde_json::to_writer_pretty(&mut *out, &report)?;
    writeln!(out)
}

fn copied_bytes(summary: &Summary, row: &Row) -> Option<u64> {
    summary.copied_bytes.get(row.name).copied()
}

fn process_row(entry: &ProcessSummary) -> ProcessRow<'_> {
    let process = &entry.process;
    ProcessRow {
        pid: process.pid,
        parent_pid: process.parent_pid,
        rank: process.rank,
        host: &process.host,
        program: &process.program,
        complete: entry.complete,
        simulated: process.simulated,
        lost_events: entry.lost_events,
        damaged_chunks: entry.damaged_chunks,
        calls: entry.calls,
        kernels: entry.kernels,
        copies: entry.copies,
    }
}

fn rows(table: &Table) -> Vec<Row<'_>> {
    table.rows().into_iter().map(|(name, totals)| row(None, name, totals)).collect()
}

fn row<'a>(domain: Option<&'a str>, name: &'a str, totals: &Statistics) -> Row<'a> {
    let Statistics { calls, total_ns, min_ns, max_ns, .. } = *totals;
    Row { domain, name, calls, total_ns, min_ns, max_ns }
}

fn open_row(open: &Open) -> OpenRow<'_> {
    let Open { pid, thread, ref domain, ref name, correlation_id, start_ns } = *open;
    OpenRow { pid, thread, domain: domain.as_deref(), name, correlation_id, start_ns }
}
