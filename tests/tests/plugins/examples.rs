//! The plugins in `examples/`, on the real runtime.

use roctap_tests::{Place, release, run};

use crate::packages::cmake;
use crate::{assert_survives_a_closed_stderr, library, record_leaky, said};

#[test]
fn the_call_counter_counts() {
    let place = Place::new();
    let counts = [
        "       4 hipMalloc",
        "       3 hipDeviceSynchronize",
        "       3 hipLaunchKernel",
        "       2 hipFree",
        "       1 hipHostMalloc",
        "       1 hipMemcpy",
    ]
    .map(|line| format!("call-counter: {line}"));
    for (settings, lines) in [(&[][..], 6), (&["call_counter.top=2"], 2)] {
        let finished = run(&mut record_leaky(&place, &library("call_counter"), settings)).success();
        assert_eq!(said(&finished), counts[..lines]);
    }
}

#[test]
fn the_leak_finder_lists_the_blocks_that_were_kept() {
    let finished = run(&mut record_leaky(&Place::new(), &library("leak_finder"), &[])).success();
    let (large, small) = finished.stdout.trim().split_once(' ').unwrap();
    assert_eq!(
        said(&finished),
        [
            format!("leak-finder: 1048576 bytes at {large} were never freed"),
            format!("leak-finder: 1000 bytes at {small} were never freed"),
        ]
    );
}

#[test]
fn the_alarm_reports_kernels_over_its_threshold() {
    let place = Place::new();
    run(&mut cmake(&place, &xtask::root().join("examples/slow-kernels"), &release())).success();
    run(&mut place.command(xtask::setup::cmake().unwrap(), &["--build", "build"])).success();
    let alarms = [
        "slow-kernels: _Z11timed_shortj.kd took 10.000 ms",
        "slow-kernels: _Z10timed_longj.kd took 25.000 ms",
    ];
    let plugin = place.path("build/libslow_kernels.so");
    for (settings, first) in
        [(&[][..], 1), (&["slow_kernels.threshold=2ms"], 0), (&["slow_kernels.threshold=1s"], 2)]
    {
        let finished = run(&mut record_leaky(&place, &plugin, settings)).success();
        assert_eq!(said(&finished), alarms[first..]);
    }
    assert_survives_a_closed_stderr(record_leaky(&place, &plugin, &[]));
}
