//! A real JIT compiler's functions get their names from the map that it writes.

use std::fs;

use roctap_tests::{Place, run};

/// The loop runs until it has had a third of a second of CPU time.
const SCRIPT: &str = "
    function inner(n) { let sum = 0; for (let i = 0; i < n; i++) sum = (sum * 31 + i) % 1009; return sum; }
    const start = process.cpuUsage();
    while (process.cpuUsage(start).user < 333000) inner(1000000);
    console.log(process.pid);";

#[test]
fn the_functions_of_node_are_named_wherever_its_map_is() {
    let (place, node) = (Place::new(), xtask::setup::node().unwrap());
    let arguments = ["--perf-basic-prof", "--no-turbo-inlining", "--eval", SCRIPT];
    let finished = run(&mut place.record(&["--profile", "sampling"], &node, &arguments)).success();
    let name = format!("perf-{}.map", finished.stdout.trim());
    let folded = || fs::read_to_string(place.export("folded")).unwrap();

    let with_map = folded();
    fs::copy(format!("/tmp/{name}"), place.path("kept")).unwrap();
    fs::remove_file(format!("/tmp/{name}")).unwrap();
    let is_in_script =
        |line: &str| line.contains(";node::Start(") && line.contains("inner [eval]:2:");
    assert!(with_map.lines().any(is_in_script), "{with_map}");
    assert!(!folded().contains("[eval]"));

    fs::rename(place.path("kept"), place.path("run").join(name)).unwrap();
    assert_eq!(folded(), with_map);
}
