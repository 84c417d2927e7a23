//! PyTorch's own traces, from `../shared/data/kineto`, whose README gives their origin.
//!
//! `docs/reference/importing.md` explains where these paths differ from HolisticTraceAnalysis's.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use roctap_analysis::critical::Work;
use roctap_analysis::{Statistics, Summary};
use serde_json::Value;

use crate::seen::{ask, gpu_path};

/// Says so if it is absent, where the test harness does not hide it.
fn public(name: &str) -> Option<PathBuf> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/kineto");
    let path = directory.join(name).with_extension("json.gz");
    if !path.exists() {
        let notice = format!("SKIPPED: the public file {} is absent\n", path.display());
        io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    path.exists().then_some(path)
}

#[test]
fn the_report_equals_a_count_made_with_another_parser() {
    for path in
        ["simple_add", "event_sync_multi_stream", "mi250_train"].into_iter().filter_map(public)
    {
        let text = BufReader::new(GzDecoder::new(File::open(&path).unwrap()));
        let document: Value = serde_json::from_reader(text).unwrap();
        let mut wanted = BTreeMap::<_, (u64, u64)>::new();
        for event in document["traceEvents"].as_array().unwrap() {
            let table = match event["cat"].as_str() {
                Some("cuda_runtime") => "api",
                Some("kernel") => "kernels",
                Some("gpu_memcpy" | "gpu_memset") => "copies",
                Some("cpu_op" | "user_annotation") => "ranges",
                _ => continue,
            };
            let row =
                wanted.entry((table, event["name"].as_str().unwrap().to_owned())).or_default();
            *row = (row.0 + 1, row.1 + (event["dur"].as_f64().unwrap() * 1e3).round() as u64);
        }
        let summary = Summary::of(&roctap_import::open(&path).unwrap());
        let row = |table, name: &String, it: &Statistics| {
            ((table, name.clone()), (it.calls, it.total_ns))
        };
        let mut seen: BTreeMap<_, _> =
            summary.api.rows().into_iter().map(|(key, it)| row("api", &key.1, it)).collect();
        for (table, rows) in [
            ("kernels", &summary.kernels),
            ("copies", &summary.copies),
            ("ranges", &summary.ranges),
        ] {
            seen.extend(rows.rows().into_iter().map(|(name, it)| row(table, name, it)));
        }
        assert!(wanted.len() > 10);
        assert_eq!(seen, wanted);
    }
}

#[test]
fn alexnets_kernels_end_before_its_thread_waits_for_them() {
    let Some(path) = public("simple_add") else { return };
    let (recording, range) = (
        roctap_import::open(&path).unwrap(),
        "[param|pytorch.model.alex_net|0|0|0|measure|forward]#1",
    );
    let answer = ask(&recording, Some(range), &["ampere_sgemm=0"]);
    assert_eq!((gpu_path(&answer), answer.length_ns()), (vec![], 243_351_000));
    assert_eq!(answer.predicted_length_ns, answer.length_ns());
}

#[test]
fn the_last_gemm_waits_for_its_launch_and_not_for_the_memset() {
    let Some(path) = public("event_sync_multi_stream") else { return };
    let answer = ask(&roctap_import::open(&path).unwrap(), None, &[]);
    assert_eq!((gpu_path(&answer), answer.time_on(Work::Kernel)), (vec![1413], 123_000));
}

#[test]
fn the_mi250_step_has_no_kernel_on_its_path_and_two_blocking_copies() {
    let Some(path) = public("mi250_train") else { return };
    let answer = ask(&roctap_import::open(&path).unwrap(), Some("ProfilerStep"), &[]);
    assert_eq!((gpu_path(&answer), answer.length_ns()), (vec![117, 123], 9_288_291));
    assert_eq!([Work::Kernel, Work::Copy].map(|work| answer.time_on(work)), [0, 38_161]);
}
