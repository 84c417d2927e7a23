//! Jobs of many processes, with known contents: how they are read, reported and exported.

mod job;
mod queries;
mod reading;
mod rows;
#[path = "../running/mod.rs"]
mod running;
#[path = "../../../analysis/tests/synthetic/mod.rs"]
mod synthetic;
mod timeline;
mod tree;

use running::Run;
use serde_json::Value;
use xtask::queries::Engine;

/// Exports the run. Each row of each query's result is its values as JSON, with spaces between.
#[track_caller]
fn ask<const N: usize>(engine: Engine, run: &Run, queries: [&str; N]) -> [Vec<String>; N] {
    let results = engine.run(&run.export("parquet", &[]).0, &queries.map(String::from)).unwrap();
    let line = |row: &Value| {
        Vec::from_iter(row.as_object().unwrap().values().map(Value::to_string)).join(" ")
    };
    std::array::from_fn(|at| results[at].iter().map(line).collect())
}
