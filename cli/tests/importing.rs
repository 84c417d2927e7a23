//! The commands on another profiler's trace. The importers' own tests are in `import/`.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};

const TRACE: &str = r#"{"distributedInfo": {"rank": 3}, "traceEvents": [
{"ph": "X", "cat": "cuda_runtime", "name": "hipLaunchKernel", "pid": 9, "tid": 9, "ts": 10, "dur": 5, "args": {"correlation": 1}},
{"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": 20, "dur": 100.5, "args": {"correlation": 1}},
{"ph": "X", "cat": "cuda_runtime", "name": "hipDeviceSynchronize", "pid": 9, "tid": 9, "ts": 16, "dur": 110}
]}"#;

/// Runs in `directory`, which is also the temporary one, with `text` in the file `input`.
fn roctap(directory: &Path, text: &str, args: &str) -> Output {
    fs::write(directory.join("input"), text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_roctap"));
    command.args(args.split(' ')).current_dir(directory).env("TMPDIR", directory).output().unwrap()
}

fn json_of(output: &Output) -> Value {
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn every_command_reads_a_trace_and_leaves_nothing_behind() {
    let directory = tempfile::tempdir().unwrap();
    let run = |args| roctap(directory.path(), TRACE, args);
    for input in ["report input --json", "report . --json"] {
        let report = json_of(&run(input));
        let (process, kernel) = (&report["processes"][0], &report["kernels"][0]);
        let seen =
            json!([process["rank"], process["complete"], kernel["name"], kernel["total_ns"]]);
        assert_eq!(seen, json!([3, true, "gemm", 100_500]));
    }
    let answer = json_of(&run("critical-path input --json --what-if gemm=0.5"));
    assert_eq!([&answer["length_ns"], &answer["predicted_length_ns"]], [116_000, 65_750]);
    assert!(run("export input --format perfetto -o out").status.success());

    let mut left: Vec<_> =
        fs::read_dir(&directory).unwrap().map(|it| it.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["input", "out"]);
}

#[test]
fn a_job_with_more_processes_than_unnamed_files_leaves_nothing_behind() {
    let directory = tempfile::tempdir().unwrap();
    for rank in 10..150 {
        let text = TRACE.replace(r#""rank": 3"#, &format!(r#""rank": {rank}"#));
        fs::write(directory.path().join(rank.to_string()), text).unwrap();
    }
    let report = json_of(&roctap(directory.path(), TRACE, "report . --json"));
    assert_eq!(report["kernels"][0]["calls"], 141);
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 141);
}

#[test]
fn a_cut_off_trace_gives_what_it_has_and_the_position() {
    let directory = tempfile::tempdir().unwrap();
    let output = roctap(directory.path(), &TRACE[..TRACE.len() - 20], "report input --json");
    let report = json_of(&output);
    assert_eq!(
        json!([report["processes"][0]["complete"], report["kernels"][0]["calls"]]),
        json!([false, 1])
    );
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(said.matches("input is cut off at line 4, column 92").count(), 1, "{said}");
}

#[test]
fn a_file_of_no_known_format_is_refused_with_those_that_are() {
    let directory = tempfile::tempdir().unwrap();
    let output = roctap(directory.path(), "hello", "critical-path input");
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        said.contains("starts with `hello`") && said.contains("PyTorch (Kineto) JSON"),
        "{said}"
    );
    assert_eq!((output.status.code(), &*output.stdout), (Some(1), &[][..]));
}
