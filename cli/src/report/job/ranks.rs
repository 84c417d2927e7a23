//! The tables that set ranks, and their clocks, side by side.

use std::cmp::Reverse;
use std::io;

use roctap_analysis::Kind;
use roctap_analysis::job::{Basis, Clocks, Job, Rank, Spread, Times};

use super::{bytes, listed, verdict};
use crate::report::grid::{Page, duration, time, total};

/// How many ranks or clocks, and how many names of a kind, are shown unless all are asked for.
const MAX_RANKS: usize = 16;
const MAX_NAMES: usize = 10;

const SPREAD: [&str; 5] = ["Min", "Rank", "Mean", "Max", "Rank"];

type Figure = (&'static str, fn(&Times) -> u64);

const FIGURES: [Figure; 4] = [
    ("Elapsed", |it| it.elapsed_ns),
    ("Compute", |it| it.compute_ns),
    ("GPU", |it| it.gpu_ns),
    ("Communication", |it| it.communication_ns),
];

/// Where some are cut off, those that delay the others most come first.
pub fn each(page: &mut Page, job: &Job) -> io::Result<()> {
    let mut ranks = Vec::from_iter(&job.ranks);
    if ranks.len() > page.limit(MAX_RANKS) {
        ranks.sort_by_key(|it| Reverse(it.waits.delay_ns()));
    }
    let title = match job.ranks.len() as u64 {
        all if all == job.size => "Ranks".into(),
        some => format!("Ranks ({some} of at least {} have events)", job.size),
    };
    let more = ["Overlap", "Delay", "Sent", "Received", "CPUs", "GPUs", "Host"];
    let headings = [&["Rank"][..], &FIGURES.map(|it| it.0), &more].concat();
    let row = |rank: &Rank| {
        let Rank { times, waits, transfers, placement, .. } = rank;
        let mut row = vec![rank.rank.to_string(), duration(times.elapsed_ns as f64)];
        row.extend(FIGURES[1..].iter().map(|it| total(it.1(times), times.is_estimated)));
        let visible = placement.as_ref().map(|it| &it.visible_gpus).filter(|it| !it.is_empty());
        row.extend([
            times.overlap_percent().map_or("-".into(), |percent| format!("{percent:.1}%")),
            total(waits.delay_ns(), waits.is_estimated),
            bytes(transfers.sent_bytes),
            bytes(transfers.received_bytes),
            placement.as_ref().map_or("-".into(), |it| it.cpus.clone()),
            listed(&Vec::from_iter(rank.gpus.iter().copied())),
            visible.map_or(rank.host.clone(), |visible| format!("{} ({visible})", rank.host)),
        ]);
        row
    };
    page.table_of(MAX_RANKS, &title, &headings, ranks.into_iter().map(row))
}

pub fn times(page: &mut Page, job: &Job) -> io::Result<()> {
    let all = job.times();
    let more: [Figure; 3] = [
        ("  of it, with no kernel running", |it| it.exposed_ns),
        ("Transfers under kernels", |it| it.under_kernels_ns),
        ("Transfers under host code", |it| it.under_host_ns),
    ];
    let rows = FIGURES.into_iter().chain(more).filter(|it| it.1(&all) > 0).map(|(name, figure)| {
        let mut row =
            spread(&job.spread(|rank| figure(&rank.times)), all.is_estimated && name != "Elapsed");
        row.push(name.into());
        row
    });
    let title = match all.overlap_percent() {
        Some(percent) => {
            format!("Time per rank ({percent:.1}% of the time in flight overlaps compute)")
        }
        None => "Time per rank".into(),
    };
    page.table(&title, &[&SPREAD[..], &["Name"]].concat(), rows)
}

pub fn names(page: &mut Page, job: &Job) -> io::Result<()> {
    let tables: [(_, &[Kind]); 5] = [
        ("Functions and regions per rank", &[Kind::Function, Kind::Region]),
        ("Kernels per rank", &[Kind::Kernel]),
        ("Copies and memsets per rank", &[Kind::Copy]),
        ("ROCTx ranges per rank", &[Kind::Range]),
        ("API calls per rank", &[Kind::Api]),
    ];
    let headings = [&["Calls"][..], &SPREAD, &["Name"]].concat();
    tables.into_iter().try_for_each(|(title, kinds)| {
        let rows = job.names.iter().filter(|it| kinds.contains(&it.0.kind)).map(|(name, it)| {
            let calls = match (it.calls.min, it.calls.max) {
                (min, max) if min == max => min.to_string(),
                (min, max) => format!("{min}-{max}"),
            };
            [vec![calls], spread(&it.total_ns, it.is_estimated), vec![name.name.clone()]].concat()
        });
        page.table_of(MAX_NAMES, title, &headings, rows)
    })
}

fn spread(it: &Spread, is_estimated: bool) -> Vec<String> {
    let [min, mean, max] =
        [it.min, it.mean().round() as u64, it.max].map(|ns| total(ns, is_estimated));
    vec![min, it.min_rank.to_string(), mean, max, it.max_rank.to_string()]
}

/// Where some are cut off, the least certain come first.
pub fn clocks(page: &mut Page, clocks: &Clocks) -> io::Result<()> {
    let mut all = clocks.several();
    if all.len() > page.limit(MAX_RANKS) {
        all.sort_by_key(|it| Reverse(it.alignment.error_ns().unwrap_or(u64::MAX)));
    }
    let signed = |ns: i64| {
        format!("{}{}", if ns < 0 { "-" } else { "+" }, duration(ns.unsigned_abs() as f64))
    };
    let rows = all.into_iter().map(|it| {
        let basis = match it.basis {
            Basis::Pairs => "Unix time",
            Basis::Nothing => "nothing",
            other => other.name(),
        };
        [
            signed(it.offset_ns),
            signed(it.drift_ns),
            signed(it.correction_ns),
            it.alignment.error_ns().map_or("unknown".into(), time),
            basis.into(),
            listed(&it.ranks),
            it.host.clone(),
        ]
    });
    let headings = ["Offset", "Drift", "Correction", "Error", "Basis", "Ranks", "Host"];
    page.table_of(MAX_RANKS, &format!("Clocks ({})", verdict::error(clocks)), &headings, rows)
}
