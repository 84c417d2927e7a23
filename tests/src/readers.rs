//! Reads exports with other people's programs. Each row is an object, keyed by column.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use xtask::{process, setup};

/// Runs each query with Python's `sqlite3`.
#[track_caller]
pub fn sqlite<const N: usize>(database: &Path, queries: [&str; N]) -> [Vec<Value>; N] {
    lists(python("database.py").arg(database).args(queries))
}

/// The nodes of each call tree as Hatchet has them, each with its `type` and its `path` of names.
/// Hatchet's own inclusive sums must be the file's.
#[track_caller]
pub fn hatchet<const N: usize>(files: [&Path; N]) -> [Vec<Value>; N] {
    let scratch = tempfile::tempdir().unwrap();
    let mut python = python("call_tree.py");
    python.env("PYTHONPATH", setup::hatchet().unwrap()).env("MPLCONFIGDIR", scratch.path());
    lists(python.args(files))
}

/// The rows of a CSV file, with the types that DuckDB finds. It must have some.
#[track_caller]
pub fn duckdb_csv(file: &Path) -> Vec<Value> {
    let mut duckdb = Command::new(setup::duckdb().unwrap());
    duckdb.args(["-init", "/dev/null", "-bail", "-json", "-c", "FROM read_csv(getenv('FILE'))"]);
    let [rows] = lists(duckdb.env("FILE", file));
    rows
}

fn python(script: &str) -> Command {
    let mut python = Command::new("python3");
    python.arg(xtask::root().join("tests/readers").join(script));
    python
}

#[track_caller]
fn lists<const N: usize>(command: &mut Command) -> [Vec<Value>; N] {
    let printed = process::capture(command).unwrap();
    let lists = serde_json::Deserializer::from_str(&printed).into_iter().map(Result::unwrap);
    Vec::from_iter(lists).try_into().unwrap()
}
