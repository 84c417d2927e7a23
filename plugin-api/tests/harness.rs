//! The harness, as an author's test sees it.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::path::PathBuf;
use std::time::Duration;

use roctap_plugin_api::calls::*;
use roctap_plugin_api::operations::TABLES;
use roctap_plugin_api::testing::{Harness, Settings};
use roctap_plugin_api::*;

/// Subscribes to what its setting `wants` names, and says what it hears.
struct Echo;

impl Plugin for Echo {
    fn new(setup: &mut Setup) -> Result<Self> {
        if let Some(path) = setup.setting("path", None::<PathBuf>) {
            say!("writing to {}", path.display());
        }
        for want in setup.setting("wants", Vec::new()) {
            match TABLES.into_iter().find(|table| table.name == want) {
                Some(table) => setup.domain(table),
                None if want == "kernels" => setup.kernels(),
                None if want == "copies" => setup.copies(),
                None => setup.operation_named(&want)?,
            };
        }
        Ok(Self)
    }

    fn enter(&self, call: &Call) {
        call.user_data().set(10 * call.correlation_id());
        if let Some(hipGetDeviceCount { count }) = call.args() {
            say!("count is {:?}", count.read());
        }
        assert!(call.args::<hipFree>().is_none(), "no frees");
    }

    fn exit(&self, call: &Call) {
        let (domain, word) = (call.domain().name, call.user_data().get());
        say!("{domain} {} {word} {:?}", call.name(), call.status());
        if let Some(hipGetDeviceCount { count }) = call.args() {
            say!("count is {:?}", count.read());
        }
        if let Some(text) = call.result::<hipGetErrorName>() {
            say!("{}", text.read().unwrap());
        }
    }

    fn kernel(&self, kernel: &Kernel) {
        say!("{} {:?}", kernel.name, kernel.duration());
    }

    fn copy(&self, copy: &MemoryCopy) {
        say!("{:?} {} {:?}", copy.direction, copy.bytes, copy.duration());
    }
}

fn wanting(wants: &[&str]) -> Result<Harness<Echo>> {
    Harness::with(Settings::new().set("wants", Vec::from_iter(wants.iter().map(|&w| w.into()))))
}

#[test]
fn only_subscribed_events_are_passed_on() {
    let hear = |wants| {
        let harness = wanting(wants).unwrap();
        harness.call(hipMalloc::default(), 2);
        harness.call(hsa_init {}, 0);
        harness.call(roctxRangePop {}, 0);
        harness.kernel(&Kernel::new("step", Duration::from_millis(2)));
        harness.copy(&MemoryCopy::new(Direction::DeviceToHost, 64, Duration::from_micros(3)));
        harness.finish()
    };
    assert_eq!(hear(&[]), [""; 0]);
    assert_eq!(
        hear(&["hipMalloc", "copies"]),
        ["hip_runtime hipMalloc 10 Some(2)", "DeviceToHost 64 3µs"]
    );
    assert_eq!(
        hear(&["hipFree", "hsa_core", "marker_core", "kernels"]),
        ["hsa_core hsa_init 20 Some(0)", "marker_core roctxRangePop 30 None", "step 2ms"]
    );
}

#[test]
fn calls_nest_and_out_parameters_change() {
    let (harness, count) = (wanting(&["hip_runtime"]).unwrap(), Cell::new(-1));
    let outer = harness.enter(hipGetDeviceCount { count: Ptr::from(&count) });
    assert_eq!((outer.correlation_id(), harness.said()), (1, vec!["count is Some(-1)".into()]));
    harness.call(hipGetErrorName { hip_error: 0 }, c"two\nlines".into());
    count.set(8);
    outer.exit(0);
    assert_eq!(
        harness.finish()[1..],
        [
            "hip_runtime hipGetErrorName 20 None",
            "two\\nlines",
            "hip_runtime hipGetDeviceCount 10 Some(0)",
            "count is Some(8)"
        ]
    );
}

#[test]
fn threads_can_share_a_harness() {
    let harness = wanting(&["hipInit"]).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..50).for_each(|_| harness.call(hipInit { flags: 0 }, 0)));
        }
    });
    assert_eq!(std::collections::BTreeSet::from_iter(harness.finish()).len(), 200);
}

#[test]
fn settings_must_be_read_as_the_type_given() {
    let start = |settings| Harness::<Echo>::with(settings).map(Harness::finish);
    let with_path = Settings::new().set("path", PathBuf::from("out"));
    assert_eq!(start(with_path.clone()).unwrap(), ["writing to out"]);
    assert_eq!(start(with_path.set("path", None::<PathBuf>)).unwrap(), [""; 0]);
    for (key, given) in [("path", "path (Size)"), ("paht", "paht (Size)")] {
        assert_eq!(
            start(Settings::new().set(key, Size(1))).unwrap_err().to_string(),
            format!("the plugin reads no {given}, only [path (Path), wants (List)]")
        );
    }
    assert!(wanting(&["hipFre"]).is_err_and(|error| error.to_string().starts_with("`hipFre` is")));
}

#[test]
#[should_panic = "no frees"]
fn a_panic_fails_the_test() {
    wanting(&["hipFree"]).unwrap().call(hipFree::default(), 0);
}
