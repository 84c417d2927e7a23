//! The report as tables for a person. Notes come last, where a terminal leaves them in view.

use std::io::{self, Write};

use roctap_analysis::summary::{Open, ProcessSummary};
use roctap_analysis::{Api, Summary, Table};

use super::grid::{Page, duration, total};
use super::samples::Sampled;
use super::{functions, notes, sample_text, tree};
use crate::terminal::escape;

/// A table each, since HSA calls nest inside HIP calls and would be counted twice in one total.
const API_TITLES: [(Api, &str); 5] = [
    (Api::Hip, "HIP API calls"),
    (Api::Hsa, "HSA API calls"),
    (Api::Rccl, "RCCL API calls"),
    (Api::Roctx, "ROCTx API calls"),
    (Api::Other, "Other API calls"),
];

/// What to show.
#[derive(Clone, Copy)]
pub struct View {
    /// Call trees in place of tables.
    pub is_tree: bool,
    /// Every row, however many there are.
    pub shows_all: bool,
}

pub fn write(
    out: &mut impl Write,
    summary: &Summary,
    sampled: Option<&Sampled>,
    notes: &[String],
    view: View,
) -> io::Result<()> {
    if summary.simulated() {
        writeln!(out, "*** {} ***\n", notes::SIMULATED)?;
    }
    let page = &mut Page { out, shows_all: view.shows_all };
    // A choice of samples does not narrow the other tables, which would mislead beside them.
    let has_others = !sampled.is_some_and(Sampled::is_particular);
    if has_others && !view.is_tree {
        processes(page, summary)?;
    }
    sampled.iter().try_for_each(|sampled| sample_text::write(page, sampled))?;
    match (has_others, view.is_tree) {
        (true, true) => tree::write(page, summary)?,
        (true, false) => tables(page, summary)?,
        (false, _) => {}
    }
    notes.iter().try_for_each(|note| writeln!(out, "Note: {}", escape(note)))
}

fn tables(page: &mut Page, summary: &Summary) -> io::Result<()> {
    functions::write(page, summary)?;
    totals(page, "Kernels", &summary.kernels)?;
    totals(page, "Copies and memsets", &summary.copies)?;
    totals(page, "ROCTx ranges and marks", &summary.ranges)?;
    for (api, title) in API_TITLES {
        let mut table = Table::default();
        for ((domain, name), row) in summary.api.rows() {
            if Api::of_domain(domain) == api {
                table.merge(name.clone(), row);
            }
        }
        totals(page, title, &table)?;
    }
    open(page, "Open calls, which never returned", &summary.open_calls)?;
    open(page, "Open kernels, queued and never seen to finish", &summary.open_kernels)?;
    open(page, "Open ranges, which were never closed", &summary.open_ranges)
}

/// A launcher script runs many programs that have nothing to show, so those are only counted.
fn processes(page: &mut Page, summary: &Summary) -> io::Result<()> {
    let is_idle = |entry: &&ProcessSummary| {
        !entry.has_events && entry.complete && entry.lost_events == 0 && entry.damaged_chunks == 0
    };
    let (idle, shown): (Vec<_>, Vec<_>) = summary.processes.iter().partition(is_idle);
    let is_sampled = summary.sampled().next().is_some();
    let title = match idle.len() {
        0 => "Processes".into(),
        idle if is_sampled => format!("Processes (and {idle} more with no call or sample)"),
        idle => format!("Processes (and {idle} more with no call)"),
    };
    let mut headings =
        vec!["Pid", "Rank", "Calls", "Kernels", "Copies", "Lost", "State", "Program"];
    headings.splice(2..2, is_sampled.then_some("Samples"));
    let rows = shown.into_iter().map(|entry| {
        let state = match (entry.damaged_chunks, entry.complete) {
            (0, true) => "complete",
            (0, false) => "incomplete",
            (_, true) => "damaged",
            (_, false) => "incomplete, damaged",
        };
        let mut row = vec![
            entry.process.pid.to_string(),
            entry.process.rank.map_or("-".into(), |rank| rank.to_string()),
            entry.calls.saturating_add(entry.function_calls).to_string(),
            entry.kernels.to_string(),
            entry.copies.to_string(),
            entry.lost_events.to_string(),
            state.into(),
            entry.title(),
        ];
        row.splice(2..2, is_sampled.then(|| entry.samples().to_string()));
        row
    });
    page.table(&title, &headings, rows)
}

fn totals(page: &mut Page, title: &str, table: &Table) -> io::Result<()> {
    let whole = table.total();
    let rows = table.rows().into_iter().map(|(name, row)| {
        [
            row.calls.to_string(),
            total(row.total_ns, row.estimated_ns > 0),
            duration(row.mean_ns()),
            format!("{:.1}%", row.percent_of(&whole)),
            name.clone(),
        ]
    });
    page.table(title, &["Calls", "Total", "Mean", "Percent", "Name"], rows)
}

fn open(page: &mut Page, title: &str, listed: &[Open]) -> io::Result<()> {
    let rows = listed.iter().map(|Open { pid, thread, correlation_id, name, .. }| {
        [pid.to_string(), thread.to_string(), correlation_id.to_string(), name.clone()]
    });
    page.table(title, &["Pid", "Thread", "Correlation", "Name"], rows)
}
