//! Tools that print each step of their life, and a program that takes them through it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use roctap_tests::{Place, list, program, run};

/// A flag that makes a library end any process that loads it.
pub const ABORTS: &str = "tests/programs/abort_at_load.c";

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// A library that is no tool, in a file that is not named for its soname.
pub fn empty_library(soname: &str) -> PathBuf {
    let flags = ["-DCONFIGURE=unused", &format!("-Wl,-soname,{soname}")];
    program("named_tool.c").shared().flags(flags).compile().unwrap()
}

pub fn tool(name: &str, flags: &[&str]) -> PathBuf {
    let build = program("named_tool.c").shared().flags([format!("-DNAME=\"{name}\"")]).flags(flags);
    build.host().unwrap().compile().unwrap()
}

pub fn user(place: &Place, steps: &[&str], tools: &[&Path]) -> Command {
    let mut command =
        place.command(program("tool_user.c").host().unwrap().compile().unwrap(), steps);
    command.env("ROCP_TOOL_LIBRARIES", list(tools));
    command
}

pub fn open(library: &Path) -> String {
    format!("open={}", library.display())
}

/// The program's lines, with nothing on stderr.
#[track_caller]
pub fn story(command: &mut Command) -> String {
    let finished = run(command).success();
    assert_eq!(finished.stderr, "");
    finished.stdout.trim_end().replace('\n', "; ")
}

/// What tools print, if all start at the table and stay to the end.
pub fn plain_story(names: &[&str]) -> String {
    let each = |step: &str| names.iter().map(|name| format!("{name} {step}")).collect::<Vec<_>>();
    let configure =
        names.iter().enumerate().map(|(priority, name)| format!("{name} configure {priority}"));
    let call = [each("enter"), vec!["runtime".into()], each("exit")].concat();
    [configure.collect(), each("initialize -1 0"), call, each("finalize 1 -1")].concat().join("; ")
}

/// Makes files that are no tools. Gives an entry for each, and what is to be said of it.
pub fn bad_entries(place: &Place) -> [(&'static str, &'static str); 11] {
    let image = fs::read(tool("good", &[])).unwrap();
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
    [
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
    ]
}
