//! Omnitrace's call chain. The fixture is written from the format's description, not exported.

use roctap_analysis::critical::Work;
use serde_json::{Value, json};

use crate::seen::{ask, events, gpu_path, is_complete, notes, open};

pub const FIXTURE: &str = include_str!("call_chain.json");

fn edited(edit: impl FnOnce(&mut Vec<Value>)) -> String {
    let mut document: Value = serde_json::from_str(FIXTURE).unwrap();
    edit(document["omnitrace"]["call_chain"]["call_chain"].as_array_mut().unwrap());
    document.to_string()
}

fn chain(entries: Value) -> String {
    json!({"omnitrace": {"call_chain": {"call_chain": entries}}}).to_string()
}

#[test]
fn begins_find_their_ends_and_hashes_their_names() {
    let recording = open(FIXTURE);
    assert_eq!(
        events(&recording),
        [
            "100..900 t700 Pushed main",
            "110..120 t700 HIP_RUNTIME_API:hipMemcpyAsync #11",
            "125..225 t700 copy CopyHostToDevice #11 gpu1 q94000000000128",
            "130..140 t700 HIP_RUNTIME_API:hipLaunchKernel #12",
            "150..160 t700 HIP_RUNTIME_API:hipLaunchKernel #13",
            "165..265 t700 kernel side() #13 gpu1 q94000000000256",
            "170..840 t700 HIP_RUNTIME_API:hipDeviceSynchronize #14",
            "200..300 t701 Pushed load",
            "230..830 t700 kernel solve(double*, int) #12 gpu1 q94000000000128",
        ]
    );
    let notes = notes(&recording);
    assert_eq!(notes[0], "skipped_events: the trace has duplicate begins, which are left out: 1");
    assert!(notes[1].starts_with("inferred_dependencies: ") && notes.len() == 2, "{notes:?}");
    assert!(is_complete(&recording));
}

#[test]
fn its_path_follows_the_queue_and_the_sync() {
    let answer = ask(&open(FIXTURE), Some("main"), &["solve=0.5"]);
    assert_eq!((gpu_path(&answer), answer.time_on(Work::Kernel)), (vec![11, 12], 600_000));
    assert_eq!([answer.length_ns(), answer.predicted_length_ns], [800_000, 500_000]);
}

#[test]
fn an_older_file_lacks_some_fields() {
    let text = edited(|entries| {
        for entry in entries.iter_mut().map(|entry| entry.as_object_mut().unwrap()) {
            entry.retain(|key, _| {
                !["devid", "pid", "queue_id", "name", "demangled_name"].contains(&&**key)
            });
        }
    });
    assert_eq!(
        events(&open(text))[..4],
        [
            "100..900 t1 Pushed main",
            "110..120 t1 HIP_RUNTIME_API:hipMemcpyAsync #11",
            "125..225 t1 kernel hash 23 #11 gpu0 q0",
            "130..140 t1 UNKNOWN:hash 24 #12",
        ]
    );
}

#[test]
fn a_begin_pairs_only_with_an_end_that_is_alike_in_every_way() {
    let begin =
        json!({"device": 1, "phase": 1, "pid": 7, "begin_ns": 1000, "end_ns": 0, "name": "f"});
    let mut end = begin.clone();
    (end["phase"], end["begin_ns"], end["end_ns"]) = (2.into(), 2000.into(), 2000.into());
    assert_eq!(events(&open(chain(json!([begin, end])))), ["1..2 t7 Pushed f"]);
    let fields = "device cpu_cid gpu_cid parent_cid hash tid devid queue_id depth priority pid";
    for field in fields.split(' ') {
        let mut other = end.clone();
        other[field] = 3.into();
        let recording = open(chain(json!([begin, other])));
        assert_eq!(events(&recording), ["1.. t7 Pushed f"], "{field}");
        assert_eq!(
            notes(&recording),
            [
                "unmatched_events: the trace has begins with no end, which are left open: 1",
                "unmatched_events: the trace has ends with no begin, which are left out: 1",
            ]
        );
        assert!(!is_complete(&recording));
    }
}

#[test]
fn what_never_ended_gives_a_partial_answer() {
    let recording = open(edited(|entries| {
        entries.retain(|entry| entry["phase"] != 2);
        entries.iter_mut().filter(|it| it["hash"] == 26).for_each(|it| it["phase"] = 1.into());
    }));
    let open: Vec<_> = events(&recording).into_iter().filter(|it| it.contains(".. ")).collect();
    assert_eq!(
        open,
        [
            "100.. t700 Pushed main",
            "110.. t700 HIP_RUNTIME_API:hipMemcpyAsync #11",
            "165.. t700 kernel side() #13 gpu1 q94000000000256",
        ]
    );
    assert!(ask(&recording, None, &[]).caveats.iter().any(|caveat| caveat.is_partial));
}

#[test]
fn each_pid_is_a_process_and_unusable_entries_are_counted() {
    let entry = |pid, phase, end_ns| json!({"device": 1, "phase": phase, "pid": pid, "begin_ns": 5000, "end_ns": end_ns, "name": "f"});
    let entries =
        json!([entry(8, 3, 6000), entry(7, 3, 7000), entry(7, 0, 7000), entry(7, 3, 10), 5]);
    let recording = open(chain(entries));
    assert_eq!(events(&recording), ["5..7 t7 Pushed f", "5..6 t8 Pushed f"]);
    assert_eq!(
        notes(&recording),
        ["skipped_events: the trace has entries left out for want of a usable phase or times: 3"]
    );
}
