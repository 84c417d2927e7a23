//! What `roctap report --json` says of a recording, by which each benchmark checks its events.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use xtask::process;

use super::measures::roctap;

pub fn of(recording: &Path) -> Result<Value> {
    Ok(serde_json::from_str(&process::capture(roctap("report")?.arg("--json").arg(recording))?)?)
}

/// Those of the list at a JSON pointer. A list that is absent has none.
pub fn rows<'a>(report: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> {
    report.pointer(list).and_then(Value::as_array).into_iter().flatten()
}

pub fn sum(report: &Value, list: &str, field: &str) -> u64 {
    rows(report, list).filter_map(|row| row[field].as_u64()).sum()
}

/// Of the rows whose names pass a test.
pub fn calls(report: &Value, list: &str, is_wanted: impl Fn(&str) -> bool) -> u64 {
    let wanted = rows(report, list).filter(|row| row["name"].as_str().is_some_and(&is_wanted));
    wanted.filter_map(|row| row["calls"].as_u64()).sum()
}
