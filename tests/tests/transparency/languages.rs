//! Real interpreters, runtimes and tools, each with its own use of threads, signals and descriptors.

use std::path::PathBuf;

use roctap_tests::{Place, program, run};
use xtask::setup;

use crate::compared::{Case, script, without_digits};

#[test]
fn hip() {
    let workload = Case::new(program("workload.hip").compile().unwrap(), &[]);
    let recorded = workload.on_gpu().steadied_by(without_digits).compare(0, "workload ok");
    recorded.has_traced(&[("hipGraphLaunch", 1), ("hipMemcpy", 9)], 0);
}

#[test]
fn python_with_threads_and_subprocesses() {
    let recorded = Case::new("python3", &[&script("busy.py")]).compare(7, "caught 10\nkilled -15");
    recorded.has_sampled(&["python", "cksum"]);
}

#[test]
fn a_shell_pipeline() {
    let recorded = Case::new("bash", &[&script("pipeline.sh")]).compare(4, "statuses 141 0");
    recorded.has_sampled(&["bash", "sort", "yes"]);
}

#[test]
fn parallel_make() {
    let make = Case::new(setup::make().unwrap(), &["-j4", "-f", &script("Makefile")]);
    let recorded = make.variable("MAKEFLAGS", "").compare(2, " 128894\n");
    assert_eq!(recorded.behaviour.stdout.lines().count(), 7);
    recorded.has_sampled(&["make", "cksum"]);
}

/// Without `cgo.go` the program is static.
fn go(place: &Place, files: &[&str]) -> PathBuf {
    let mut build = place.command(setup::go().unwrap(), &["build", "-o", "gopher"]);
    build.args(files.iter().map(|file| script(&format!("go/{file}"))));
    build.env("GOCACHE", xtask::root().join("target/programs/go-cache"));
    build.envs([("CGO_ENABLED", "1"), ("CC", "gcc"), ("GOTOOLCHAIN", "local"), ("GOENV", "off")]);
    // Nearly all the time goes on the standard library.
    build.env("GOFLAGS", "-gcflags=all=-dwarf=false").env("GOGC", "400");
    run(build.env("XDG_CONFIG_HOME", place.root())).success();
    place.path("gopher")
}

#[test]
fn go_with_cgo_and_without() {
    let (place, words) = (Place::new(), "dereference\nchild\nstatus 2\n");
    let dynamic = Case::new(go(&place, &["main.go", "cgo.go"]), &[]).compare(6, words);
    dynamic.has_sampled(&["gopher", "sh"]);

    let alone = Case::new(go(&place, &["main.go"]), &[]).compare(6, words);
    assert_eq!(alone.behaviour, dynamic.behaviour);
    assert!(alone.said[0].contains("gopher is statically linked"), "{:?}", alone.said);
    assert_eq!(alone.place.report()["processes"].as_array().unwrap().len(), 1, "only its child");
}

#[test]
fn java() {
    let (place, javac) = (Place::new(), setup::javac().unwrap());
    let quickly = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"];
    run(place.command(&javac, &quickly).args(["-d", ".", &script("Busy.java")])).success();
    let classes = place.root();
    let arguments = ["-Xmx32m", "-Xss256k", "-cp", classes.to_str().unwrap(), "Busy"];
    let recorded =
        Case::new(javac.with_file_name("java"), &arguments).compare(8, "40009980005\n2\n");
    recorded.has_sampled(&["java"]);
}

#[test]
fn rust() {
    let overflow = Case::new(env!("CARGO_BIN_EXE_overflow"), &[]).steadied_by(without_digits);
    let recorded = overflow.compare(-libc::SIGABRT, "true");
    assert!(recorded.behaviour.stderr.contains("thread 'deep' () has overflowed its stack"));
    recorded.has_sampled(&["overflow"]);
}
