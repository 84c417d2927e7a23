//! The size of the HTML report, and the time to write it and to open it. The page must account for
//! every event.

use std::fs;

use anyhow::{Result, ensure};
use serde::Deserialize;
use xtask::{browser, process};

use super::input::{Input, Kind};
use super::{Bench, LOADED_EVENTS, USUAL_EVENTS, title};
use crate::bench::Table;
use crate::bench::measures::median;
use crate::bench::ranks::streams::Profile;

const MOST_MB: f64 = 25.0;
const MOST_WRITING_SECONDS: f64 = 15.0;
const MOST_OPENING_SECONDS: f64 = 3.0;

/// What `tests/browser/timing.cjs` prints.
#[derive(Deserialize)]
struct Seen {
    opening_ms: Vec<f64>,
    painting_ms: Vec<f64>,
    /// By the summary's cards.
    events: u64,
    has_path: bool,
}

pub fn run(table: &mut Table, is_small: bool) -> Result<()> {
    let (events, runs) = if is_small { (LOADED_EVENTS, 1) } else { (USUAL_EVENTS, 3) };
    let bench = Bench { table, has_targets: !is_small };
    for kind in [Kind::Training, Kind::Job(Profile::CriticalPath), Kind::WideJob, Kind::Functions] {
        let input = Input::new(kind, events)?;
        let page = input.path("page.html");
        let cost = input.cost(input.report()?.args(["--html", "-o"]).arg(&page), runs)?;
        let seen =
            process::capture(browser::script("timing.cjs")?.arg(&page).arg(runs.to_string()))?;
        let seen: Seen = serde_json::from_str(&seen)?;
        let all = input.totals.events();
        ensure!(seen.events == all, "the page counts {} events of {all}", seen.events);
        ensure!(seen.has_path || kind == Kind::Functions, "the page has no critical path");

        let rows = [
            (fs::metadata(&page)?.len() as f64 / 1e6, "MB", Some(MOST_MB)),
            (cost.seconds, "s to write", Some(MOST_WRITING_SECONDS)),
            (cost.user_seconds + cost.system_seconds, "CPU seconds to write", None),
            (cost.peak_gb * 1e3, "MB at its peak", None),
            (median(&seen.opening_ms, |ms| ms / 1e3), "s to open", Some(MOST_OPENING_SECONDS)),
            (median(&seen.painting_ms, |&ms| ms), "ms for a step of zooming", None),
        ];
        for (value, unit, most) in rows {
            let most = most.and_then(|most| bench.target(most));
            bench.table.row(&format!("HTML, {}", title(kind, events)), value, unit, most);
        }
    }
    Ok(())
}
