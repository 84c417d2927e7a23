//! The region API and timemory's, as programs use them: with no profiler, under a plugin that
//! prints each event, and under the tracer.

mod events;
mod traced;

use std::path::PathBuf;

use roctap_tests::{program, release};

/// Builds a file of `tests/programs/regions` against `libroctap_regions.so`.
fn linked(file: &str) -> xtask::Build {
    let libdir = release().display().to_string();
    let search = [format!("-L{libdir}"), format!("-Wl,-rpath,{libdir}")];
    program(&format!("regions/{file}")).flags(search).flags(["-lroctap_regions"])
}

fn native() -> PathBuf {
    linked("native.cpp").compile().unwrap()
}

fn timemory() -> PathBuf {
    linked("timemory.c").compile().unwrap()
}

/// A program that looks the functions up, and starts with a library that calls them if `with_library`.
fn indirect(with_library: bool) -> PathBuf {
    let library = || linked("indirect.c").shared().flags(["-DLIBRARY"]).compile().unwrap();
    let build = program("regions/indirect.c").flags(["-D_GNU_SOURCE", "-Wl,--no-as-needed"]);
    build.flags(with_library.then(library)).compile().unwrap()
}

/// The lines of an output, joined by commas.
fn joined(output: &str) -> String {
    output.lines().collect::<Vec<_>>().join(", ")
}
