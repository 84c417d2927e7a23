//! Functions, ranges, HIP calls and kernels in one tree, with the real runtime on the virtual GPU.

use roctap_tests::counts;
use serde_json::Value;
use xtask::queries::Engine;

use crate::traced::{GCC, MS, THROTTLE_ALL, Traced, trace};
use crate::tree::{Node, number};

fn steps(settings: &[&str], args: &[&str]) -> Traced {
    trace(&[&["--virtual-gpu"], settings].concat(), &GCC.compile("steps.hip"), args)
}

/// Not the runtime's own HSA calls, nor the compiler's glue.
fn is_the_programs(node: &Value) -> bool {
    let name = node["name"].as_str().unwrap();
    !["hsa_", "__hip", "dim3::"].iter().any(|prefix| name.starts_with(prefix))
}

fn calls(traced: &Traced, table: &str, name: &str) -> u64 {
    counts(&traced.report, table).iter().filter(|row| row.0 == name).map(|row| row.1).sum()
}

#[test]
fn kernels_are_under_the_region_that_launched_them_in_every_mode() {
    let together =
        ["launch>hipLaunchKernel x9", "step>gradients x3", "step>launch x3", "train>step x3"];
    // Beside the API tracer, its calls and its ranges have tracks of their own.
    let apart = [">hipLaunchKernel x9", ">step x3", "train>gradients x3", "train>launch x3"];
    for (mode, timeline) in [
        ("tracer.summary_only=false", Some(together)),
        ("tracer.summary_only=true", None),
        ("--profile=full", Some(apart)),
    ] {
        let traced = steps(&[mode], &[]);
        traced.assert_trees_of(
            is_the_programs,
            "
            main
              train
                api:hipMalloc
                api:hipMemcpy
                  copy:MEMORY_COPY_HOST_TO_DEVICE
                range:step x3
                  launch x3
                    api:hipLaunchKernel x3
                      kernel:timed_forward x3
                  region:gradients x3
                    launch x6
                      api:hipLaunchKernel x6
                        kernel:timed_backward x6
                api:hipDeviceSynchronize",
        );
        assert_eq!(
            counts(&traced.report, "kernels"),
            [("timed_backward", 6), ("timed_forward", 3)]
        );
        assert_eq!(calls(&traced, "api", "hipLaunchKernel"), 9);
        let nodes = traced.threads().iter().flat_map(|thread| thread["nodes"].as_array().unwrap());
        let kernels = nodes.filter(|node| node["kind"] == "kernel");
        assert_eq!(kernels.map(|node| number(node, "total_ns")).sum::<u64>(), 15 * MS);
        let main = Node::roots(&traced.threads()[0]).remove(0);
        let mut calls = main.children.iter().flat_map(|train| &train.children);
        let allocating = calls.find(|call| call.row["name"] == "hipMalloc").unwrap();
        let mut inside = allocating.children.iter().map(|call| &call.row["name"]);
        assert!(inside.any(|name| name == "hsa_amd_memory_pool_allocate"));
        if let Some(timeline) = timeline {
            let mut expected =
                [&timeline[..], &[">timed_forward x3", "gradients>launch x6"]].concat();
            expected.sort();
            let names =
                "name in ('step', 'gradients', 'launch', 'hipLaunchKernel', 'timed_forward')";
            assert_eq!(traced.timeline(names), expected);
        }
    }
}

#[test]
fn polling_does_not_flood_the_trace_and_throttled_launches_keep_their_kernels() {
    let [few, many] = ["1000", "500000"].map(|polls| steps(&THROTTLE_ALL, &[polls]));
    many.assert_trees_of(
        is_the_programs,
        "
        main
          keep_asking
            api:hipEventCreate
            api:hipEventRecord
            api:hipEventQuery x500000
            launch x300
              api:hipLaunchKernel x300
                kernel:timed_forward x300
            api:hipDeviceSynchronize",
    );
    assert_eq!(many.function("hipEventQuery")["throttled"], true);
    assert_eq!(calls(&many, "api", "hipEventQuery"), 500_000);
    assert_eq!(calls(&many, "kernels", "timed_forward"), 300);
    assert!(many.bytes() < few.bytes() + (256 << 10), "{} against {}", many.bytes(), few.bytes());
    assert_eq!(
        many.timeline("name in ('hipEventQuery', 'timed_forward')"),
        [">timed_forward x300", "keep_asking>hipEventQuery x100"]
    );
}

#[test]
fn parquet_has_the_reports_totals_however_much_is_throttled() {
    for mode in ["tracer.summary_only=false", "tracer.summary_only=true", "--profile=full"] {
        let traced = steps(&[THROTTLE_ALL[0], THROTTLE_ALL[1], mode], &["1000"]);
        assert_eq!(calls(&traced, "api", "hipEventQuery"), 1000);
        let export = traced.place.export("parquet");
        Engine::DuckDb.check_totals(&export, &traced.report).unwrap();
    }
}
