//! The host's exports, against the ABI data and against `docs/reference/compatibility.md`.

use std::collections::BTreeSet;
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

/// The functions that the headers under `roctap/` declare for plugins.
fn extensions() -> Vec<String> {
    let headers = fs::read_dir(xtask::root().join("plugin-api/include/roctap")).unwrap();
    let text: String =
        headers.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let declarations = text.lines().filter(|line| line.starts_with(char::is_alphabetic));
    let names = declarations.filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next());
    let is_hosts = |name: &&str| name.starts_with("roctap_") && !name.starts_with("roctap_region_");
    names.filter(is_hosts).map(String::from).collect()
}

#[test]
fn the_host_exports_the_abi_and_its_extensions_and_nothing_else() {
    let of_host = functions().into_iter().map(|(name, _)| name).chain(extensions());
    let expected: BTreeSet<_> = of_host.filter(|name| name != "rocprofiler_configure").collect();
    assert!(expected.contains("roctap_start"));
    let mut nm = Place::new().command("nm", &["-D", "--defined-only", "--format=just-symbols"]);
    let listing = run(nm.current_dir(release()).arg("librocprofiler-sdk.so.1")).success().stdout;
    let public = listing.lines().filter(|name| !name.starts_with("roctap_private_"));
    let exported: BTreeSet<_> = public.map(String::from).collect();
    assert_eq!(exported.symmetric_difference(&expected).collect::<Vec<_>>(), [""; 0]);

    let mut names = Vec::from_iter(expected);
    names.push("rocprofiler_configure".into());
    let Finished { stdout, stderr, .. } = resolve(&names);
    assert_eq!((&*stdout, &*stderr), ("rocprofiler_configure is missing\n", ""));
}

#[test]
fn every_function_that_the_manual_lists_refuses_and_each_feature_says_so_once() {
    let (manual, functions) = (read("docs/reference/compatibility.md"), functions());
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
