//! Files that we did not write, from `../shared/data/rocprofv3`. All are under the MIT licence.
//!
//! | Folder | On GitHub | By |
//! | --- | --- | --- |
//! | `sdk-docs-6.3` | ROCm/rocprofiler-sdk at 8ab1ed78, `source/docs/data` | AMD |
//! | `sdk-docs-7.0` | ROCm/rocm-systems at 1b1610fc, `projects/rocprofiler-sdk/source/docs/data` | AMD |
//! | `llama-decode` | jimw567/rocprof-unified-viewer at b384fc29, `tests/fixtures` | Jim Wu |
//! | `tracelens` | AMD-AGI/TraceLens at 171dd747, `tests/rocprof` | AMD |
//! | `babeltrace-plugin` | ammarwa/Babeltrace2-ROCpd-Plugin at 94174f55 | AMD |
//!
//! The figures are those of Python's `csv`, `json` and `sqlite3`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::seen::{import, scratch};

/// Says so if it is absent, where the test harness does not hide it.
fn public(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/rocprofv3").join(name);
    if !path.exists() {
        let notice = format!("SKIPPED: the public file {} is absent\n", path.display());
        io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    path.exists().then_some(path)
}

#[test]
fn the_tables_in_rocprofilers_manual() {
    let [calls, ranges, kernels, copies] = [0, 1, 2, 3];
    let tables = [
        ("6.3/hip_compile_trace", calls, 4, 23_324),
        ("6.3/hip_runtime_trace", calls, 8, 972_177_644),
        ("6.3/hsa_api_trace", calls, 10, 13_473),
        ("6.3/kernel_trace", kernels, 7, 795_453),
        ("6.3/marker_api_trace", ranges, 5, 4_962_639),
        ("6.3/memory_copy_trace", copies, 2, 1_145_680),
        ("7.0/counter_collection", kernels, 4, 196_900),
        ("7.0/hip_trace", calls, 17, 476_345_901),
        ("7.0/hsa_core_api_trace", calls, 32, 108_547_274),
        ("7.0/kernel_trace", kernels, 9, 96_160),
        ("7.0/memory_copy_trace", copies, 4, 329_162),
        ("7.0/python_bindings", ranges, 6, 150_211),
        ("7.0/rccl_trace", calls, 21, 430_140_109),
        ("7.0/rocdecode_api_trace", calls, 6, 881_421_797),
        ("7.0/rocpd-to-csv", calls, 13, 173_915_064),
    ];
    for (name, kind, count, total_ns) in tables {
        let Some(path) = public(&format!("sdk-docs-{name}.csv")) else { return };
        // Each is from another run, so it is read away from the rest.
        let directory = scratch();
        fs::copy(path, directory.path().join("table")).unwrap();
        let (seen, mut expected) = (import(directory.path()), [(0, 0); 4]);
        expected[kind] = (count, total_ns);
        assert_eq!((seen.totals, seen.notes), (expected, Vec::new()), "{name}");
    }
}

#[test]
fn tables_of_a_language_model() {
    let Some(path) = public("llama-decode/decode_kernel_trace.csv") else { return };
    let seen = import(&path);
    assert_eq!(seen.totals, [(920, 4_449_331), (0, 0), (144, 1_857_381), (0, 0)]);
    assert_eq!(seen.processes, [(2_684_120, true)]);
}

#[test]
fn json_of_a_training_run() {
    let Some(path) = public("tracelens/908_results.json.gz") else { return };
    let seen = import(&path);
    assert_eq!(seen.totals, [(0, 0), (0, 0), (43_915, 4_441_741_378), (0, 0)]);
    assert_eq!((seen.processes, seen.notes), (vec![(908, true)], Vec::new()));
    let first = " #1 t908 __amd_rocclr_copyBuffer gpu0 q16 [512, 1, 1] [512, 1, 1] ";
    assert!(seen.events[0].contains(first), "{}", seen.events[0]);
}

/// rocprofv3 did not write this one either: it is another project's fixture, with fewer columns.
#[test]
fn a_database_from_another_writer() {
    let Some(path) = public("babeltrace-plugin/test_rocm_database.db") else { return };
    let seen = import(&path);
    assert_eq!(seen.totals, [(0, 0), (2, 8_000_000), (2, 3_000_000), (2, 600_000)]);
    assert_eq!((seen.processes, seen.notes), (vec![(1234, true)], Vec::new()));
}
