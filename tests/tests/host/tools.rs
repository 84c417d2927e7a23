//! `roctap tools`, held against what the host and the tools say in a real run.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::named_tools::{ABORTS, bad_entries, empty_library, text, tool};
use roctap_tests::{Place, list, program, release, run};
use serde_json::{Value, json};

type Variables<'a> = &'a [(&'a str, &'a OsStr)];

fn user(flags: &[&str]) -> PathBuf {
    program("tool_user.c").flags(flags).host().unwrap().compile().unwrap()
}

fn column(rows: &Value, field: &str) -> Vec<String> {
    let cell = |row: &Value| row[field].as_str().map_or(row[field].to_string(), String::from);
    rows.as_array().unwrap().iter().map(cell).collect()
}

#[track_caller]
fn predict(place: &Place, options: &[&str], variables: Variables, command: &Path) -> Value {
    let mut tools = place.roctap(&["tools", "--json"]);
    tools.args(options).arg("--").arg(command).envs(variables.iter().copied());
    serde_json::from_str(&run(&mut tools).success().stdout).unwrap()
}

/// Runs `command` as the options say. Gives the prediction, which the run has borne out, and the
/// names of the tools that printed their priority, in that order.
#[track_caller]
fn check(place: &Place, options: &[&str], variables: Variables, command: &Path) -> (Value, String) {
    let predicted = predict(place, options, variables, command);
    let mut real = match options {
        ["--no-record"] => place.command(command, &["table"]),
        _ => place.record(&[&["--force"], options].concat(), command, &["table"]),
    };
    let real = run(real.envs(variables.iter().copied()).env("ROCTAP_LOG", "1")).success();

    let said = |start| real.stderr.lines().filter_map(move |line| line.strip_prefix(start));
    let mut found: Vec<_> = said("roctap: found the tool in ").collect();
    let mut expected: Vec<_> = (predicted["tools"].as_array().unwrap().iter())
        .map(|tool| {
            let route = match tool["route"].as_str().unwrap() {
                "tool_libraries" => "ROCP_TOOL_LIBRARIES",
                "profile" => "the profile",
                "global_symbol" => "a global symbol",
                "link_map" => "the link map",
                other => panic!("unknown route {other}"),
            };
            let is_program = tool["library"] == predicted["program"];
            let library =
                if is_program { "the program" } else { tool["library"].as_str().unwrap() };
            format!("{library} through {route}, priority {}", tool["priority"])
        })
        .collect();
    // A script's interpreter finds the plugins once more.
    found.sort();
    found.dedup();
    expected.sort();
    assert_eq!(found, expected);

    let refused = said("roctap: skipping ").map(|rest| rest.split_once(" in ").unwrap().0);
    let skipped = column(&predicted["skipped"], "entry").into_iter();
    let skipped = skipped.zip(column(&predicted["skipped"], "reason"));
    let mut skipped: Vec<_> =
        skipped.filter(|it| !it.1.contains("counts once")).map(|it| it.0).collect();
    let mut refused: Vec<_> = refused.collect();
    refused.sort();
    skipped.sort();
    assert_eq!(refused, skipped);

    let configured = real.stdout.lines().filter_map(|line| line.split_once(" configure "));
    let mut configured: Vec<(u32, _)> =
        configured.map(|it| (it.1.parse().unwrap(), it.0)).collect();
    configured.sort();
    let names = configured.iter().map(|(priority, name)| format!("{priority} {name}"));
    (predicted, names.collect::<Vec<_>>().join(", "))
}

#[test]
fn every_route_has_its_priority_and_its_source() {
    let [listed, given, preloaded, linked, deep] =
        ["listed", "given", "preloaded", "linked", "deep"].map(|name| tool(name, &[]));
    let plugin = tool("plugin", &["-DPLUGIN"]);
    let needy = tool("needy", &["-Wl,--no-as-needed", text(&deep)]);
    let app = user(&["-DCONFIGURE=rocprofiler_configure", "-Wl,--no-as-needed", text(&linked)]);
    let variables =
        [("ROCP_TOOL_LIBRARIES", &*list(&[&plugin, &listed])), ("LD_PRELOAD", preloaded.as_ref())];
    let options = ["--tool", text(&given), "--tool", text(&needy)];
    let (predicted, order) = check(&Place::new(), &options, &variables, &app);
    assert_eq!(
        order,
        "0 listed, 1 given, 2 needy, 3 own, 4 linked, 5 preloaded, 6 deep, 1000 plugin"
    );
    assert_eq!(
        column(&predicted["tools"], "source").join(" "),
        "environment record record program program environment record environment record"
    );
    assert_eq!(predicted["tools"][6]["entry"], text(&needy));
    assert_eq!(predicted["may_force"], json!([app]));
}

#[test]
fn sonames_are_searched_as_the_host_does_and_repeats_count_once() {
    let place = Place::new();
    let library = tool("a", &[]);
    fs::copy(&library, place.path("libcopy.so")).unwrap();
    symlink(&library, place.path("libalias.so")).unwrap();
    let named = tool("named", &["-Wl,-soname,libnamed.so.3"]);
    // It defines nothing, but `dlsym` searches what it needs.
    let front =
        tool("front", &["-DCONFIGURE=unused", "-Wl,--no-as-needed", text(&tool("back", &[]))]);
    let entries = format!(
        "{}:libalias.so:libcopy.so::{}:libnamed.so.3:{}:libroctap_api_trace.so",
        library.display(),
        named.display(),
        front.display()
    );
    let root = place.root();
    let variables = [("ROCP_TOOL_LIBRARIES", entries.as_ref()), ("LD_LIBRARY_PATH", root.as_ref())];
    let (predicted, order) = check(&place, &["--no-record"], &variables, &user(&[]));
    assert_eq!(order, "0 a, 1 a, 2 named, 3 back");
    assert_eq!(column(&predicted["skipped"], "entry"), ["libalias.so", "libnamed.so.3"]);
    assert_eq!(predicted["tools"][4]["priority"], 1000);
}

#[test]
fn each_bad_entry_is_skipped_for_the_hosts_reason() {
    let place = Place::new();
    let gone = empty_library("libgone.so");
    let needy = tool("needy", &["-Wl,--no-as-needed", text(&gone)]);
    let eager = tool("eager", &["-Drocprofiler_start_context=absent_function", "-Wl,-z,now"]);
    let (app, good) = (user(&[]), tool("good", &[]));
    let mut cases = bad_entries(&place).to_vec();
    cases.extend([
        (text(&needy), "libgone.so is not found"),
        (text(&eager), "undefined symbol: absent_function"),
        (text(&good), ""),
    ]);
    let copy = place.path("program");
    fs::copy(&app, &copy).unwrap();
    cases.insert(0, (text(&copy), "it is a program"));
    let entries = cases.iter().map(|case| case.0).collect::<Vec<_>>().join(":");
    for options in [&[][..], &["--no-record"]] {
        let variables = [("ROCP_TOOL_LIBRARIES", entries.as_ref())];
        let (predicted, order) = check(&place, options, &variables, &app);
        assert_eq!(order, "0 good");
        let reasons = column(&predicted["skipped"], "reason");
        assert_eq!(reasons.len(), cases.len() - 1);
        for (reason, (_, cause)) in reasons.iter().zip(&cases) {
            assert!(reason.contains(cause), "{reason}");
        }
    }
}

#[test]
fn a_tool_finds_what_it_needs_through_the_programs_run_path() {
    let place = Place::new();
    fs::create_dir(place.path("lib")).unwrap();
    let helper = program("named_tool.c").shared().flags(["-Wl,-soname,libhelper.so"]);
    let helper = helper.compile_to(place.path("lib/libhelper.so")).unwrap();
    let needy = tool("needy", &["-Wl,--no-as-needed", text(&helper)]);
    fs::copy(user(&["-Wl,-rpath,$ORIGIN/lib"]), place.path("app")).unwrap();
    let options = ["--tool", text(&needy)];
    assert_eq!(check(&place, &options, &[], &place.path("app")).1, "0 needy, 1 tool");
    assert_eq!(check(&place, &options, &[], &user(&[])).1, "");
}

#[test]
fn a_profile_gives_its_plugins_with_or_without_record() {
    let (place, plugin) = (Place::new(), tool("plugin", &["-DPLUGIN"]));
    fs::write(place.path("p.toml"), format!("plugins = [\"api-trace\", {plugin:?}]\n")).unwrap();
    assert_eq!(check(&place, &["--profile", "p.toml"], &[], &user(&[])).1, "1001 plugin");
    let variables = [("ROCTAP_CONFIG", "p.toml".as_ref())];
    let (predicted, order) = check(&place, &["--no-record"], &variables, &user(&[]));
    assert_eq!(order, "1001 plugin");
    assert_eq!(column(&predicted["tools"], "route"), ["profile"; 2]);
}

#[test]
fn a_library_without_sections_is_read_through_either_hash_table() {
    for style in ["gnu", "sysv"] {
        let place = Place::new();
        let mut image = fs::read(tool("bare", &[&format!("-Wl,--hash-style={style}")])).unwrap();
        // The offset of the section headers, their count, and the index of their names.
        image[40..48].fill(0);
        image[60..64].fill(0);
        fs::write(place.path("libbare.so"), image).unwrap();
        assert_eq!(check(&place, &["--tool", "./libbare.so"], &[], &user(&[])).1, "0 bare");
    }
}

fn script(place: &Place, name: &str, text: &str) -> PathBuf {
    fs::write(place.path(name), text).unwrap();
    fs::set_permissions(place.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    place.path(name)
}

#[test]
fn a_command_is_followed_along_path_and_through_scripts() {
    let place = Place::new();
    let app = place.path("app");
    fs::copy(user(&["-DCONFIGURE=rocprofiler_configure"]), &app).unwrap();
    let inner = script(&place, "inner", &format!("#! {} status\n", app.display()));
    script(&place, "outer", &format!("#!{}\n", inner.display()));
    script(&place, "by_env", "#!/usr/bin/env -S A=1 app\n");
    let path = list(&["/absent".as_ref(), &place.root(), "/bin".as_ref()]);
    for name in ["app", "inner", "outer", "by_env"] {
        let (predicted, order) = check(&place, &[], &[("PATH", &path)], name.as_ref());
        assert_eq!((&predicted["program"], &*order), (&json!(app), "0 own"));
    }
    assert_eq!(predict(&place, &[], &[], &script(&place, "bare", "true\n"))["program"], "/bin/sh");
}

#[test]
fn a_command_that_cannot_run_is_an_error_with_its_cure() {
    let place = Place::new();
    script(&place, "dos", "#!/bin/sh\r\ntrue\r\n");
    script(&place, "loop", "#!./loop\n");
    fs::write(place.path("text"), "true\n").unwrap();
    for (command, words) in [
        ("absent", "is not on PATH; check PATH"),
        ("dos", "write ./dos"),
        ("./dos", "Unix line ends"),
        ("./loop", "more than 5 scripts"),
        ("./text", "chmod +x"),
        ("./", "not a regular file"),
    ] {
        let finished = run(&mut place.roctap(&["tools", "--", command]));
        assert_eq!((finished.status.code(), &*finished.stdout), (Some(1), ""));
        assert!(finished.stderr.contains(words), "{}", finished.stderr);
    }
}

#[test]
fn no_code_of_the_program_or_a_tool_runs() {
    let place = Place::new();
    let library = tool("loud", &[ABORTS]);
    let app = user(&["-Wl,--no-as-needed", text(&library)]);
    assert!(!run(&mut place.command(&app, &[])).status.success());
    let copy = place.path("libcopy.so");
    fs::copy(&library, &copy).unwrap();
    let predicted = predict(&place, &["--tool", "./libcopy.so"], &[], &app);
    assert_eq!(column(&predicted["tools"], "library")[..2], [text(&copy), text(&library)]);

    let audited = user(&[&format!("-Wl,--audit,{}", library.display())]);
    let refusal = run(place.roctap(&["tools", "--"]).arg(audited)).stderr;
    assert!(refusal.contains("without running its audit library"), "{refusal}");
    assert_eq!(fs::read_dir(place.root()).unwrap().count(), 1);
}

#[test]
fn a_huge_library_is_not_read_whole() {
    let place = Place::new();
    fs::copy(tool("huge", &[]), place.path("libhuge.so")).unwrap();
    // A hole, which takes no room on the disk but could not be held in memory.
    let file = fs::File::options().write(true).open(place.path("libhuge.so")).unwrap();
    file.set_len(1 << 40).unwrap();
    let predicted = predict(&place, &["--tool", "./libhuge.so"], &[], "/bin/sh".as_ref());
    assert_eq!(predicted["tools"][0]["priority"], 0);
}

#[test]
fn damage_to_a_library_never_costs_the_answer() {
    let (place, image) = (Place::new(), fs::read(tool("a", &[])).unwrap());
    let mut state = 0x2545_f491_4f6c_dd1d_u64;
    let mut random = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize
    };
    let entries: Vec<_> = (0..200).map(|number| place.path(&format!("{number}.so"))).collect();
    for entry in &entries {
        let mut damaged = image.clone();
        // The headers, the symbols and their names.
        (0..4).for_each(|_| damaged[random() % 2048] = random() as u8);
        fs::write(entry, damaged).unwrap();
    }
    let variables = [("ROCP_TOOL_LIBRARIES", &*std::env::join_paths(&entries).unwrap())];
    let predicted = predict(&place, &["--no-record"], &variables, "/bin/sh".as_ref());
    let [tools, skipped] = ["tools", "skipped"].map(|it| predicted[it].as_array().unwrap().len());
    assert!(tools > 0 && skipped > 0 && tools + skipped == 200, "{tools} and {skipped}");
}

#[test]
fn the_text_has_the_same_facts() {
    let (place, library, app) = (Place::new(), tool("a", &[]), user(&[]));
    let mut command = place.roctap(&["tools", "--tool", "./\x1b.so", "--", text(&app)]);
    let stdout = run(command.env("ROCP_TOOL_LIBRARIES", &library)).success().stdout;
    let (libdir, root) = (release(), place.root());
    let [library, app, libdir, root] = [&library, &app, &libdir, &root].map(|path| path.display());
    assert_eq!(
        stdout.split("\nNotes\n").next().unwrap(),
        format!(
            "\
Program: {app}
Host: {libdir}/librocprofiler-sdk.so.1

Tools
  Priority                Route              From  Library
         0  ROCP_TOOL_LIBRARIES  your environment  {library}
      1000  ROCP_TOOL_LIBRARIES     roctap record  {libdir}/libroctap_api_trace.so

Skipped
  {root}/\\u{{1b}}.so (from roctap record): there is no such file; check the path

May add a tool with rocprofiler_force_configure, ahead of those numbered from 0
  {app}
"
        )
    );
}
