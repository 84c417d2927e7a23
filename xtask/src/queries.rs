//! Runs SQL on a Parquet export with real engines, and compares the example queries with a report.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{process, root, setup};

/// An example query, the report's list that it gives, and its columns. Where the report calls a
/// field otherwise, its pointer follows the `=`.
const TOTALS: [(&str, &str, &str); 8] = [
    ("api", "/api", "domain name calls total_ns"),
    ("kernels", "/kernels", "name calls total_ns"),
    ("copies", "/copies", "name calls total_ns bytes"),
    ("ranges", "/ranges", "name calls total_ns"),
    ("matrix", "/job/matrix", "library source=from destination=to messages bytes"),
    ("processes", "/processes", "rank host pid complete lost_events calls kernels"),
    (
        "functions",
        "/functions",
        "kind name module_offset=offset calls timed_calls total_ns self_ns estimated_ns throttled",
    ),
    (
        "samples",
        "/sampling/functions",
        "name self_samples=self/samples total_samples=total/samples total_cpu_ns=total/cpu_ns",
    ),
];

/// Each is set up by its file in `examples/queries/engines`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Engine {
    DuckDb,
    Spark,
}

/// The text of `examples/queries/NAME.sql`.
pub fn example(name: &str) -> Result<String> {
    fs::read_to_string(examples().join(format!("{name}.sql"))).context("no such example query")
}

fn examples() -> PathBuf {
    root().join("examples/queries")
}

impl Engine {
    /// The rows of each query, as objects.
    pub fn run(self, export: &Path, queries: &[String]) -> Result<Vec<Vec<Value>>> {
        let scratch = tempfile::tempdir()?;
        let printed = match self {
            Self::DuckDb => duckdb(export, queries, scratch.path())?,
            Self::Spark => spark(export, queries, scratch.path())?,
        };
        let lists = serde_json::Deserializer::from_str(&printed).into_iter();
        let lists: Vec<_> = lists.collect::<Result<_, _>>().context(printed.clone())?;
        ensure!(lists.len() == queries.len(), "{self:?} did not answer each query: {printed}");
        Ok(lists)
    }

    /// Fails unless the example queries give exactly the rows of `report`, which is `--json`'s.
    /// Returns how many rows each has.
    pub fn check_totals(self, export: &Path, report: &Value) -> Result<Vec<(&'static str, usize)>> {
        let queries = TOTALS.iter().map(|(name, ..)| example(name)).collect::<Result<Vec<_>>>()?;
        let mut counts = Vec::new();
        for ((name, list, columns), rows) in TOTALS.into_iter().zip(self.run(export, &queries)?) {
            let pairs = columns.split(' ').map(|it| it.split_once('=').unwrap_or((it, it)));
            let (columns, fields): (Vec<_>, Vec<_>) = pairs.unzip();
            let reported = report.pointer(list).and_then(Value::as_array).map_or(&[][..], |it| it);
            let (found, expected) = (sorted(&rows, &columns)?, sorted(reported, &fields)?);
            ensure!(
                found == expected,
                "{name}.sql on {self:?} gives {found:#?}, not {expected:#?}"
            );
            counts.push((name, rows.len()));
        }
        Ok(counts)
    }
}

fn sorted(rows: &[Value], fields: &[&str]) -> Result<Vec<String>> {
    let line = |row: &Value| {
        let cell = |field| row.pointer(&format!("/{field}")).cloned();
        let cells = fields.iter().map(cell).collect::<Option<Value>>();
        Ok(cells.with_context(|| format!("{row} lacks one of {fields:?}"))?.to_string())
    };
    let mut lines = rows.iter().map(line).collect::<Result<Vec<_>>>()?;
    lines.sort();
    Ok(lines)
}

/// It reads none of the user's settings, and downloads nothing.
fn duckdb(export: &Path, queries: &[String], scratch: &Path) -> Result<String> {
    let mut command = Command::new(setup::duckdb()?);
    command.args(["-init", "/dev/null", "-bail"]).env("EXPORT", export);
    command.args(["-c", "SET autoinstall_known_extensions = false"]);
    command.args(["-c", "SET VARIABLE roctap_export = getenv('EXPORT')", "-f"]);
    command.arg(examples().join("engines/duckdb.sql"));
    // The shell's own `-json` quotes booleans, and is not JSON when there is no row.
    for (number, query) in queries.iter().enumerate() {
        let query = query.trim_end().trim_end_matches(';');
        command.args(["-c", &format!("COPY ({query}) TO '{number}.json' (ARRAY true)")]);
    }
    process::capture(command.current_dir(scratch))?;
    let answer = |number| Ok(fs::read_to_string(scratch.join(format!("{number}.json")))?);
    (0..queries.len()).map(answer).collect()
}

/// One process, which listens only on the loopback address.
fn spark(export: &Path, queries: &[String], scratch: &Path) -> Result<String> {
    let prefix = setup::spark()?;
    let (python, home) = (prefix.join("bin/python"), "lib/python3.12/site-packages/pyspark");
    let mut command = Command::new(prefix.join(home).join("bin/spark-submit"));
    command.env("SPARK_HOME", prefix.join(home)).env("JAVA_HOME", prefix.join("lib/jvm"));
    command.env("PYSPARK_PYTHON", python).env("SPARK_LOCAL_IP", "127.0.0.1");
    command.args(["--master", "local[2]"]);
    for setting in [
        "spark.driver.host=127.0.0.1",
        "spark.driver.bindAddress=127.0.0.1",
        "spark.ui.enabled=false",
        "spark.sql.shuffle.partitions=2",
    ] {
        command.args(["--conf", setting]);
    }
    command.arg(examples().join("engines/spark.py")).arg(export);
    for (number, query) in queries.iter().enumerate() {
        let file = scratch.join(format!("{number}.sql"));
        fs::write(&file, query)?;
        command.arg(file);
    }
    process::capture(command.current_dir(scratch))
}
