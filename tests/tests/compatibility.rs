//! The host's exports, against the ABI data and against `docs/compatibility.md`.

use std::fs;

use roctap_tests::{Finished, Place, program, release, run};
use serde_json::Value;

fn read(path: &str) -> String {
    fs::read_to_string(xtask::root().join(path)).unwrap()
}

fn functions() -> serde_json::Map<String, Value> {
    let api: Value = serde_json::from_str(&read("plugin-api/abi/tool-api.json")).unwrap();
    api["functions"].as_object().unwrap().clone()
}

fn resolve(names: &[String]) -> Finished {
    let resolve = program("resolve.c").compile().unwrap();
    let host = release().join("librocprofiler-sdk.so.1");
    run(Place::new().command(resolve, &[]).arg(host).args(names)).success()
}

fn notice(function: &str, feature: &str) -> String {
    format!("roctap: a tool called {function}, but roctap has no {feature}; use AMD's SDK\n")
}

#[test]
fn every_function_that_the_manual_lists_refuses_and_each_feature_says_so_once() {
    let (manual, functions) = (read("docs/compatibility.md"), functions());
    for (feature, count) in [("GPU counters", 14), ("PC sampling", 4), ("thread trace", 8)] {
        let start = format!("| {feature} |").to_lowercase();
        let row = manual.lines().find(|line| line.to_lowercase().starts_with(&start)).unwrap();
        let names: Vec<_> =
            row.split('`').skip(1).step_by(2).map(|name| format!("rocprofiler_{name}")).collect();
        assert_eq!(names.len(), count, "{feature}");
        let call = |name: &String| match functions[name]["returns"].as_str().unwrap() {
            "rocprofiler_status_t" => format!("status:{name}"),
            "const char *" => format!("string:{name}"),
            other => format!("{other}:{name}"),
        };
        let Finished { stdout, stderr, .. } = resolve(&names.iter().map(call).collect::<Vec<_>>());
        assert_eq!((&*stdout, stderr), ("", notice(&names[0], feature)));
    }
}

#[test]
fn a_tool_that_is_refused_a_feature_still_traces() {
    let tool = program("unavailable.c").host().unwrap().compile().unwrap();
    let Finished { stdout, stderr, .. } = run(&mut Place::new().command(tool, &[])).success();
    let notices = [
        notice("rocprofiler_create_counter_config", "GPU counters"),
        notice("rocprofiler_configure_pc_sampling_service", "PC sampling"),
        notice("rocprofiler_thread_trace_decoder_create", "thread trace"),
        notice("rocprofiler_ompt_start_tool", "OpenMP tracing"),
    ];
    assert_eq!((&*stdout, stderr), ("1 traced\n", notices.concat()));
}
