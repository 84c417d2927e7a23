//! The `cargo xtask` command.

mod bench;
mod codegen;
mod fuzz;
mod reference;

use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;

use anyhow::Result;
use clap::Parser;
use xtask::{audit, browser, demo, dist, lint, process, setup, workspace};

/// Development tasks. Each installs what it needs under target/.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Trace a HIP program on the virtual GPU, then report and export the recording
    Demo,
    /// Record an example, and replace docs/report.png with a picture of its HTML report
    Screenshot,
    /// Run every check and every test
    Test,
    /// Build the relocatable tarball, for glibc 2.28 and later, in target/dist
    Dist {
        /// Compile without optimization, which is quick, to try the packaging
        #[arg(long)]
        debug: bool,
    },
    /// Pack the sources as a .crate that needs no other of ours, in target/package
    Package,
    /// Measure what tracing, sampling and analysis cost, and fail if a target is missed
    Bench(bench::Choice),
    /// Fuzz the readers of recordings, traces and ELF files
    Fuzz(fuzz::Args),
    /// Run the example queries on a local Spark, which `test` leaves out for its size
    Spark,
    /// Run the formatter, linters and type checkers only
    Lint,
    /// Check the dependencies against RustSec's advisories, which `test` leaves out as they change
    Audit {
        /// A clone of RustSec's advisory-db, in place of fetching it
        #[arg(long, value_name = "DIR")]
        database: Option<PathBuf>,
    },
    /// Rewrite the sources and headers that are generated from the ABI description, and the
    /// reference of the settings
    Generate {
        /// Change nothing, and fail if a generated file is stale
        #[arg(long)]
        check: bool,
    },
    /// Install ROCm, the compilers, the linters and the other tools ahead of their first use
    Setup,
}

fn generate(check: bool) -> Result<()> {
    codegen::run(workspace::root(), check)?;
    reference::run(workspace::root(), check)
}

fn static_checks() -> Result<()> {
    process::progress("\n$ cargo xtask generate --check");
    generate(true)?;
    lint::run()
}

fn test() -> Result<()> {
    // Installing and linting leave a core idle.
    let build = thread::spawn(workspace::release_dir);
    let checks = setup::all().and_then(|()| static_checks());
    let built = build.join().expect("the build does not panic");
    checks.and(built)?;
    process::progress("\n$ cargo xtask bench instructions");
    bench::run(bench::Choice { benchmarks: vec![bench::Benchmark::Instructions], small: false })?;
    process::run_echoed(workspace::cargo().args(["test", "--workspace", "--no-fail-fast"]))
}

fn spark() -> Result<()> {
    setup::spark()?;
    let test = ["test", "--workspace", "--test", "scale", "--", "--ignored", "spark"];
    process::run_echoed(workspace::cargo().args(test))
}

fn tarball(is_debug: bool) -> Result<()> {
    let optimization = if is_debug { dist::Optimization::None } else { dist::Optimization::Full };
    dist::tarball(workspace::root(), &target().join("dist"), optimization).map(print_path)
}

fn target() -> PathBuf {
    workspace::root().join("target")
}

fn print_path(file: PathBuf) {
    println!("{}", file.display());
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Demo => demo::run(),
        Task::Screenshot => browser::replace_screenshot(),
        Task::Test => test(),
        Task::Dist { debug } => tarball(debug),
        Task::Package => dist::source_crate(workspace::root(), &target()).map(print_path),
        Task::Bench(choice) => bench::run(choice),
        Task::Fuzz(args) => fuzz::run(args),
        Task::Spark => spark(),
        Task::Lint => static_checks(),
        Task::Audit { database } => audit::advisories(database.as_deref()),
        Task::Generate { check } => generate(check),
        Task::Setup => setup::all(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
