//! The report as tables for a person. Notes come last, where a terminal leaves them in view.

use std::io::{self, Write};

use roctap_analysis::summary::{Open, ProcessSummary};
use roctap_analysis::{Api, Summary, Table};

use super::{grid, notes};
use crate::terminal::escape;

/// A table each, since HSA calls nest inside HIP calls and would be counted twice in one total.
const API_TITLES: [(Api, &str); 5] = [
    (Api::Hip, "HIP API calls"),
    (Api::Hsa, "HSA API calls"),
    (Api::Rccl, "RCCL API calls"),
    (Api::Roctx, "ROCTx API calls"),
    (Api::Other, "Other API calls"),
];

pub fn write(out: &mut impl Write, summary: &Summary, notes: &[String]) -> io::Result<()> {
    if summary.simulated() {
        writeln!(out, "*** {} ***\n", notes::SIMULATED)?;
    }
    processes(out, summary)?;
    totals(out, "Kernels", &summary.kernels)?;
    totals(out, "Copies and memsets", &summary.copies)?;
    totals(out, "ROCTx ranges and marks", &summary.ranges)?;
    for (api, title) in API_TITLES {
        let mut table = Table::default();
        for ((domain, name), row) in summary.api.rows() {
            if Api::of_domain(domain) == api {
                table.merge(name.clone(), row);
            }
        }
        totals(out, title, &table)?;
    }
    open(out, "Open calls, which never returned", &summary.open_calls)?;
    open(out, "Open kernels, queued and never seen to finish", &summary.open_kernels)?;
    open(out, "Open ranges, which were never closed", &summary.open_ranges)?;
    notes.iter().try_for_each(|note| writeln!(out, "Note: {}", escape(note)))
}

/// A launcher script runs many programs that have nothing to show, so those are only counted.
fn processes(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    let is_idle = |entry: &&ProcessSummary| {
        !entry.has_events && entry.complete && entry.lost_events == 0 && entry.damaged_chunks == 0
    };
    let (idle, shown): (Vec<_>, Vec<_>) = summary.processes.iter().partition(is_idle);
    let title = match idle.len() {
        0 => "Processes".into(),
        idle => format!("Processes (and {idle} more with no call)"),
    };
    let headings = ["Pid", "Rank", "Calls", "Kernels", "Copies", "Lost", "State", "Program"];
    let rows = shown.into_iter().map(|entry| {
        let state = match (entry.damaged_chunks, entry.complete) {
            (0, true) => "complete",
            (0, false) => "incomplete",
            (_, true) => "damaged",
            (_, false) => "incomplete, damaged",
        };
        [
            entry.process.pid.to_string(),
            entry.process.rank.map_or("-".into(), |rank| rank.to_string()),
            entry.calls.to_string(),
            entry.kernels.to_string(),
            entry.copies.to_string(),
            entry.lost_events.to_string(),
            state.into(),
            entry.process.program.clone(),
        ]
    });
    grid::write(out, &title, headings, rows)
}

fn totals(out: &mut impl Write, title: &str, table: &Table) -> io::Result<()> {
    let whole = table.total();
    let rows = table.rows().into_iter().map(|(name, row)| {
        [
            row.calls.to_string(),
            duration(row.total_ns as f64),
            duration(row.mean_ns()),
            format!("{:.1}%", row.percent_of(&whole)),
            name.clone(),
        ]
    });
    grid::write(out, title, ["Calls", "Total", "Mean", "Percent", "Name"], rows)
}

fn open(out: &mut impl Write, title: &str, listed: &[Open]) -> io::Result<()> {
    let rows = listed.iter().map(|Open { pid, thread, correlation_id, name, .. }| {
        [pid.to_string(), thread.to_string(), correlation_id.to_string(), name.clone()]
    });
    grid::write(out, title, ["Pid", "Thread", "Correlation", "Name"], rows)
}

fn duration(ns: f64) -> String {
    match ns {
        ..1e3 => format!("{ns:.0} ns"),
        ..1e6 => format!("{:.2} us", ns / 1e3),
        ..1e9 => format!("{:.2} ms", ns / 1e6),
        _ => format!("{:.2} s ", ns / 1e9),
    }
}
