//! How busy each GPU was and how full, as tables and as JSON.

use std::cmp::Reverse;
use std::io;

use roctap_analysis::findings::GpuUse;
use roctap_analysis::memory::{DeviceMemory, Holder};
use roctap_analysis::summary::ProcessSummary;
use roctap_analysis::{Process, Summary};
use serde::Serialize;

use super::grid::{Page, duration, quantity, time, total};

const MAX_GPUS: usize = 16;
const MAX_HOLDERS: usize = 10;
const PLOT_COLUMNS: usize = 32;
const LEVELS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Each process's use of each GPU.
pub fn uses(summary: &Summary) -> impl Iterator<Item = (&ProcessSummary, &GpuUse)> {
    summary.processes.iter().flat_map(|it| it.diagnosis.gpus.iter().map(move |gpu| (it, gpu)))
}

/// How busy those were on average, or 0 with none.
pub fn mean_percent(summary: &Summary) -> f64 {
    uses(summary).map(|it| it.1.percent()).sum::<f64>() / uses(summary).count().max(1) as f64
}

/// Each process's memory on each GPU, with the highest peak first.
pub fn memories(summary: &Summary) -> Vec<(&ProcessSummary, &DeviceMemory)> {
    let all = summary
        .processes
        .iter()
        .flat_map(|it| it.diagnosis.memory.iter().map(move |own| (it, own)));
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|it| Reverse(it.1.peak_bytes));
    all
}

pub fn size(bytes: u64) -> String {
    quantity("bytes", bytes as f64)
}

pub fn write(page: &mut Page, summary: &Summary) -> io::Result<()> {
    let rows = uses(summary).map(|(entry, it)| {
        let figures = [
            total(it.busy_ns, it.is_estimated),
            duration(it.span_ns as f64),
            format!("{:.1}%", it.percent()),
        ];
        [&figures[..], &[place(&entry.process, it.gpu)]].concat()
    });
    let title = "GPU use, from its first kernel or copy to its last";
    page.table_of(MAX_GPUS, title, &["Busy", "Of", "Percent", "Where"], rows)?;

    let memories = memories(summary);
    let rows = memories.iter().map(|&(entry, it)| {
        let at_least = if it.is_partial { "~" } else { "" };
        [
            format!("{at_least}{}", size(it.peak_bytes)),
            size(it.final_bytes),
            plot(entry, it),
            place(&entry.process, it.gpu),
        ]
    });
    let headings = ["Peak", "At end", "Over the run", "Where"];
    page.table_of(MAX_GPUS, "Device memory in use", &headings, rows)?;

    let Some(&(ProcessSummary { process, .. }, highest)) = memories.first() else { return Ok(()) };
    let since_start = |ns: u64| ns.saturating_sub(process.start_ns);
    let rows = highest.live_at_peak.iter().map(|it| {
        [
            size(it.bytes()),
            it.count.to_string(),
            duration(since_start(it.first_ns) as f64),
            maker(it),
        ]
    });
    let title = format!(
        "Live at the peak of {}, {} into the run",
        place(process, highest.gpu),
        time(since_start(highest.peak_ns))
    );
    page.table_of(MAX_HOLDERS, &title, &["Bytes", "Blocks", "Since", "Made by"], rows)
}

pub fn place(process: &Process, gpu: u32) -> String {
    match process.rank {
        Some(rank) => format!("GPU {gpu} of rank {rank}"),
        None => format!("GPU {gpu} of process {}", process.pid),
    }
}

pub fn maker(Holder { call, range, .. }: &Holder) -> String {
    let call = call.as_deref().unwrap_or("an unrecorded call");
    range.as_ref().map_or(call.into(), |range| format!("{call} in {range}"))
}

/// The most that was in use in each part of the process's life.
fn plot(entry: &ProcessSummary, memory: &DeviceMemory) -> String {
    let start_ns = entry.process.start_ns;
    let last_ns = memory.timeline.last().map_or(0, |it| it.0.saturating_sub(start_ns));
    let length_ns = u128::from(entry.diagnosis.elapsed_ns.max(last_ns)) + 1;
    let column_of =
        |ns: u64| u128::from(ns.saturating_sub(start_ns)) * PLOT_COLUMNS as u128 / length_ns;
    let (mut points, mut level) = (memory.timeline.iter().peekable(), 0);
    let columns = (0..PLOT_COLUMNS as u128).map(|column| {
        let mut highest = level;
        while let Some(&(_, bytes)) = points.next_if(|it| column_of(it.0) <= column) {
            (level, highest) = (bytes, highest.max(bytes));
        }
        let eighths = (8 * u128::from(highest)).div_ceil(memory.peak_bytes.max(1).into());
        LEVELS[eighths.min(8) as usize]
    });
    columns.collect()
}

/// Two fields of the JSON report.
#[derive(Serialize)]
pub struct Fields<'a> {
    gpus: Vec<UseRow>,
    memory: Vec<MemoryRow<'a>>,
}

#[derive(Serialize)]
struct UseRow {
    pid: u32,
    rank: Option<u32>,
    gpu: u32,
    busy_ns: u64,
    span_ns: u64,
    busy_percent: f64,
    estimated: bool,
}

#[derive(Serialize)]
struct MemoryRow<'a> {
    pid: u32,
    rank: Option<u32>,
    gpu: u32,
    peak_bytes: u64,
    peak_ns: u64,
    final_bytes: u64,
    allocations: u64,
    partial: bool,
    live_at_peak: Vec<HolderRow<'a>>,
    timeline: Vec<Point>,
}

#[derive(Serialize)]
struct HolderRow<'a> {
    bytes: u64,
    count: u64,
    call: Option<&'a str>,
    range: Option<&'a str>,
    first_ns: u64,
}

#[derive(Serialize)]
struct Point {
    time_ns: u64,
    bytes: u64,
}

pub fn fields(summary: &Summary) -> Fields<'_> {
    let gpus = uses(summary).map(|(entry, it)| UseRow {
        pid: entry.process.pid,
        rank: entry.process.rank,
        gpu: it.gpu,
        busy_ns: it.busy_ns,
        span_ns: it.span_ns,
        busy_percent: it.percent(),
        estimated: it.is_estimated,
    });
    let memory = memories(summary).into_iter().map(|(entry, it)| MemoryRow {
        pid: entry.process.pid,
        rank: entry.process.rank,
        gpu: it.gpu,
        peak_bytes: it.peak_bytes,
        peak_ns: it.peak_ns,
        final_bytes: it.final_bytes,
        allocations: it.allocations,
        partial: it.is_partial,
        live_at_peak: it.live_at_peak.iter().map(holder_row).collect(),
        timeline: it.timeline.iter().map(|&(time_ns, bytes)| Point { time_ns, bytes }).collect(),
    });
    Fields { gpus: gpus.collect(), memory: memory.collect() }
}

fn holder_row(it: &Holder) -> HolderRow<'_> {
    let (call, range) = (it.call.as_deref(), it.range.as_deref());
    HolderRow { bytes: it.bytes(), count: it.count, call, range, first_ns: it.first_ns }
}
