//! Reads each export with the program or library that its users would.

use std::fs;
use std::path::Path;
use std::process::Command;

use roctap_tests::readers;
use serde_json::Value;
pub use xtask::EXPORT_FORMATS as FORMATS;
use xtask::firefox::Viewer;
use xtask::queries::Engine;
use xtask::{perfetto, process, setup};

use crate::tree;

/// Every string in a JSON value.
pub fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// The names that its reader finds in an export, among other texts. For pprof, which prints them as
/// they are, it is one text.
pub fn texts(format: &str, path: &Path) -> Vec<String> {
    match format {
        "rocpd" => {
            let names = "select name from kernels union select name from threads union select \
                         json_extract(extdata, '$.message') from regions_and_samples union \
                         select command from processes union select hostname from processes";
            strings(&readers::sqlite(path, [names]).concat().into())
        }
        "hatchet" => strings(&readers::hatchet([path]).concat().into()),
        "perfetto" | "chrome" => {
            let names = "select name from slice union select name from thread union select name \
                         from process union select name from stack_profile_frame";
            let [names, problems] = perfetto::query_all(path, [names, perfetto::PROBLEMS]).unwrap();
            assert_eq!(problems, [Value::Null; 0]);
            strings(&names.into())
        }
        "csv" => {
            let rows = |file| csv::Reader::from_path(file).unwrap().into_records();
            let rows = tree(path).into_iter().flat_map(rows).map(Result::unwrap);
            rows.flat_map(|row| Vec::from_iter(row.iter().map(String::from))).collect()
        }
        "folded" => fs::read_to_string(path).unwrap().lines().flat_map(frames).collect(),
        "pprof" => {
            let mut pprof = Command::new(setup::pprof().unwrap());
            vec![process::capture(pprof.arg("-raw").arg(path)).unwrap()]
        }
        "firefox" => {
            let viewer = Viewer::load(path).unwrap();
            let commands = [
                "profile info --all",
                "thread functions --thread t-0",
                "thread markers --list --thread t-0",
            ];
            commands.iter().flat_map(|it| strings(&viewer.ask(it).unwrap())).collect()
        }
        "call-chain" => strings(&serde_json::from_slice(&fs::read(path).unwrap()).unwrap()),
        _ => {
            let tables = fs::read_dir(path).unwrap().map(|it| it.unwrap().file_name());
            let queries = Vec::from_iter(tables.map(|it| format!("from {}", it.display())));
            strings(&Engine::DuckDb.run(path, &queries).unwrap().concat().into())
        }
    }
}

/// As flamegraph.pl splits a line. It would take a second number for a differential graph's.
fn frames(line: &str) -> Vec<String> {
    fn without_count(text: &str) -> Option<&str> {
        text.rsplit_once(' ').filter(|(_, count)| count.parse::<u64>().is_ok()).map(|it| it.0)
    }
    let stack = without_count(line).unwrap_or_else(|| panic!("{line:?} has no count"));
    assert_eq!(without_count(stack), None, "{line:?}");
    stack.split(';').map(String::from).collect()
}
