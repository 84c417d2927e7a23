//! Writing a plugin: the safe layer, the examples, new projects and the package files.

mod examples;
mod layer;
mod packages;
mod projects;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use roctap_tests::{Finished, Place, program, release, run};

/// The library of one of the workspace's own plugins, which a release build leaves out.
fn library(name: &str) -> PathBuf {
    static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        let packages = ["call-counter", "leak-finder", "probe"].map(|name| ["-p", name]);
        run(xtask::workspace::cargo().arg("build").args(packages.concat())).success();
        release().with_file_name("debug")
    });
    DIRECTORY.join(format!("lib{name}.so"))
}

/// `roctap record` of `leaky.hip` with a plugin, on the real runtime and the virtual GPU.
fn record_leaky(place: &Place, plugin: &Path, settings: &[&str]) -> Command {
    let mut options = vec!["--virtual-gpu", "--force", "--tool", plugin.to_str().unwrap()];
    options.extend(settings.iter().flat_map(|setting| ["--set", setting]));
    place.record(&options, &program("leaky.hip").compile().unwrap(), &[])
}

/// Runs a command with a stderr that nobody reads, which must not end it.
#[track_caller]
fn assert_survives_a_closed_stderr(mut command: Command) {
    let writer = io::pipe().unwrap().1;
    let output = command.stderr(writer).output().unwrap();
    assert!(output.status.success() && !output.stdout.is_empty(), "{output:?}");
}

/// What was written to stderr before `roctap record` summed up.
#[track_caller]
fn said(finished: &Finished) -> Vec<&str> {
    let summary = finished.stderr.find("roctap: recorded ").expect(&finished.stderr);
    finished.stderr[..summary].lines().collect()
}
