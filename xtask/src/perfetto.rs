//! Reads a trace with Perfetto's own trace processor.
//!
//! The processor skips what it cannot parse, so a test should assert exact row counts and that
//! [`PROBLEMS`] returns no rows.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::workspace::root;
use crate::{process, setup};

/// A query for the errors and losses that the processor met while loading the trace.
pub const PROBLEMS: &str =
    "select name, value from stats where severity in ('error', 'data_loss') and value > 0";

/// Runs one SQL query. Each row is a JSON object keyed by column name.
pub fn query(trace: &Path, sql: &str) -> Result<Vec<Value>> {
    let [rows] = query_all(trace, [sql])?;
    Ok(rows)
}

/// Like [`query`] for several queries, loading the trace only once.
pub fn query_all<const N: usize>(trace: &Path, queries: [&str; N]) -> Result<[Vec<Value>; N]> {
    let mut node = Command::new(setup::node()?);
    node.arg(root().join("tests/perfetto/query.cjs")).arg(setup::perfetto_engine()?);
    let output = process::capture(node.arg(trace).args(queries))?;
    let results = output.lines().map(serde_json::from_str).collect::<Result<Vec<_>, _>>()?;
    results.try_into().map_err(|_| anyhow::anyhow!("expected {N} results, got: {output}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn trace(contents: &str) -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, contents).unwrap();
        file
    }

    const ONE_SLICE: &str = r#"[{"ph":"X","pid":1,"tid":1,"ts":2,"dur":3,"name":"a \"b\""}]"#;

    #[test]
    fn every_cell_type_comes_back_exactly() {
        let queries = [
            "select name, ts, dur from slice",
            "select 9007199254740993 big, -1 negative, 0.5 real, null absent",
            PROBLEMS,
        ];
        let [slices, cells, problems] = query_all(trace(ONE_SLICE).path(), queries).unwrap();
        assert_eq!(slices, [json!({"name": "a \"b\"", "ts": 2000, "dur": 3000})]);
        let big = 9_007_199_254_740_993_u64;
        assert_eq!(cells, [json!({"big": big, "negative": -1, "real": 0.5, "absent": null})]);
        assert_eq!(problems, [] as [Value; 0]);
    }

    #[test]
    fn a_bad_query_or_trace_is_an_error() {
        let error = query(trace(ONE_SLICE).path(), "select * from nowhere").unwrap_err();
        assert!(error.to_string().contains("no such table: nowhere"), "{error}");
        let error = query(trace("not a trace").path(), "select 1").unwrap_err();
        assert!(error.to_string().contains("Unknown trace type"), "{error}");
    }
}
