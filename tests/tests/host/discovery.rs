//! How the host finds tools, and the order of their steps.

use crate::named_tools::{open, plain_story, story, tool, user};
use roctap_tests::{Place, program, release, run};

#[test]
fn the_four_routes_give_the_order_of_priority() {
    let [first, second, global, local] =
        ["first", "second", "global", "local"].map(|name| tool(name, &[]));
    let place = Place::new();
    // Opened first and found last: only the scan of the link map can see it.
    let mut command = user(&place, &[&open(&local), "force", "table", "call"], &[&first, &second]);
    let expected = plain_story(&["own", "first", "second", "global", "local"]);
    let expected = expected.replace("local initialize -1 0", "local initialize -1 0; forced 0");
    assert_eq!(story(command.env("LD_PRELOAD", &global)), expected);

    let log = run(command.env("ROCTAP_LOG", "1")).success().stderr;
    let routes: Vec<_> =
        log.lines().filter_map(|line| Some(line.split_once(" through ")?.1)).collect();
    assert_eq!(
        routes,
        [
            "rocprofiler_force_configure, priority 0",
            "ROCP_TOOL_LIBRARIES, priority 1",
            "ROCP_TOOL_LIBRARIES, priority 2",
            "a global symbol, priority 3",
            "the link map, priority 4",
        ]
    );
}

#[test]
fn a_program_that_defines_the_symbol_is_a_tool_without_rdynamic() {
    let own = program("tool_user.c").flags(["-DCONFIGURE=rocprofiler_configure"]).host().unwrap();
    assert_eq!(
        story(&mut Place::new().command(own.compile().unwrap(), &["table", "call"])),
        plain_story(&["own"])
    );
}

#[test]
fn the_scan_reads_either_kind_of_hash_table_and_keeps_the_tool_loaded() {
    for style in ["gnu", "sysv"] {
        let library = tool("local", &[&format!("-Wl,--hash-style={style}")]);
        let steps = [&open(&library), "table", "close", "call"];
        assert_eq!(story(&mut user(&Place::new(), &steps, &[])), plain_story(&["local"]));
    }
}

#[test]
fn a_tool_that_does_not_link_the_host_finds_one_that_was_opened_locally() {
    let place = Place::new();
    let mut command = place.command(program("lookups.c").compile().unwrap(), &["local_host"]);
    command.arg(release().join("librocprofiler-sdk.so"));
    command.env("ROCP_TOOL_LIBRARIES", program("named_tool.c").shared().compile().unwrap());
    assert_eq!(story(&mut command), "tool configure 0; tool initialize -1 0; tool finalize 1 -1");
}

#[test]
fn plugins_start_before_main_and_come_last() {
    let (plugin, other) = (tool("plugin", &["-DPLUGIN"]), tool("other", &[]));
    let place = Place::new();
    let mut command = user(&place, &["status", "table", "status", "call"], &[&plugin, &other]);
    assert_eq!(
        story(command.env("LD_PRELOAD", release().join("libroctap_preload.so"))),
        "plugin configure 1000; plugin initialize 0 0; own status 0 0; \
         other configure 0; other initialize -1 0; own status 1 0; \
         other enter; plugin enter; runtime; other exit; plugin exit; \
         other finalize 1 -1; plugin finalize 1 -1"
    );
}

#[test]
fn a_tool_may_finalize_itself_in_a_callback() {
    let [quits, stays] = [tool("quits", &["-DQUIT_IN_CALLBACK"]), tool("stays", &[])];
    assert_eq!(
        story(&mut user(&Place::new(), &["table", "call", "call"], &[&quits, &stays])),
        "quits configure 0; stays configure 1; quits initialize -1 0; stays initialize -1 0; \
         quits enter; quits finalize 1 0; stays enter; runtime; stays exit; \
         stays enter; runtime; stays exit; stays finalize 1 -1"
    );
}
