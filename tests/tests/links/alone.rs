//! The plugin without `roctap record`, the other plugins, the preload or roctap's host.

use std::path::PathBuf;

use roctap_tests::{Place, list, program, release, run};

use crate::hip::{assert_work_is_linked, lines, streams};
use crate::traced::Traced;

fn library(name: &str) -> PathBuf {
    release().join(format!("libroctap_{name}.so"))
}

#[test]
fn alone_it_also_records_the_calls_and_the_kernels() {
    let place = Place::new();
    let mut command = place.command(streams(), &["repeating"]);
    command.env("LD_PRELOAD", list(&[&library("virtual_gpu"), &library("preload")]));
    command.env("ROCP_TOOL_LIBRARIES", library("critical_trace"));
    let traced =
        Traced::of(&place, command.env("VKFD_ROOT", place.path("gpu")).env("ROCTAP_OUTPUT", "run"));
    let mut expected = vec!["hipLaunchKernel: submit null0"; 300];
    expected.push("hipDeviceSynchronize: sync device 0");
    assert_eq!(lines(&traced), expected);
    assert_work_is_linked(&traced);
    assert_eq!(
        roctap_tests::counts(&place.report(), "kernels"),
        [("timed_first(unsigned int)", 300)]
    );
    let path = run(&mut place.roctap(&["critical-path", "run", "--json"])).success().stdout;
    let path: serde_json::Value = serde_json::from_str(&path).unwrap();
    let is_kernel = |row: &serde_json::Value| row["name"] == "timed_first(unsigned int)";
    assert!(path["by_name"].as_array().unwrap().iter().any(is_kernel), "{path}");
    assert_eq!(place.report()["open_kernels"], serde_json::json!([]));
}

#[test]
fn one_plugin_says_what_all_have_recorded() {
    let said = |source: &str, flags: &[&str], scenario| {
        let place = Place::new();
        let mut command =
            place.command(program(source).flags(flags).compile().unwrap(), &[scenario]);
        command.env("LD_PRELOAD", library("preload")).env("ROCTAP_CONFIG", "critical-path");
        let stderr = run(&mut command).success().stderr;
        assert_eq!(stderr.lines().count(), 1, "{stderr}");
        stderr
    };
    assert!(said("links/threads.c", &[], "others").starts_with("roctap: recorded to "));
    assert!(
        said("links/threads.c", &["-finstrument-functions"], "uncontended")
            .starts_with("roctap: recorded to ")
    );
    assert!(said("links/threads.c", &[], "uncontended").starts_with("roctap: nothing was traced "));
}

#[test]
fn it_says_what_is_missing_without_the_preload_or_our_host() {
    let said = |build: xtask::Build| {
        let place = Place::new();
        let plugin = library("critical_trace");
        let mut command = place.command(build.compile().unwrap(), &[plugin.to_str().unwrap()]);
        let stderr = run(command.env("ROCP_TOOL_LIBRARIES", &plugin).env("ROCTAP_QUIET", "1"))
            .success()
            .stderr;
        stderr.strip_prefix("roctap: critical-trace records ").unwrap().to_owned()
    };
    let start = || program("links/start.c");
    assert_eq!(
        said(start().host().unwrap()),
        "no threads or locks: add libroctap_preload.so to LD_PRELOAD\n"
    );
    assert_eq!(
        said(start().flags(["-DOTHER_HOST", "-rdynamic"])),
        "streams and signals, but no threads, locks or packets: only roctap's librocprofiler-sdk reports them\n"
    );
}

#[test]
fn any_plugin_can_listen_and_has_a_word_of_its_own() {
    let (place, listener) = (Place::new(), program("links/listener.c").shared().compile().unwrap());
    let mut command = place.command(program("links/threads.c").compile().unwrap(), &["timeouts"]);
    command.env("LD_PRELOAD", library("preload")).env("ROCP_TOOL_LIBRARIES", listener);
    let expected = [
        "begin lock 0",
        "give up lock 1",
        "begin condition 0",
        "give up condition 1 mutex",
        "begin semaphore 0",
        "give up semaphore 1",
    ];
    assert_eq!(
        run(&mut command).success().stderr,
        expected.map(|it| format!("{it}\n{it}\n")).concat()
    );
}

#[test]
fn doctor_wants_the_preload_and_no_runtime() {
    let warnings = |options: &[&str]| {
        let place = Place::new();
        let mut command = place.roctap(&[&["doctor", "--json"], options, &["--", "sh"]].concat());
        let json = run(command.env("ROCTAP_CONFIG", "critical-path")).stdout;
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        let findings =
            json["findings"].as_array().unwrap().iter().filter(|it| !it["cure"].is_null());
        let checks = findings.map(|finding| finding["check"].as_str().unwrap().to_owned());
        checks
            .filter(|check| ["links", "functions", "runtime"].contains(&&**check))
            .collect::<Vec<_>>()
    };
    assert_eq!(warnings(&[]), [""; 0]);
    assert!(warnings(&["--no-record"]).contains(&"links".into()));
}
