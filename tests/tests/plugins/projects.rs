//! `roctap new-plugin`.

use std::fs;
use std::process::Command;

use roctap_tests::{Place, release, run};

use crate::{assert_survives_a_closed_stderr, record_leaky, said};

const PROJECT: &str = "it's a folder/big-ones";

/// Makes a project with a copy of the command that has nothing beside it, and is then removed.
fn new_project(options: &[&str]) -> Place {
    let place = Place::new();
    run(place.command("cp", &[]).arg(release().join("roctap")).arg(".")).success();
    let stderr = run(place.command(place.path("roctap"), &["new-plugin", PROJECT]).args(options))
        .success()
        .stderr;
    assert!(stderr.contains(r"next: cd './it'\''s a folder/big-ones' && "), "{stderr}");
    fs::remove_file(place.path("roctap")).unwrap();
    let mut search = place.command("grep", &["-rlF", "-e", "my-plugin", "-e", "my_plugin", "-e"]);
    let found = run(search.arg(xtask::root()).arg("."));
    assert_eq!((found.status.code(), &*found.stdout), (Some(1), ""));
    place
}

fn assert_loads(place: &Place, library: &str) {
    let plugin = place.path(PROJECT).join(library);
    let finished = run(&mut record_leaky(place, &plugin, &["big_ones.at_least=2.5kB"])).success();
    assert_eq!(said(&finished), ["big-ones: 1048576 bytes", "big-ones: 3000 bytes"]);
    assert_survives_a_closed_stderr(record_leaky(place, &plugin, &[]));
}

/// Makes the plugin wrong, to see that its test can fail.
fn spoil(place: &Place, source: &str) {
    let source = place.path(PROJECT).join(source);
    fs::write(&source, fs::read_to_string(&source).unwrap().replace("size >=", "size >")).unwrap();
}

#[test]
fn a_rust_project_passes_its_test_and_loads() {
    let place = new_project(&[]);
    // It must not take this for its own workspace.
    fs::write(place.path("Cargo.toml"), "[workspace]\n").unwrap();
    let cargo = |args: &[&str]| -> Command {
        let mut command = xtask::workspace::cargo();
        command.current_dir(place.path(PROJECT)).args(args).env("CARGO_NET_OFFLINE", "true");
        command.env("CARGO_TARGET_DIR", "target").env("CARGO_INCREMENTAL", "0");
        command
    };
    run(&mut cargo(&["fmt", "--check"])).success();
    let tested = run(&mut cargo(&["test"])).success();
    assert!(tested.stdout.contains("ok. 1 passed") && !tested.stderr.contains("warning"));
    run(&mut cargo(&["build"])).success();
    assert_loads(&place, "target/debug/libbig_ones.so");

    let aborting = run(&mut cargo(&["rustc", "--", "-C", "panic=abort"]));
    assert!(aborting.stderr.contains("error: a plugin that aborts on a panic"), "{aborting:?}");
    spoil(&place, "src/lib.rs");
    assert!(run(&mut cargo(&["test"])).stdout.contains("FAILED. 0 passed; 1 failed"));
}

#[test]
fn a_c_project_passes_its_test_and_loads() {
    let place = new_project(&["--lang", "c"]);
    let make = |args: &[&str]| {
        let mut command = place.command(xtask::setup::make().unwrap(), &["-s", "-C", PROJECT]);
        run(command.args(args).env("CFLAGS", "-O2 -Wall -Wextra -Werror"))
    };
    make(&[]).success();
    assert_loads(&place, "libbig_ones.so");
    assert_eq!(make(&["test"]).success().stdout, "ok\n");

    spoil(&place, "plugin.c");
    let failed = make(&["--always-make", "test"]);
    assert!(!failed.status.success() && failed.stdout.starts_with("FAILED"), "{failed:?}");
}

#[test]
fn the_guide_starts_with_the_new_project_in_twenty_lines() {
    let guide = fs::read_to_string(xtask::root().join("docs/plugins.md")).unwrap();
    let first = guide.split_once("```rust\n").unwrap().1.split_once("```").unwrap().0;
    assert!(first.starts_with("#![forbid(unsafe_code)]\n"));
    assert!(first.lines().filter(|line| !line.is_empty()).count() <= 20);
    let place = Place::new();
    run(&mut place.roctap(&["new-plugin", "sizes"])).success();
    assert!(fs::read_to_string(place.path("sizes/src/lib.rs")).unwrap().starts_with(first));
}

#[test]
fn a_refusal_says_why_and_changes_nothing() {
    let (place, long) = (Place::new(), "a".repeat(65));
    fs::create_dir(place.path("folder")).unwrap();
    fs::write(place.path("file"), "kept").unwrap();
    std::os::unix::fs::symlink("nowhere", place.path("link")).unwrap();
    let refusals: [(&[&str], &str); 5] = [
        (&[".", "..", "/", "2fast", "Caps", "a b", "a.b", "é", "new/a\"", &long], "cannot name"),
        (&["fn", "self", "std", "proc-macro", "roctap-plugin-api"], "is reserved in a Rust"),
        (&["host", "output", "api_trace"], "is taken by roctap's own settings"),
        (&["folder", "folder/", "file", "link"], "already exists; choose another name"),
        (&["file/below"], "cannot create file/below: "),
    ];
    for (names, reason) in refusals {
        for name in names {
            let finished = run(&mut place.roctap(&["new-plugin", name]));
            assert_eq!((finished.status.code(), finished.stderr.lines().count()), (Some(1), 1));
            assert!(finished.stderr.contains(reason), "{name}: {}", finished.stderr);
        }
    }
    let left = run(&mut place.command("sh", &["-c", "find . | sort; cat file"])).stdout;
    assert_eq!(left, ".\n./file\n./folder\n./link\nkept");
    run(&mut place.roctap(&["new-plugin", "fn", "--lang", "c"])).success();
}
