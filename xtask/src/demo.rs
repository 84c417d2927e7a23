//! `cargo xtask demo`: a HIP program, traced on the real runtimes without a GPU.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::compile::Build;
use crate::process::{progress, run_echoed};
use crate::setup::{self, cache};
use crate::workspace::{release_dir, root};

const SOURCE: &str = "examples/app.hip";
const DIR: &str = "target/demo";
const PROGRAM: &str = "target/demo/app";
const RECORDING: &str = "target/demo/recording";
const PAGE: &str = "target/demo/report.html";
const TRACE: &str = "target/demo/trace.pftrace";

/// How to build the program that the manual calls `./app`.
pub fn app() -> Build {
    Build::new(SOURCE).flags(["-Xarch_host", "-finstrument-functions"])
}

/// Records, reports, analyses and exports the example program. Replaces `target/demo`.
pub fn run() -> Result<()> {
    setup::rocm_prefix()?;
    let program = release_dir()?.join("roctap");
    let roctap = |args: &[&str]| run_echoed(Command::new(&program).current_dir(root()).args(args));

    cache::remove_dir(&root().join(DIR))?;
    fs::create_dir_all(root().join(DIR))?;
    progress(&format!("Compiling {SOURCE} to {PROGRAM}"));
    app().compile_to(root().join(PROGRAM))?;

    roctap(&[
        "record",
        "--virtual-gpu",
        "--profile=critical-path",
        "-o",
        RECORDING,
        "--",
        PROGRAM,
    ])?;
    roctap(&["report", RECORDING])?;
    roctap(&["critical-path", RECORDING, "--range=step", "--what-if=gemm=0.1"])?;
    roctap(&["export", RECORDING, "--format", "perfetto", "-o", TRACE])?;
    roctap(&["report", RECORDING, "--html", "-o", PAGE])?;
    progress(&format!(
        "\nTo see the timeline, open this in a browser:\n{}",
        root().join(PAGE).display()
    ));
    Ok(())
}
