//! ROCTx and RCCL in the tree, and disks that are awkward.

use std::path::PathBuf;

use roctap_tests::{Place, counts, program, run};

use crate::traced::{GCC, THROTTLE_ALL, Traced, record, trace};
use crate::tree::number;

fn calls() -> PathBuf {
    GCC.build("calls.c").host().unwrap().compile().unwrap()
}

#[test]
fn an_rccl_call_is_throttled_and_encloses_the_functions_that_it_runs() {
    let traced = trace(&THROTTLE_ALL, &calls(), &["collecting"]);
    traced.assert_trees("collecting\n  api:ncclGroupStart x1000\n    group_start x1000");
    assert_eq!(counts(&traced.report, "api"), [("ncclGroupStart", 1000)]);
    assert_eq!(
        traced.timeline("name != 'collecting'"),
        ["collecting>ncclGroupStart x100", "ncclGroupStart>group_start x100"]
    );
}

#[test]
fn every_kind_of_range_is_counted_exactly_and_throttled_whole() {
    let expected = "
        marking
          api:roctxNameOsThread
          api:roctxRangeStartA
          range:handed
          range:pushed x1000
            api:roctxMarkA x1000
            api:roctxRangeStartA x1000
            api:roctxRangeStop x1000
            range:mark x1000
            range:started x1000

        stop
          api:roctxRangeStop";
    for mode in ["tracer.summary_only=true", "tracer.summary_only=false"] {
        let traced = trace(&[THROTTLE_ALL[0], THROTTLE_ALL[1], mode], &calls(), &["marking"]);
        traced.assert_trees_of(|_| true, expected);
        let ranges = [("handed", 1), ("mark", 1000), ("pushed", 1000), ("started", 1000)];
        assert_eq!(counts(&traced.report, "ranges"), ranges);
        assert_eq!(traced.threads()[0]["thread_name"], "marker");
        assert_eq!(traced.report["open_ranges"], serde_json::json!([]));
        if mode.ends_with("false") {
            let drawn =
                traced.timeline("name in ('handed', 'mark', 'pushed', 'started') or dur < 0");
            assert_eq!(drawn, [">handed x1", ">mark x100", ">started x99", "marking>pushed x100"]);
        }
    }
}

#[test]
fn counters_reach_a_file_that_cannot_be_mapped() {
    let (place, unmappable) =
        (Place::new(), program("no_shared_mappings.c").shared().compile().unwrap());
    let mut command = record(&place, &THROTTLE_ALL, &calls(), &["flooding"]);
    let finished = run(command.env("LD_PRELOAD", unmappable)).success();
    assert!(finished.stderr.contains("cannot be mapped"), "{}", finished.stderr);
    let traced = Traced::read(place, finished);
    traced.assert_trees("flooding\n  leaf x300000");
    assert_eq!(traced.timeline("name = 'leaf'"), ["flooding>leaf x100"]);
}

#[test]
fn a_timeline_that_has_no_room_is_counted_as_lost_and_the_tree_stays_exact() {
    let (place, program) = (Place::new(), calls());
    let script = ["-c", "ulimit -f 200; exec \"$0\" flooding", program.to_str().unwrap()];
    run(&mut record(&place, &["tracer.throttle_count=0"], "sh".as_ref(), &script)).success();
    let report = place.report();
    assert_eq!(counts(&report, "functions"), [("flooding", 1), ("leaf", 300_000)]);
    let lost: u64 =
        report["processes"].as_array().unwrap().iter().map(|it| number(it, "lost_events")).sum();
    assert!((500_000..600_000).contains(&lost), "{lost}");
}
