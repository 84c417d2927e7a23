//! `roctap report` on recordings of known contents.

#[path = "../../analysis/tests/synthetic/mod.rs"]
mod synthetic;

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;

use roctap_recording::read::process_files;
use roctap_recording::{Dispatch, Process, Record};
use serde_json::{Value, json};
use synthetic::{image, process, sample, thread};
use tempfile::tempdir;

fn report(input: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_roctap"));
    command.arg("report").arg(input);
    command
}

/// The exit status, stdout and stderr.
fn run(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

fn json_of(input: &Path) -> Value {
    let (status, stdout, stderr) = run(report(input).arg("--json"));
    assert_eq!(status, 0, "{stderr}");
    serde_json::from_str(&stdout).unwrap()
}

/// The notes of the JSON, having checked that stderr and the tables show the same.
fn notes_of(input: &Path) -> Vec<String> {
    let notes: Vec<String> = serde_json::from_value(json_of(input)["notes"].take()).unwrap();
    let lines = |prefix| notes.iter().map(|note| format!("{prefix}{note}\n")).collect::<String>();
    assert_eq!(run(report(input).arg("--json")).2, lines("roctap: "));
    assert!(run(&mut report(input)).1.ends_with(&lines("Note: ")));
    notes
}

#[track_caller]
fn assert_notes(input: &Path, expected: &[&str]) {
    let notes = notes_of(input);
    let each_matches = notes.iter().zip(expected).all(|(note, part)| note.contains(part));
    assert!(notes.len() == expected.len() && each_matches, "{notes:#?}");
}

#[test]
fn json_has_exact_values() {
    let directory = tempdir().unwrap();
    let [main, worker] = sample(directory.path(), process(100));
    let totals = |name: &str, calls: u64, [total_ns, min_ns, max_ns]: [u64; 3]| {
        json!({
            "name": name, "calls": calls, "total_ns": total_ns, "min_ns": min_ns, "max_ns": max_ns,
            "timed_calls": calls, "throttled": false, "estimated_ns": 0,
        })
    };
    let once = |name, ns| totals(name, 1, [ns; 3]);
    let with = |mut row: Value, key: &str, value: Value| {
        row[key] = value;
        row
    };
    let copy = |name, ns, bytes, rate| with(with(once(name, ns), "bytes", bytes), "gb_per_s", rate);
    let api = |domain: &str, name, ns| with(once(name, ns), "domain", domain.into());
    let shape = json!({
        "grid": [1024, 6, 9], "workgroup": [64, 2, 3], "vgprs": 8, "agprs": 4, "sgprs": 16,
        "lds_bytes": 512, "scratch_bytes": 32, "architecture": "gfx90a",
        "occupancy": {
            "percent": 93.75, "waves_per_simd": 7.5, "workgroups_per_cu": 5, "wave_size": 64,
            "limited_by": "workgroup",
        },
    });
    let shapes = [with(with(shape.clone(), "calls", 2.into()), "total_ns", 600.into())];
    let mut kernel = totals("scale(float*, int)", 2, [600, 200, 400]);
    for more in [shape, json!({"p50_ns": 200, "p90_ns": 400, "p99_ns": 400, "shapes": shapes})] {
        kernel.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    }
    let expected = json!({
        "simulated": false,
        "notes": ["1 process is incomplete (killed, crashed or still running); \
                   what was recorded until then is kept"],
        "processes": [{
            "pid": 100, "parent_pid": 1, "rank": null, "host": "node1", "program": "/opt/app",
            "complete": false, "ending": null, "simulated": false, "lost_events": 0, "damaged_chunks": 0,
            "label": null, "calls": 13, "function_calls": 0, "kernels": 2, "copies": 2,
            "samples": 0,
        }],
        "findings": [],
        "gpus": [{
            "pid": 100, "rank": null, "gpu": 0, "busy_ns": 800, "span_ns": 800, "busy_percent": 100.0,
            "estimated": false,
        }],
        "memory": [],
        "sampling": null,
        "api": [
            api("HIP_RUNTIME_API", "hipMemcpyAsync", 100),
            api("HIP_RUNTIME_API", "hipGraphLaunch", 40),
            api("HIP_RUNTIME_API", "hipLaunchKernel", 30),
            api("HSA_CORE_API", "hsa_signal_create", 20),
            api("HIP_RUNTIME_API", "hipMemsetAsync", 10),
            api("RCCL_API", "ncclAllReduce", 7),
            with(totals("roctxRangePushA", 2, [2, 1, 1]), "domain", "MARKER_CORE_API".into()),
            api("MARKER_CORE_API", "roctxMarkA", 1),
            api("MARKER_CORE_API", "roctxRangePop", 1),
            api("MARKER_CORE_API", "roctxRangeStartA", 1),
            api("MARKER_CORE_API", "roctxRangeStop", 1),
            api("MARKER_NAME_API", "roctxNameOsThread", 1),
        ],
        "kernels": [kernel],
        "copies": [
            copy("MEMORY_COPY_HOST_TO_DEVICE", 500, 4096.into(), 8.192.into()),
            copy("__amd_rocclr_fillBufferAligned", 50, Value::Null, Value::Null),
        ],
        "ranges": [once("=load, \"a\"\n\x1b[2J", 1050), once("step", 1000), once("ready", 0)],
        "functions": [],
        "call_trees": [],
        "open_calls": [{
            "pid": 100, "thread": main, "domain": "HIP_RUNTIME_API",
            "name": "hipDeviceSynchronize", "correlation_id": 9, "start_ns": 2300,
        }],
        "open_kernels": [{
            "pid": 100, "thread": main, "name": "scale(float*, int)",
            "correlation_id": 8, "start_ns": 2210,
        }],
        "open_ranges": [
            {"pid": 100, "thread": worker, "name": "forever", "correlation_id": 105, "start_ns": 1091},
        ],
    });
    assert_eq!(json_of(directory.path()), expected);
}

#[test]
fn tables_are_sorted_and_keep_text_harmless() {
    let directory = tempdir().unwrap();
    let [main, _] = sample(directory.path(), Process { simulated: true, ..process(100) });
    image(directory.path(), process(99)).finish();
    let (status, stdout, stderr) = run(&mut report(directory.path()));
    assert_eq!((status, &*stderr), (0, ""));
    let start = r#"*** simulated: this ran on the virtual GPU, so its times say nothing about hardware ***

Processes (and 1 more with no call)
  Pid  Rank  Calls  Kernels  Copies  Lost       State  Program
  100     -     13        2       2     0  incomplete  /opt/app

Kernels
  Calls   Total    Mean  Percent  Name
      2  600 ns  300 ns   100.0%  scale(float*, int)

Kernel durations
     Min     p50     p90     p99     Max  Name
  200 ns  200 ns  400 ns  400 ns  400 ns  scale(float*, int)

Kernel shapes
  Calls      Grid   Group      Occupancy  VGPR  LDS  Scratch  SGPR  Name
      2  1024x6x9  64x2x3  workgroup 94%   8+4  512       32    16  scale(float*, int)

Copies and memsets
  Calls   Total    Mean  Percent    Bytes   GB/s  Name
      1  500 ns  500 ns    90.9%  4.10 kB  8.192  MEMORY_COPY_HOST_TO_DEVICE
      1   50 ns   50 ns     9.1%        -      -  __amd_rocclr_fillBufferAligned

GPU use, from its first kernel or copy to its last
    Busy      Of  Percent  Where
  800 ns  800 ns   100.0%  GPU 0 of process 100

ROCTx ranges and marks
  Calls    Total     Mean  Percent  Name
      1  1.05 us  1.05 us    51.2%  =load, "a"\n\u{1b}[2J
      1  1.00 us  1.00 us    48.8%  step
      1     0 ns     0 ns     0.0%  ready

HIP API calls
  Calls   Total    Mean  Percent  Name
      1  100 ns  100 ns    55.6%  hipMemcpyAsync
      1   40 ns   40 ns    22.2%  hipGraphLaunch
      1   30 ns   30 ns    16.7%  hipLaunchKernel
      1   10 ns   10 ns     5.6%  hipMemsetAsync

HSA API calls
"#;
    assert!(stdout.starts_with(start), "{stdout}");
    assert!(stdout.contains(&format!("{main}            9  hipDeviceSynchronize\n")), "{stdout}");
    assert!(stdout.contains(&format!("{main}            8  scale(float*, int)\n")), "{stdout}");
}

#[test]
fn ranks_are_added_up_and_listed_in_order() {
    let directory = tempdir().unwrap();
    sample(directory.path(), Process { rank: Some(1), ..process(100) });
    sample(directory.path(), Process { rank: Some(0), simulated: true, ..process(200) });
    let report = json_of(directory.path());
    let field = |name| [0, 1].map(|index| report["processes"][index][name].clone());
    assert_eq!([field("pid"), field("rank")], [[200, 100], [0, 1]]);
    assert_eq!(field("simulated"), [true, false]);
    assert_eq!(report["simulated"], true);
    assert_eq!([&report["kernels"][0]["calls"], &report["kernels"][0]["total_ns"]], [4, 1200]);
}

/// Each of two processes launches one kernel 500 times. Launch N, from 1, takes N microseconds.
fn many_launches(directory: &Path, has_registers: bool, grid: fn(u32) -> u32) {
    for pid in [100, 101] {
        let recorder = image(directory, process(pid));
        thread(recorder, "main", |thread| {
            if has_registers {
                thread.agents();
                thread.symbol(1, "k");
            }
            for n in (1..=1000).filter(|n| n % 2 == pid % 2) {
                let launch = thread.launch(n.into(), 1, 0, 0);
                let (end_ns, grid, workgroup) = (1000 * u64::from(n), [grid(n), 1, 1], [64, 1, 1]);
                let dispatch = Dispatch { launch, end_ns, grid, workgroup, ..Dispatch::default() };
                thread.write(Record::Dispatch(dispatch));
            }
        });
        recorder.finish();
    }
}

#[test]
fn shapes_come_by_time_and_percentiles_span_processes() {
    let directory = tempdir().unwrap();
    many_launches(directory.path(), true, |n| 64 * (1 + (n - 1) / 200));
    let kernel = json_of(directory.path())["kernels"][0].take();
    for (key, truth) in [("p50_ns", 500_000), ("p90_ns", 900_000), ("p99_ns", 990_000)] {
        assert!(kernel[key].as_u64().unwrap().abs_diff(truth) <= truth / 128, "{kernel:#}");
    }
    let shapes = kernel["shapes"].as_array().unwrap().iter();
    let shapes = shapes.map(|it| json!([it["grid"][0], it["calls"], it["total_ns"]]));
    let expected = (1..=5).rev().map(|n| json!([64 * n, 200, 40_000_000 * n - 19_900_000]));
    assert_eq!(Vec::from_iter(shapes), Vec::from_iter(expected));
    assert_eq!(kernel["grid"][0], 320);
    let table = "Kernel shapes
  Calls    Grid  Group  Occupancy  VGPR  LDS  Scratch  SGPR  Name
    200     320     64       100%   8+4    0        0    16  k
    200     256     64       100%   8+4    0        0    16  k
    200     192     64       100%   8+4    0        0    16  k
    400  others                                              k
";
    let stdout = run(&mut report(directory.path())).1;
    assert!(stdout.contains(table), "{stdout}");
}

#[test]
fn shapes_are_bounded_and_unknown_figures_are_null() {
    let directory = tempdir().unwrap();
    many_launches(directory.path(), false, |n| n);
    let kernel = json_of(directory.path())["kernels"][0].take();
    assert_eq!((&kernel["calls"], kernel["shapes"].as_array().unwrap().len()), (&json!(1000), 256));
    for key in ["vgprs", "sgprs", "lds_bytes", "scratch_bytes", "architecture", "occupancy"] {
        assert_eq!(kernel.get(key), Some(&Value::Null), "{key}");
    }
}

#[test]
fn an_empty_recording_is_explained_from_its_evidence() {
    let explains = |process: Option<Process>, function: Option<&str>, expected: &[&str]| {
        let directory = tempdir().unwrap();
        if let Some(recorder) = process.map(|process| image(directory.path(), process)) {
            thread(recorder, "t", |t| function.into_iter().for_each(|f| t.call(f, 1, 10, 20)));
            recorder.finish();
        }
        assert_notes(directory.path(), expected);
    };
    explains(None, None, &["statically linked or setuid"]);
    explains(Some(process(1)), None, &["made no HIP, HSA, ROCTx or RCCL call"]);
    explains(Some(Process { filtered: true, ..process(1) }), None, &["the settings choose"]);
    explains(Some(Process { preloaded: false, ..process(1) }), None, &["Set LD_PRELOAD"]);
    explains(Some(process(1)), Some("hipMalloc"), &["record with --virtual-gpu"]);
    explains(Some(Process { simulated: true, ..process(1) }), Some("hipMalloc"), &["VKFD_ROOT"]);
    explains(Some(process(1)), Some("roctxMarkA"), &[]);
}

#[test]
fn damage_and_loss_are_shown_and_the_rest_is_kept() {
    let directory = tempdir().unwrap();
    let recorder = image(directory.path(), process(100));
    thread(recorder, "kept", |t| t.call("hsa_init", 1, 10, 20));
    thread(recorder, "cut off", |t| t.call("hsa_init", 2, 10, 20));
    (0..3).for_each(|_| recorder.count_lost());
    recorder.finish();
    let file = File::options().write(true).open(&process_files(directory.path()).unwrap()[0]);
    file.unwrap().set_len(3 * 4096).unwrap();
    fs::write(directory.path().join("stray.roctap"), "text").unwrap();

    let expected = [
        "stray.roctap: it has no roctap header",
        "bytes 12288 to",
        "3 events were lost",
        "1 chunk is dam",
    ];
    assert_notes(directory.path(), &expected);
    let entry = &json_of(directory.path())["processes"][0];
    assert_eq!([&entry["calls"], &entry["lost_events"], &entry["damaged_chunks"]], [1, 3, 1]);
}

#[test]
fn what_is_not_a_recording_is_refused() {
    let directory = tempdir().unwrap();
    let text = directory.path().join("notes.txt");
    fs::write(&text, "text").unwrap();
    for (input, cause) in [
        (&*directory.path().join("absent"), "absent: No such file"),
        (&text, "notes.txt: it has no roctap header"),
        (directory.path(), "holds no .roctap file"),
    ] {
        let (status, stdout, stderr) = run(&mut report(input));
        assert_eq!((status, &*stdout, stderr.lines().count()), (1, "", 1));
        assert!(stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let directory = tempdir().unwrap();
    sample(directory.path(), process(100));
    let (_, closed) = io::pipe().unwrap();
    assert_eq!(run(report(directory.path()).stdout(closed)), (0, "".into(), "".into()));

    let (status, _, stderr) =
        run(report(directory.path()).stdout(File::create("/dev/full").unwrap()));
    assert_eq!(status, 1);
    assert!(stderr.contains("cannot write the report: No space left"), "{stderr}");
}
