//! Jobs of many processes: their trees, their ranks, their launchers and their ends.

mod choosing;
mod files;
mod killed;
mod ranks;
mod signals;
mod trees;
mod whereabouts;

use std::path::PathBuf;

use roctap_tests::{program, send, until};
use serde_json::Value;

fn family() -> PathBuf {
    program("jobs/family.c").compile().unwrap()
}

/// These fields of each of a report's processes that made a call, in order. A null is -1.
fn busy<const N: usize>(report: &Value, fields: [&str; N]) -> Vec<[i64; N]> {
    let processes = report["processes"].as_array().unwrap().iter().filter(|it| it["calls"] != 0);
    let mut rows: Vec<_> = processes.map(|it| fields.map(|field| number(&it[field]))).collect();
    rows.sort();
    rows
}

fn number(value: &Value) -> i64 {
    value.as_i64().or(value.as_bool().map(i64::from)).unwrap_or(-1)
}

/// The file names of the programs that have a file, in order.
fn programs(report: &Value) -> Vec<&str> {
    let paths = report["processes"].as_array().unwrap().iter().map(|it| it["program"].as_str());
    let mut names: Vec<_> = paths.map(|path| path.unwrap().rsplit('/').next().unwrap()).collect();
    names.sort();
    names
}
