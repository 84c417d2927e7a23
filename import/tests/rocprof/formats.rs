//! Every format gives the same events.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::program::{A, ORIGIN_NS, Program, example};
use crate::seen::{import, scratch, written};
use crate::write::{self, FORMATS};

const SIZES: &str = "[1024, 4, 1] [64, 2, 1] [512, 16, 8, 4, 32]";

fn example_events() -> Vec<String> {
    let lines = [
        "0..5 #1 t700 HIP_RUNTIME_API:hipStreamCreateWithFlags",
        "5..10 #2 t700 HIP_RUNTIME_API:hipStreamCreateWithFlags",
        "10..900 #3 t700 Pushed step 1, \"warm\"",
        "20..100 #4 t700 HIP_RUNTIME_API:hipMemcpy",
        "30..90 #4 t700 HostToDevice cpu0 gpu0",
        "110..120 #5 t700 HIP_RUNTIME_API:hipLaunchKernel",
        "121..125 #6 t700 HIP_RUNTIME_API:hipEventRecord",
        "126..130 #7 t700 HIP_RUNTIME_API:hipLaunchKernel",
        &format!("130..300 #5 t700 void produce<int, 2>(int*, int) gpu0 q2 {SIZES}"),
        "131..135 #8 t700 HIP_RUNTIME_API:hipStreamWaitEvent",
        "140..150 #9 t700 HIP_RUNTIME_API:hipLaunchKernel",
        "160..710 #10 t700 HIP_RUNTIME_API:hipStreamSynchronize",
        "165..705 #11 t700 HSA_CORE_API:hsa_signal_wait_scacquire",
        &format!("301..400 #7 t700 side() gpu0 q2 {SIZES}"),
        &format!("305..700 #9 t700 consume() gpu0 q3 {SIZES}"),
        "720..720 #12 t700 Mark done",
        "730..740 #13 t700 RCCL_API:ncclAllReduce",
        "750..755 #14 t700 HIP_RUNTIME_API:hipDeviceSynchronize",
    ];
    lines.map(String::from).into()
}

fn gzip(path: &Path) -> PathBuf {
    let packed = path.with_added_extension("gz");
    let mut encoder = GzEncoder::new(File::create(&packed).unwrap(), Compression::fast());
    io::copy(&mut File::open(path).unwrap(), &mut encoder).unwrap();
    encoder.finish().unwrap();
    fs::remove_file(path).unwrap();
    packed
}

#[test]
fn each_format_gives_every_event_plain_or_gzipped() {
    for (format, write) in FORMATS {
        let directory = scratch();
        let path = write(&example(700), directory.path());
        let seen = import(&path);
        assert_eq!(seen.events, example_events(), "{format}");
        assert_eq!(seen.processes, [(700, true)], "{format}");
        assert_eq!(seen.copied_bytes, if format == "csv" { 0 } else { 4096 });
        assert_eq!(import(directory.path()), seen, "{format}");
        assert_eq!(import(&gzip(&path)), seen, "{format}");
    }
}

#[test]
fn a_job_has_a_process_for_each_of_its_parts() {
    for (format, write) in FORMATS {
        let directory = scratch();
        for pid in [700, 701, 702] {
            write(&example(pid), directory.path());
        }
        let seen = import(directory.path());
        assert_eq!(seen.processes, [(700, true), (701, true), (702, true)], "{format}");
        assert_eq!(seen.totals.map(|(count, _)| count), [36, 6, 9, 3], "{format}");
    }
}

#[test]
fn a_run_in_all_formats_is_read_once_and_with_its_arguments() {
    let directory = scratch();
    FORMATS.iter().for_each(|(_, write)| _ = write(&example(700), directory.path()));
    let seen = import(directory.path());
    assert_eq!(seen.events, example_events());
    assert_eq!(seen.links, written(&example(700), write::json).links);
    assert_eq!(
        seen.notes,
        ["skipped_file: a process that is there in several formats is read once"]
    );
}

fn import_json(processes: Value) -> crate::seen::Seen {
    let directory = scratch();
    let path = directory.path().join("trace");
    fs::write(&path, format!("{:#}", json!({ "rocprofiler-sdk-tool": processes }))).unwrap();
    import(&path)
}

#[test]
fn json_may_have_its_keys_sorted_and_several_processes() {
    let process = |pid| Value::from_iter(write::json_parts(&example(pid)));
    assert_eq!(import_json(json!([process(700)])), written(&example(700), write::json));
    assert_eq!(import_json(process(700)).events, example_events());
    assert_eq!(import_json(json!([process(7), {}, process(8)])).processes, [(7, true), (8, true)]);
}

#[test]
fn kernels_whose_counters_were_collected_count_once() {
    let mut process = Value::from_iter(write::json_parts(&example(700)));
    let kernels = process["buffer_records"]["kernel_dispatch"].as_array_mut().unwrap();
    let counted =
        |kernel: &Value| json!({ "dispatch_data": kernel, "records": [{ "value": 1.5 }] });
    let counters: Value = kernels.iter().map(counted).collect();
    kernels.truncate(1);
    process["callback_records"] = json!({ "counter_collection": counters });
    assert_eq!(import_json(json!([process])).events, example_events());
}

#[test]
fn schema_4_has_its_times_and_places_in_other_tables() {
    let directory = scratch();
    let path = directory.path().join("four?%20.db");
    let sql = format!(
        "CREATE TABLE rocpd_string (id, string); INSERT INTO rocpd_string VALUES (1, 'hipInit');
         CREATE TABLE rocpd_info_category (id, name);
         INSERT INTO rocpd_info_category VALUES (1, 'HIP_RUNTIME_API_EXT');
         CREATE TABLE rocpd_info_process (id, pid); INSERT INTO rocpd_info_process VALUES (1, 40);
         CREATE TABLE rocpd_info_kernel_symbol (id, kernel_name);
         INSERT INTO rocpd_info_kernel_symbol VALUES (3, '_Z1kv.kd');
         CREATE TABLE rocpd_track (id, tid, agent_id, queue_id);
         INSERT INTO rocpd_track VALUES (1, 41, NULL, NULL), (2, 41, 6, 7);
         CREATE TABLE rocpd_timestamp (id, value);
         INSERT INTO rocpd_timestamp VALUES (1, {ORIGIN_NS}), (2, {ORIGIN_NS} + 5), (3, {ORIGIN_NS} + 9);
         CREATE TABLE rocpd_event (id, category_id, stack_id); INSERT INTO rocpd_event VALUES (1, 1, 8);
         CREATE TABLE rocpd_region (track_id, name_id, start_id, end_id, event_id);
         INSERT INTO rocpd_region VALUES (1, 1, 1, 2, 1);
         CREATE TABLE rocpd_kernel_dispatch (track_id, kernel_id, start_id, end_id, event_id);
         INSERT INTO rocpd_kernel_dispatch VALUES (2, 3, 2, 3, 1);"
    );
    Connection::open(&path).unwrap().execute_batch(&sql).unwrap();
    let seen = import(&path);
    let kernel = "5..9 #8 t41 k() gpu0 q7 [0, 0, 0] [0, 0, 0] [0, 0, 0, 0, 0]";
    assert_eq!(seen.events, ["0..5 #8 t41 HIP_RUNTIME_API:hipInit", kernel]);
    assert_eq!(seen.processes, [(40, true)]);
}

#[test]
fn a_database_is_left_as_it_was_and_its_log_is_read() {
    let directory = scratch();
    let path = write::rocpd(&example(700), directory.path());
    let writer = Connection::open(&path).unwrap();
    writer.execute_batch("PRAGMA journal_mode = WAL; DELETE FROM rocpd_memory_copy_700").unwrap();
    assert_eq!(import(&path).totals[3].0, 0);
    drop(writer);
    let before = fs::read(&path).unwrap();
    assert_eq!(import(&path).totals[2].0, 3);
    assert_eq!(fs::read(&path).unwrap(), before);
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded(40))]

    /// A message whose quotes all come in pairs cannot be told from one that was quoted properly.
    #[test]
    fn any_name_survives_any_format(names in prop::collection::vec("[a-z]([ ,;'#<é=\t]|\"[a-z,])*", 1..8)) {
        let mut program = Program::new(9);
        for (name, time) in names.iter().zip((0..).step_by(100)) {
            program = program.marker(name, [time, time + 50]).launch(A, [time + 1, time + 2]);
            program = program.kernel(&format!("{name}()"), 1, [time + 3, time + 150]);
        }
        let [csv, json, rocpd] = FORMATS.map(|(_, write)| written(&program, write));
        prop_assert_eq!(json.events.len(), 3 * names.len());
        prop_assert!(json.events[0].ends_with(&names[0]));
        prop_assert_eq!(&csv, &json);
        prop_assert_eq!(&rocpd, &json);
    }
}
