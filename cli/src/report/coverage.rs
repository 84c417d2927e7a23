//! Says which part of a run was recorded: its windows, and what a flight recorder has dropped.

use std::io;

use roctap_analysis::Summary;
use roctap_analysis::summary::ProcessSummary;
use roctap_recording::read::{Coverage, Flight};
use roctap_recording::window::{Reasons, Window};
use serde::Serialize;

use super::grid::{self, Page};
use crate::terminal::counted;

/// The fields that this adds to a process's JSON.
#[derive(Serialize)]
pub struct Fields {
    running: bool,
    window_count: u64,
    windows: Vec<WindowRow>,
    paused_by: Vec<&'static str>,
    flight_recorder: Option<FlightRow>,
}

#[derive(Serialize)]
struct WindowRow {
    begin_ns: u64,
    end_ns: Option<u64>,
}

#[derive(Serialize)]
struct FlightRow {
    limit_bytes: u64,
    dropped_bytes: u64,
    whole_since_ns: u64,
}

/// `None` for the file of an importer or an earlier release, which does not say.
pub fn fields(entry: &ProcessSummary) -> Option<Fields> {
    let (coverage, windows) = (&entry.coverage, &entry.coverage.windows);
    let row = |Window { begin_ns, end_ns }| WindowRow { begin_ns, end_ns: end_ns.or(entry.end_ns) };
    let flight = |Flight { limit_bytes, dropped_bytes, whole_since_ns }| FlightRow {
        limit_bytes,
        dropped_bytes,
        whole_since_ns: whole_since_ns.max(entry.process.start_ns),
    };
    (*coverage != Coverage::default()).then(|| Fields {
        running: coverage.is_running,
        window_count: windows.count(),
        windows: windows.listed().map(row).collect(),
        paused_by: windows.reasons.names(),
        flight_recorder: coverage.flight.map(flight),
    })
}

/// One row for each process with events that was ever paused or has dropped any.
pub fn write(page: &mut Page, summary: &Summary) -> io::Result<()> {
    let is_partial = |entry: &&ProcessSummary| {
        entry.has_events && (entry.coverage.windows.has_pauses() || dropped_bytes(entry) > 0)
    };
    let rows = summary.processes.iter().filter(is_partial).map(|entry| {
        let windows = &entry.coverage.windows;
        let since_start = |ns: u64| duration(ns.saturating_sub(entry.process.start_ns));
        let last = windows.listed().last();
        let end_ns = last.and_then(|it| it.end_ns.or(entry.end_ns));
        let recorded = match (last.filter(|it| it.end_ns.is_none()), end_ns) {
            (None, _) => duration(windows.closed_ns()),
            (Some(open), Some(end_ns)) => {
                duration(windows.closed_ns().saturating_add(end_ns.saturating_sub(open.begin_ns)))
            }
            (Some(_), None) => "-".into(),
        };
        let pauses = Some(windows.all_reasons.names().join(", ")).filter(|it| !it.is_empty());
        let from_ns = windows.first_ns().map(|ns| ns.max(entry.coverage.whole_since_ns()));
        [
            entry.process.pid.to_string(),
            windows.count().to_string(),
            recorded,
            from_ns.map_or("-".into(), since_start),
            end_ns.map_or("-".into(), since_start),
            megabytes(dropped_bytes(entry)),
            pauses.unwrap_or("-".into()),
        ]
    });
    let headings = ["Pid", "Windows", "Recorded", "Kept from", "Until", "Dropped", "Paused by"];
    page.table("Recorded spans, from the start of each process", &headings, rows)
}

/// Why there is nothing, if no process ever left its pause.
pub fn stayed_paused(summary: &Summary) -> Option<String> {
    let all = || summary.processes.iter().map(|entry| &entry.coverage.windows);
    // A launcher that was there before `roctap ctl` stopped the job had nothing to record.
    let is_silent =
        |entry: &ProcessSummary| entry.coverage.windows.stayed_paused() || !entry.has_events;
    let reasons = all().filter(|it| it.stayed_paused()).map(|it| it.reasons).reduce(|a, b| a | b);
    reasons.filter(|_| summary.processes.iter().all(is_silent)).map(Reasons::explain_empty)
}

pub fn notes(summary: &Summary) -> Vec<String> {
    let processes = |count| counted(count, "process", "processes");
    let mut notes = Vec::new();
    let running = summary.sum(|entry| entry.coverage.is_running.into());
    if running > 0 {
        let count = counted(running, "process is", "processes are");
        notes.push(format!("{count} still running; this is what has been recorded so far"));
    }
    // The calls that pause and name are recorded regardless. With none, another note says this.
    if summary.has_events() {
        notes.extend(stayed_paused(summary));
    }
    let dropping = summary.sum(|entry| (dropped_bytes(entry) > 0).into());
    if dropping > 0 {
        let has_trees = summary.trees().any(|(entry, _)| dropped_bytes(entry) > 0);
        let trees =
            ". Call trees, and the totals that come from them, cover each thread's whole life";
        notes.push(format!(
            "the flight recorder dropped the oldest {} of {} on purpose, so this is the end of the run{}",
            megabytes(summary.sum(dropped_bytes)),
            processes(dropping),
            if has_trees { trees } else { "" },
        ));
    }
    notes
}

fn dropped_bytes(entry: &ProcessSummary) -> u64 {
    entry.coverage.flight.map_or(0, |flight| flight.dropped_bytes)
}

fn duration(ns: u64) -> String {
    grid::duration(ns as f64)
}

fn megabytes(bytes: u64) -> String {
    format!("{:.2} MB", bytes as f64 / f64::from(1 << 20))
}
