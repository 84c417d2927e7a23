//! `roctap diff`. The gate's arithmetic has its own tests, beside it.

use std::fs;

use roctap_recording::Process;
use roctap_recording::tree::SiteKind;
use roctap_tests::{Finished, Place, program, run};
use serde_json::{Value, json};

use crate::runs::{MS, launch, recording, trace};
use crate::synthetic::samples::{BOTH_CLOCKS, CPU_CLOCK, Sampler};
use crate::synthetic::tree::{ALONE, Tree, traced_image};
use crate::synthetic::{image, process, thread};

const KERNELS: [(&str, u64); 2] = [("gemm", 100), ("norm", 10)];

fn diff(place: &Place, words: &str) -> Finished {
    run(place.roctap(&["diff"]).args(words.split(' ')))
}

#[track_caller]
fn changes(place: &Place, words: &str) -> Value {
    serde_json::from_str(&diff(place, &format!("{words} --json")).stdout).unwrap()
}

/// Each row's name, its calls in both runs, and its change in nanoseconds.
fn rows(table: &Value) -> Value {
    let row = |it: &Value| {
        json!([it["name"], it["before"]["calls"], it["after"]["calls"], it["change_ns"]])
    };
    table.as_array().unwrap().iter().map(row).collect()
}

fn two_traces() -> Place {
    let place = Place::new();
    trace(&place, "old", &[("gemm", 100), ("norm", 10), ("scan", 40), ("pad", 5), ("same", 1)]);
    let later = [("gemm", 75), ("gemm", 75), ("norm", 9), ("pad", 6), ("fused", 20), ("same", 1)];
    trace(&place, "new", &later);
    place
}

#[test]
fn the_biggest_change_comes_first_and_new_and_gone_rows_are_marked() {
    let expected = "\
Before: old
After: new

Overall
   Calls     Before      After     Change  Percent  Name
       -  156.05 ms  186.06 ms  +30.01 ms   +19.2%  wall time
  5 -> 6  156.00 ms  186.00 ms  +30.00 ms   +19.2%  all kernels

Kernels
   Calls     Before      After     Change  Percent  Name
  1 -> 2  100.00 ms  150.00 ms  +50.00 ms   +50.0%  gemm
  1 -> 0   40.00 ms          -  -40.00 ms     gone  scan
  0 -> 1          -   20.00 ms  +20.00 ms      new  fused
       1   10.00 ms    9.00 ms   -1.00 ms   -10.0%  norm
       1    5.00 ms    6.00 ms   +1.00 ms   +20.0%  pad
       1    1.00 ms    1.00 ms       0 ns     0.0%  same

API calls
   Calls    Before     After     Change  Percent  Name
  5 -> 6  50.00 us  60.00 us  +10.00 us   +20.0%  hipLaunchKernel

";
    let Finished { stdout, stderr, .. } = diff(&two_traces(), "old new").success();
    assert_eq!((&*stdout, &*stderr), (expected, ""));
}

#[test]
fn a_gate_names_what_regressed_and_has_its_own_status() {
    let place = two_traces();
    let failed = diff(&place, "old new --fail-above 19.5%");
    let expected = "\
roctap: slower in kernels: gemm, from 100.00 ms to 150.00 ms (+50.0%)
roctap: slower in kernels: pad, from 5.00 ms to 6.00 ms (+20.0%)
roctap: failed: 2 of 7 rows grew by over 19.5% and by at least 1.00 ms on the GPU or 20.00 ms on the host; 1 grew by too little to tell from noise
";
    assert_eq!((failed.status.code(), &*failed.stderr), (Some(4), expected));
    for (options, status) in [
        ("50", 0),
        ("49.9", 4),
        ("10 --floor 51ms", 0),
        ("10 --gate api", 0),
        ("10 --gate api --floor 10us", 4),
        ("10 --gate api,run", 4),
        ("10 --only norm --only same", 0),
        ("10 --gate kernels --ignore gemm --ignore pad", 0),
        ("50 --fail-on-new", 4),
        ("10 --only gemn", 1),
        ("10 --gate copies", 1),
        ("-1", 2),
        ("nan", 2),
        ("10 --floor 5", 2),
    ] {
        let finished = diff(&place, &format!("old new --fail-above {options}"));
        assert_eq!(finished.status.code(), Some(status), "{options}: {finished:?}");
    }
    let gemm = json!({
        "kind": "kernels", "name": "gemm", "change_ns": 50 * MS, "change_percent": 50.0,
        "before": {"calls": 1, "total_ns": 100 * MS, "estimated": false},
        "after": {"calls": 2, "total_ns": 150 * MS, "estimated": false},
    });
    let expected = json!({
        "outcome": "failed", "fail_above_percent": 30.0, "gpu_floor_ns": MS, "host_floor_ns": 20 * MS,
        "judged": 7, "excused": 0, "regressions": [gemm], "doubts": [],
    });
    assert_eq!(changes(&place, "old new --fail-above 30")["gate"], expected);
}

#[test]
fn a_run_that_lacks_something_never_passes() {
    let place = Place::new();
    recording(&place, "good", &KERNELS);
    image(&place.path("empty"), process(100)).finish();
    launch(&place, "killed", process(100), &KERNELS);
    let lossy = launch(&place, "lossy", process(100), &KERNELS);
    lossy.count_lost();
    lossy.finish();
    let hasty = launch(&place, "hasty", process(100), &KERNELS);
    thread(hasty, "late", |t| _ = t.launch(9, 1, 9, 9));
    hasty.finish();
    recording(&place, "damaged", &KERNELS);
    fs::write(place.path("damaged/other.roctap"), "no header").unwrap();
    trace(&place, "cut", &KERNELS);
    let text = fs::read(place.path("cut")).unwrap();
    fs::write(place.path("cut"), &text[..text.len() - 10]).unwrap();
    let other = image(&place.path("other"), process(100));
    thread(other, "main", |t| t.call("hipFree", 1, 10, 20));
    other.finish();

    diff(&place, "good good --fail-above 0 --floor 0").success();
    for (input, why) in [
        ("empty", "empty has no event"),
        ("killed", "killed is incomplete"),
        ("lossy", "lossy has lost events"),
        ("hasty", "hasty has kernels that never finished"),
        ("damaged", "damaged is damaged"),
        ("cut", "cut is incomplete"),
        ("other", "no gated name is in both runs"),
    ] {
        for pair in [format!("good {input}"), format!("{input} good")] {
            diff(&place, &pair).success();
            let Finished { status, stderr, .. } = diff(&place, &format!("{pair} --fail-above 900"));
            assert!(stderr.contains(&format!("cannot judge the change: {why}")), "{stderr}");
            assert!(status.code() == Some(1) && !stderr.contains("passed"), "{status} {stderr}");
        }
    }
}

#[test]
fn a_program_that_has_begun_to_fail_does_not_pass_as_faster() {
    let place = Place::new();
    for (name, status) in [("good", "0"), ("bad", "1")] {
        let script = format!("i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done; exit {status}");
        run(&mut place.roctap(&["record", "--profile=sampling", "-o", name, "sh", "-c", &script]));
    }
    let Finished { status, stderr, .. } = diff(&place, "good bad --fail-above 900");
    assert!(stderr.contains("a process of bad exited with an error"), "{stderr}");
    assert_eq!(status.code(), Some(1));
}

#[test]
fn runs_that_are_not_comparable_are_warned_of() {
    let place = Place::new();
    recording(&place, "real", &KERNELS);
    for rank in 0..2 {
        let process = Process { simulated: true, rank: Some(rank), ..process(100 + rank) };
        let recorder = launch(&place, "job", process, &KERNELS);
        thread(recorder, "more", |t| t.call("ncclAllReduce", 9, 10, 20));
        recorder.finish();
    }
    let expected = json!([
        "only job ran on the virtual GPU, so the times are not comparable",
        "only job has calls in RCCL_API; record both with the same settings",
        "real has 1 rank and job has 2, and times are sums over all ranks",
    ]);
    assert_eq!(changes(&place, "real job")["notes"], expected);
    assert_eq!(changes(&place, "job job")["notes"], json!([]));
}

#[test]
fn functions_copies_and_ranges_are_paired_by_name() {
    let place = Place::new();
    for (name, solve_ns) in [("old", &[100][..]), ("new", &[150, 150])] {
        let recorder = traced_image(&place.path(name), process(100));
        thread(recorder, "main", |t| {
            let mut tree = Tree::new(recorder);
            tree.settings(ALONE, &[]);
            let main = tree.region(None, "main").timed(&[1000]);
            tree.region(Some(main), "solve").timed(solve_ns);
            tree.named(None, SiteKind::Range, "step").timed(&[solve_ns[0] + 7]);
            t.agents();
            t.copy(1, 0, 2 * solve_ns[0]);
        });
        recorder.finish();
    }
    let found = changes(&place, "old new");
    assert_eq!(rows(&found["functions"]), json!([["solve", 1, 2, 200], ["main", 1, 1, 0]]));
    let main = &found["functions"][1];
    assert_eq!([&main["before"]["self_ns"], &main["after"]["self_ns"]], [900, 700]);
    assert_eq!(rows(&found["ranges"]), json!([["step", 1, 1, 50]]));
    assert_eq!(rows(&found["copies"]), json!([["MEMORY_COPY_HOST_TO_DEVICE", 1, 1, 100]]));
}

#[test]
fn samples_are_compared_by_self_time_if_both_runs_have_them() {
    let place = Place::new();
    for (name, clocks, solving) in [("old", CPU_CLOCK, 100), ("new", BOTH_CLOCKS, 200)] {
        let mut sampler = Sampler::new(&place.path(name), process(100), clocks, "");
        sampler.thread(100, "main").run(1..=solving, "main solve").run(301..=310, "main load");
        sampler.finish();
    }
    let found = changes(&place, "old new --fail-above 10 --gate samples");
    assert_eq!(
        rows(&found["samples"]),
        json!([["solve", 100, 200, 100 * MS], ["load", 10, 10, 0]])
    );
    assert_eq!([&found["sample_clock"], &found["gate"]["outcome"]], ["cpu", "failed"]);
    assert_eq!(changes(&place, "new new")["sample_clock"], "wall");
    recording(&place, "traced", &KERNELS);
    let found = changes(&place, "old traced");
    assert_eq!(found["samples"], json!([]));
    assert_eq!(found["notes"][0], "only old has samples, so those are not compared");
}

#[test]
fn a_slower_kernel_on_the_virtual_gpu_fails_the_build() {
    let (place, workload) = (Place::new(), program("workload.hip").compile().unwrap());
    for (name, consume_us) in [("old", "30000"), ("new", "36000")] {
        let mut command = place.roctap(&["record", "--virtual-gpu", "-o", name]);
        run(command.arg(&workload).arg(consume_us)).success();
    }
    let gate = |pair, percent| format!("{pair} --fail-above {percent} --gate kernels");
    let found = changes(&place, &gate("old new", 10));
    let consume = json!(["timed_consume(unsigned int)", 2, 2, 12 * MS]);
    assert_eq!(rows(&found["gate"]["regressions"]), json!([consume]));
    assert_eq!(
        (&rows(&found["kernels"])[0], &found["kernels"][1]["change_ns"]),
        (&consume, &json!(0))
    );
    for (pair, percent, status) in [("old new", 19, 4), ("old new", 20, 0), ("new old", 0, 0)] {
        assert_eq!(diff(&place, &gate(pair, percent)).status.code(), Some(status));
    }
}
