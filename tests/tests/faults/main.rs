//! Whatever ends the program or runs short, it behaves as it would alone, and the recording says what happened.

mod awkward;
mod endings;
mod kills;
mod resources;

use std::path::PathBuf;

use roctap_tests::program;
use serde_json::{Value, json};
use xtask::Build;

fn instrumented(file: &str) -> Build {
    program(&format!("faults/{file}")).flags(["-finstrument-functions", "-Wl,-z,now"])
}

fn kernels() -> PathBuf {
    program("faults/kernels.hip").code_object().compile().unwrap()
}

/// The calls of the row whose name starts so, or 0.
fn calls(report: &Value, table: &str, name: &str) -> u64 {
    let mut rows = report[table].as_array().unwrap().iter();
    let row = rows.find(|row| row["name"].as_str().unwrap().starts_with(name));
    row.map_or(0, |row| row["calls"].as_u64().unwrap())
}

/// One field of every row.
fn column<'a>(report: &'a Value, table: &str, field: &str) -> Vec<&'a Value> {
    report[table].as_array().unwrap().iter().map(|row| &row[field]).collect()
}

fn exited(how: &str, status: i32) -> Value {
    json!({"how": how, "status": status, "signal": null, "signal_name": null})
}

fn killed(signal: i32, name: &str) -> Value {
    json!({"how": "signal", "status": null, "signal": signal, "signal_name": name})
}
