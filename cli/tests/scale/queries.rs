//! The example queries, on real engines.

use std::fs;

use serde_json::json;
use xtask::queries::{Engine, example};

use crate::running::Run;
use crate::synthetic::{process, sample};
use crate::{ask, job, rows};

fn totals_are_the_reports(engine: Engine) {
    let run = Run::new();
    job::write(&run.input(), 18);
    sample(&run.input(), process(7));
    let report = run.json(&[]);
    let is_throttled =
        |list: &str| report[list].as_array().unwrap().iter().any(|it| it["throttled"] == true);
    assert!(is_throttled("api") && is_throttled("functions"));
    let export = run.export("parquet", &[]).0;
    let counts = engine.check_totals(&export, &report).unwrap();
    assert!(counts.iter().all(|&(name, rows)| (rows == 0) == (name == "matrix")), "{counts:?}");
}

fn ranks_are_compared(engine: Engine) {
    let run = Run::new();
    job::ring(&run.input());
    let queries = ["slowest_ranks", "matrix", "clock_corrections"].map(|it| example(it).unwrap());
    let [slowest, matrix, corrections] = ask(engine, &run, queries.each_ref().map(|it| &**it));
    assert_eq!(slowest, [r#""solve" 4 300 1500 2"#]);
    let by_mpi = (0..4).map(|rank| format!(r#""mpi" {rank} {} 3 192"#, (rank + 1) % 4));
    let by_rccl = (0..4).map(|rank| format!(r#""rccl" {rank} {} 3 3000"#, (rank + 3) % 4));
    assert_eq!(matrix, Vec::from_iter(by_mpi.chain(by_rccl)));
    engine.check_totals(&run.path("parquet"), &run.json(&[])).unwrap();
    // Rank 0 is in each all-reduce for 450 ns, and the others for 449, 50 and 447.
    assert_eq!(
        corrections,
        ["1 -450 449", "2 -3000000450 -2999999950", "3 -3000000450 -2999999553"]
    );
}

#[test]
fn duckdb_gives_the_reports_totals() {
    totals_are_the_reports(Engine::DuckDb);
}

#[test]
fn duckdb_compares_ranks() {
    ranks_are_compared(Engine::DuckDb);
}

#[test]
#[ignore = "it installs 1.6 GB, so `cargo xtask spark` runs it"]
fn spark_gives_the_same_answers() {
    totals_are_the_reports(Engine::Spark);
    ranks_are_compared(Engine::Spark);
    rows::odd_values_survive(Engine::Spark);
    rows::long_tables_are_whole(Engine::Spark);
}

#[test]
fn one_nanosecond_of_difference_is_noticed() {
    let run = Run::new();
    job::write(&run.input(), 1);
    let mut report = run.json(&[]);
    report["kernels"][0]["total_ns"] =
        json!(report["kernels"][0]["total_ns"].as_u64().unwrap() + 1);
    let error = Engine::DuckDb.check_totals(&run.export("parquet", &[]).0, &report).unwrap_err();
    assert!(error.to_string().starts_with("kernels.sql on DuckDb gives"), "{error}");
}

#[test]
fn an_empty_recording_has_every_table() {
    let run = Run::new();
    fs::create_dir(run.input()).unwrap();
    let counts = Engine::DuckDb.check_totals(&run.export("parquet", &[]).0, &run.json(&[]));
    assert!(counts.unwrap().iter().all(|&(_, rows)| rows == 0));
}

#[test]
fn an_imported_trace_has_its_copies_bytes() {
    let run = Run::new();
    let copy = |ts: u64, bytes: u64| {
        let args = json!({"correlation": ts, "bytes": bytes});
        json!({"ph": "X", "cat": "gpu_memset", "name": "Memset", "pid": 0, "tid": 7, "ts": ts, "dur": 2, "args": args})
    };
    let trace =
        json!({"distributedInfo": {"rank": 3}, "traceEvents": [copy(10, 100), copy(20, 28)]});
    fs::write(run.input(), trace.to_string()).unwrap();
    Engine::DuckDb.check_totals(&run.export("parquet", &[]).0, &run.json(&[])).unwrap();
    let [copies] = ask(Engine::DuckDb, &run, [&example("copies").unwrap()]);
    assert_eq!(copies, [r#""Memset" 2 4000 128"#]);
}

#[test]
fn the_manual_has_every_column_and_query() {
    let manual = fs::read_to_string(xtask::root().join("docs/reference/parquet.md")).unwrap();
    let query = "SELECT table_name, column_name, data_type FROM information_schema.columns";
    let run = Run::new();
    job::write(&run.input(), 1);
    let export = run.export("parquet", &[]).0;
    let columns = Engine::DuckDb.run(&export, &[query.into()]).unwrap().remove(0);
    assert!(columns.len() > 100);
    for column in columns {
        let [table, name, kind] =
            ["table_name", "column_name", "data_type"].map(|it| column[it].as_str().unwrap());
        let kinds = ["BIGINT", "VARCHAR", "BOOLEAN", "DOUBLE", "MAP(VARCHAR, BIGINT)"];
        assert!(kinds.contains(&kind) || name == "stack", "{column}");
        let heading = format!("`{table}`");
        let mut sections =
            manual.split("\n#").filter(|it| it.lines().next().unwrap().contains(&heading));
        let is_common = ["rank", "process"].contains(&name);
        assert!(is_common || sections.any(|it| it.contains(&format!("`{name}`"))), "{column}");
    }
    for file in fs::read_dir(xtask::root().join("examples/queries")).unwrap() {
        assert!(manual.contains(file.unwrap().file_name().to_str().unwrap()));
    }
}
