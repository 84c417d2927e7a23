//! `--output-format rocpd`, the default since ROCm 7: a SQLite database of one process or, once
//! merged, of many.

mod database;
mod events;
mod tables;

use std::path::Path;

use super::{NO_EVENTS, Runs};
use crate::Error;
use database::Database;
use tables::Tables;

pub fn read(path: &Path, runs: &mut Runs) -> Result<(), Error> {
    let database = match Database::open(path) {
        Ok(database) => database,
        Err(fault) => return runs.skip(path, fault),
    };
    let shown = path.display();
    if let Some(bytes) = database.cut_off_at {
        let cure = "For the rest, copy it again or let its writer finish";
        let what = format_args!("{shown} is cut off at byte {bytes}. What comes before is read");
        runs.job.note("cut_off", format_args!("{what}. {cure}"));
    }
    let suffixes = match tables::suffixes(&database.connection) {
        Ok(suffixes) => suffixes,
        Err(fault) => return runs.skip(path, fault),
    };
    let (mut is_rocpd, mut is_explained) = (false, database.cut_off_at.is_some());
    for suffix in suffixes {
        let mut tables = Tables::new(&database.connection, &suffix);
        if !["region", "kernel_dispatch", "memory_copy"].iter().any(|table| tables.has(table)) {
            continue;
        }
        let mut run = events::read(&mut tables);
        for stop in &tables.stops {
            runs.job.note("malformed", format_args!("{shown} is read only up to {stop}"));
        }
        let is_damaged = tables.rejects.report(path, runs.job) || !tables.stops.is_empty();
        run.trace.is_complete = !is_damaged && database.cut_off_at.is_none();
        (is_rocpd, is_explained) = (true, is_explained || is_damaged || !run.is_empty());
        runs.add(path, run)?;
    }
    if !is_explained {
        let other = "it is a SQLite database, but has none of rocprofv3's tables of events";
        runs.job.skipped(path, if is_rocpd { NO_EVENTS } else { other });
    }
    Ok(())
}
