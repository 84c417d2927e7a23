//! `roctap critical-path` and the exports' paths, on recordings of known contents.

mod exports;
mod json;
mod page;
#[path = "../running/mod.rs"]
mod running;
mod scenario;
#[path = "../../../analysis/tests/synthetic/mod.rs"]
mod synthetic;
mod text;

use running::Run;
use serde_json::Value;

/// Both stdout and stderr.
#[track_caller]
fn ask(run: &Run, input: &str, options: &[&str]) -> (String, String) {
    let output = run.roctap(&[&["critical-path", input], options].concat());
    assert!(output.status.success(), "{output:?}");
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[track_caller]
fn text(run: &Run, options: &[&str]) -> String {
    let (text, said) = ask(run, "run", options);
    assert_eq!(said, "");
    text
}

#[track_caller]
fn json(run: &Run, options: &[&str]) -> Value {
    serde_json::from_str(&ask(run, "run", &[&["--json"], options].concat()).0).unwrap()
}

/// These fields of each row, as a line.
fn lines(rows: &Value, fields: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    let line = |row: &Value| fields.split(' ').map(|it| text(&row[it])).collect::<Vec<_>>();
    rows.as_array().unwrap().iter().map(|row| line(row).join("|")).collect()
}
