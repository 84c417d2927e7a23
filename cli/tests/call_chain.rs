//! The export `call-chain` of recordings of known contents.

mod running;
#[path = "../../analysis/tests/synthetic/mod.rs"]
mod synthetic;

use std::fs;

use roctap_recording::Process;
use running::Run;
use serde_json::{Value, json};
use synthetic::{image, process, thread};

const AWKWARD: &str = "=load, \"a\"\n\x1b[2J";

fn exported(run: &Run) -> Value {
    let text = fs::read_to_string(run.export("call-chain", &[]).0).unwrap();
    assert!(!text.contains('\x1b'));
    serde_json::from_str::<Value>(&text).unwrap()["omnitrace"].take()
}

/// These fields of each entry, as a line.
fn lines(file: &Value, fields: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    let line = |entry: &Value| fields.split(' ').map(|it| text(&entry[it])).collect::<Vec<_>>();
    let entries = file["call_chain"]["call_chain"].as_array().unwrap();
    entries.iter().map(|entry| line(entry).join(" ")).collect()
}

#[test]
fn every_entry_has_omnitraces_fields() {
    let run = Run::new();
    synthetic::sample(&run.input(), process(100));
    let file = exported(&run);
    let expected = [
        "1 3 1 0 1 0 0 1001 2001 step",
        &format!("1 3 2 0 2 0 0 1050 2100 {AWKWARD}"),
        "1 3 2 0 3 0 102 1060 1067 ncclAllReduce",
        "1 3 2 0 4 0 0 1070 1070 ready",
        "1 3 2 0 5 0 104 1080 1081 roctxNameOsThread",
        "1 1 2 0 6 0 0 1091 0 forever",
        "1 3 1 1 7 1 2 1100 1200 hipMemcpyAsync",
        "1 3 1 2 8 7 3 1110 1130 hsa_signal_create",
        "2 3 1 2 7 7 2 1150 1650 MEMORY_COPY_HOST_TO_DEVICE",
        "1 3 1 1 10 1 4 1300 1340 hipGraphLaunch",
        "2 3 1 2 10 10 4 1400 1600 scale(float*, int)",
        "1 3 1 1 12 1 5 1400 1410 hipMemsetAsync",
        "2 3 1 2 10 10 4 1500 1900 scale(float*, int)",
        "2 3 1 2 12 12 5 1900 1950 __amd_rocclr_fillBufferAligned",
        "1 3 1 0 15 0 8 2200 2230 hipLaunchKernel",
        "2 1 1 1 15 15 8 2210 0 scale(float*, int)",
        "1 1 1 0 17 0 9 2300 0 hipDeviceSynchronize",
    ];
    let fields = "device phase tid depth cpu_cid parent_cid gpu_cid begin_ns end_ns name";
    assert_eq!(lines(&file, fields), expected);

    let entries = file["call_chain"]["call_chain"].as_array().unwrap();
    let kernel = json!({
        "priority": 1, "device": 2, "phase": 3, "depth": 2, "devid": 0, "pid": 100, "tid": 1,
        "cpu_cid": 10, "gpu_cid": 4, "parent_cid": 10, "begin_ns": 1400, "end_ns": 1600,
        "queue_id": 1, "hash": 11, "name": "scale(float*, int)",
        "demangled_name": "scale(float*, int)",
    });
    assert_eq!(entries[10], kernel);
    let names = file["hash_map"].as_array().unwrap();
    assert_eq!(names.len(), 15);
    for entry in entries {
        assert!(names.contains(&json!({"key": entry["hash"], "value": entry["name"]})), "{entry}");
    }
}

#[test]
fn processes_share_no_id() {
    let run = Run::new();
    let elsewhere = Process { host: "node2".into(), ..process(100) };
    for process in [process(100), process(101), elsewhere] {
        thread(image(&run.input(), process), "main", |t| t.call("hipFree", 1, 10, 20));
    }
    assert_eq!(lines(&exported(&run), "pid cpu_cid hash"), ["100 1 1", "101 2 1", "4194304 3 1"]);
}

#[test]
fn an_empty_recording_gives_empty_lists() {
    let run = Run::new();
    image(&run.input(), process(100)).finish();
    assert_eq!(exported(&run), json!({"hash_map": [], "call_chain": {"call_chain": []}}));
}

#[test]
fn options_that_would_do_nothing_are_refused() {
    let run = Run::new();
    synthetic::sample(&run.input(), process(100));
    let refusals = [
        ("--range=step", "a call chain has no samples, so leave out the options that choose them"),
        ("--critical-path", "--critical-path needs `--format perfetto`"),
    ];
    for (option, reason) in refusals {
        let output = run.roctap(&["export", "run", "--format", "call-chain", "-o", "out", option]);
        assert_eq!(String::from_utf8_lossy(&output.stderr), format!("roctap: {reason}\n"));
        assert_eq!((output.status.code(), run.path("out").exists()), (Some(1), false));
    }
}
