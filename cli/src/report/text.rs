//! The report as tables for a person. Notes come last, where a terminal leaves them in view.

use std::io::{self, Write};

use roctap_analysis::summary::{Open, ProcessSummary};
use roctap_analysis::{Api, Summary, Table};

use super::grid::{Page, duration, optional, total};
use super::samples::Sampled;
use super::{coverage, devices, endings, findings, functions, job, kernels, notes, samples, tree};
use crate::terminal::Tone;

/// A table each, since HSA calls nest inside HIP calls and would be counted twice in one total.
const API_TITLES: [(Api, &str); 6] = [
    (Api::Hip, "HIP API calls"),
    (Api::Hsa, "HSA API calls"),
    (Api::Rccl, "RCCL API calls"),
    (Api::Mpi, "MPI calls"),
    (Api::Roctx, "ROCTx API calls"),
    (Api::Other, "Other API calls"),
];

/// A job's other processes are only counted, so that its totals stay in view.
const MAX_PROCESSES: usize = 32;

const TOTALS: [&str; 5] = ["Calls", "Total", "Mean", "Percent", "Name"];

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
    let page = &mut Page::new(out, view.shows_all);
    if summary.simulated() {
        page.banner(notes::SIMULATED)?;
    }
    // A choice of samples does not narrow the other tables, which would mislead beside them.
    let has_others = !sampled.is_some_and(Sampled::is_particular);
    if has_others && !view.is_tree {
        processes(page, summary)?;
        coverage::write(page, summary)?;
        job::write(page, &summary.job)?;
    }
    sampled.iter().try_for_each(|sampled| samples::text::write(page, sampled))?;
    match (has_others, view.is_tree) {
        (true, true) => tree::write(page, summary)?,
        (true, false) => tables(page, summary)?,
        (false, _) => {}
    }
    notes.iter().try_for_each(|note| page.remark(Tone::Warning, "Note", note))
}

fn tables(page: &mut Page, summary: &Summary) -> io::Result<()> {
    functions::write(page, summary)?;
    totals(page, "Kernels", &summary.kernels)?;
    kernels::write(page, summary)?;
    copies(page, summary)?;
    devices::write(page, summary)?;
    job::transfers(page, &summary.job)?;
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
    open(page, "Open ranges, which were never closed", &summary.open_ranges)?;
    findings::write(page, summary)
}

/// A launcher script runs many programs that have nothing to show, so those are only counted. Of a
/// large job's processes, those in trouble come first, where they are not cut off.
fn processes(page: &mut Page, summary: &Summary) -> io::Result<()> {
    let is_whole = |entry: &&ProcessSummary| {
        entry.complete && entry.lost_events == 0 && entry.damaged_chunks == 0
    };
    let is_idle = |entry: &&ProcessSummary| !entry.has_events && is_whole(entry);
    let (idle, mut shown): (Vec<_>, Vec<_>) = summary.processes.iter().partition(is_idle);
    if shown.len() > page.limit(MAX_PROCESSES) {
        shown.sort_by_key(is_whole);
    }
    let is_sampled = summary.has_sampler();
    let title = match idle.len() {
        0 => "Processes".into(),
        idle if is_sampled => format!("Processes (and {idle} more with no call or sample)"),
        idle => format!("Processes (and {idle} more with no call)"),
    };
    let mut headings =
        vec!["Pid", "Rank", "Calls", "Kernels", "Copies", "Lost", "State", "Program"];
    headings.splice(2..2, is_sampled.then_some("Samples"));
    let rows = shown.into_iter().map(|entry| {
        let mut row = vec![
            entry.process.pid.to_string(),
            optional(entry.process.rank),
            entry.calls.saturating_add(entry.function_calls).to_string(),
            entry.kernels.to_string(),
            entry.copies.to_string(),
            entry.lost_events.to_string(),
            endings::state(entry),
            entry.title(),
        ];
        row.splice(2..2, is_sampled.then(|| entry.samples().to_string()));
        row
    });
    page.table_of(MAX_PROCESSES, &title, &headings, rows)
}

fn totals(page: &mut Page, title: &str, table: &Table) -> io::Result<()> {
    page.table(title, &TOTALS, totals_rows(table))
}

fn totals_rows(table: &Table) -> impl Iterator<Item = Vec<String>> {
    let whole = table.total();
    table.rows().into_iter().map(move |(name, row)| {
        vec![
            row.calls.to_string(),
            total(row.total_ns, row.estimated_ns > 0),
            duration(row.mean_ns()),
            format!("{:.1}%", row.percent_of(&whole)),
            name.clone(),
        ]
    })
}

/// What HIP's own kernels copy has no known size.
fn copies(page: &mut Page, summary: &Summary) -> io::Result<()> {
    let (title, table) = ("Copies and memsets", &summary.copies);
    if summary.copied_bytes.is_empty() {
        return totals(page, title, table);
    }
    let rows = totals_rows(table).zip(table.rows()).map(|(mut cells, (name, row))| {
        let moved = |&bytes| [job::bytes(bytes), job::rate(bytes, row.total_ns)];
        cells.splice(4..4, summary.copied_bytes.get(name).map_or(["-"; 2].map(Into::into), moved));
        cells
    });
    page.table(title, &[&TOTALS[..4], &["Bytes", "GB/s", "Name"]].concat(), rows)
}

fn open(page: &mut Page, title: &str, listed: &[Open]) -> io::Result<()> {
    let has_ranks = listed.iter().any(|it| it.rank.is_some());
    let rows = listed.iter().map(|Open { pid, rank, thread, correlation_id, name, .. }| {
        let mut row =
            vec![pid.to_string(), thread.to_string(), correlation_id.to_string(), name.clone()];
        row.splice(1..1, has_ranks.then(|| optional(*rank)));
        row
    });
    let mut headings = vec!["Pid", "Thread", "Correlation", "Name"];
    headings.splice(1..1, has_ranks.then_some("Rank"));
    page.table(title, &headings, rows)
}
