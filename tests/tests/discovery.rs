//! How the host finds tools, and the order of their steps.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use roctap_tests::{Place, list, program, release, run};

fn tool(name: &str, flags: &[&str]) -> PathBuf {
    let build = program("named_tool.c").shared().flags([format!("-DNAME=\"{name}\"")]).flags(flags);
    build.host().unwrap().compile().unwrap()
}

fn user(place: &Place, steps: &[&str], tools: &[&Path]) -> Command {
    let mut command =
        place.command(program("tool_user.c").host().unwrap().compile().unwrap(), steps);
    command.env("ROCP_TOOL_LIBRARIES", list(tools));
    command
}

fn open(library: &Path) -> String {
    format!("open={}", library.display())
}

/// The program's lines, with nothing on stderr.
#[track_caller]
fn story(command: &mut Command) -> String {
    let finished = run(command).success();
    assert_eq!(finished.stderr, "");
    finished.stdout.trim_end().replace('\n', "; ")
}

/// What tools print, if all start at the table and stay to the end.
fn plain_story(names: &[&str]) -> String {
    let each = |step: &str| names.iter().map(|name| format!("{name} {step}")).collect::<Vec<_>>();
    let configure =
        names.iter().enumerate().map(|(priority, name)| format!("{name} configure {priority}"));
    let call = [each("enter"), vec!["runtime".into()], each("exit")].concat();
    [configure.collect(), each("initialize -1 0"), call, each("finalize 1 -1")].concat().join("; ")
}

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
fn one_function_counts_once_and_a_copy_again() {
    let (place, library) = (Place::new(), tool("a", &[]));
    fs::copy(&library, place.path("libcopy.so")).unwrap();
    let mut command =
        user(&place, &["table", "call"], &[&library, &library, Path::new("libcopy.so")]);
    command.env("LD_PRELOAD", &library).env("LD_LIBRARY_PATH", place.root());
    assert_eq!(story(&mut command), plain_story(&["a", "a"]));
}

#[test]
fn each_bad_entry_gets_one_line_and_harms_nothing() {
    let (place, good) = (Place::new(), tool("good", &[]));
    let image = fs::read(&good).unwrap();
    let patched = |at: usize, byte| [&image[..at], &[byte], &image[at + 1..]].concat();
    let no_symbol = fs::read(tool("other", &["-DCONFIGURE=other_name"])).unwrap();
    for (name, bytes) in [
        ("text.so", b"#!/bin/sh\necho this is not a library\n".to_vec()),
        ("empty.so", Vec::new()),
        ("arm.so", patched(18, 183)),
        ("i386.so", patched(4, 1)),
        ("cut.so", image[..5000].to_vec()),
        ("plain.so", no_symbol),
        ("here.so", image.clone()),
    ] {
        fs::write(place.path(name), bytes).unwrap();
    }
    // Root can read any file, but not through a loop.
    std::os::unix::fs::symlink("loop.so", place.path("loop.so")).unwrap();
    let cases = [
        ("./missing.so", "there is no such file"),
        ("./loop.so", "it cannot be read"),
        ("./text.so", "it is not an ELF file"),
        ("./empty.so", "it is not an ELF file"),
        ("./arm.so", "it is built for another architecture"),
        ("./i386.so", "it is built for another architecture"),
        ("./cut.so", "it is truncated"),
        ("./", "it is not a regular file"),
        ("libabsent.so", "check LD_LIBRARY_PATH"),
        ("here.so", "write ./here.so"),
        ("./plain.so", "it does not export rocprofiler_configure"),
    ];
    let entries = format!(":{}::{}:", cases.map(|case| case.0).join(":"), good.display());
    // With the preload, the list is read in both phases.
    for preload in [PathBuf::new(), release().join("libroctap_preload.so")] {
        let mut command = user(&place, &["table", "call"], &[]);
        let finished =
            run(command.env("ROCP_TOOL_LIBRARIES", &entries).env("LD_PRELOAD", preload)).success();
        assert_eq!(finished.stdout.trim_end().replace('\n', "; "), plain_story(&["good"]));
        assert_eq!(finished.stderr.lines().count(), cases.len(), "{}", finished.stderr);
        for (line, (entry, cause)) in finished.stderr.lines().zip(cases) {
            let start = format!("roctap: skipping {entry} in ROCP_TOOL_LIBRARIES: ");
            assert!(line.starts_with(&start) && line.contains(cause), "{line}");
        }
    }
}

#[test]
fn a_tool_may_decline_or_finalize_itself_early() {
    let tools = [
        ("no", "-DDECLINE"),
        ("soon", "-DQUIT_IN_INITIALIZE"),
        ("later", "-DQUIT_IN_CALLBACK"),
        ("stays", "-O2"),
    ];
    let [no, soon, later, stays] = tools.map(|(name, flag)| tool(name, &[flag]));
    assert_eq!(
        story(&mut user(&Place::new(), &["table", "call", "call"], &[&no, &soon, &later, &stays])),
        "no configure 0; soon configure 1; later configure 2; stays configure 3; \
         soon initialize -1 0; soon finalize -1 0; later initialize -1 0; stays initialize -1 0; \
         later enter; later finalize 1 0; stays enter; runtime; stays exit; \
         stays enter; runtime; stays exit; stays finalize 1 -1"
    );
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
fn a_late_tool_joins_unless_that_is_turned_off() {
    let (place, opened) = (Place::new(), tool("opened", &[]));
    let mut command =
        user(&place, &["table", "call", "force", &open(&opened), "search", "call"], &[]);
    assert_eq!(
        story(&mut command),
        "runtime; own configure 0; own initialize 1 0; forced 0; \
         opened configure 1; opened initialize 1 0; searched 0; \
         own enter; opened enter; runtime; own exit; opened exit; \
         own finalize 1 -1; opened finalize 1 -1"
    );
    assert_eq!(
        story(command.env("ROCTAP_HOST_LATE_TOOLS", "off")),
        "runtime; forced 16; searched 16; runtime"
    );
}
