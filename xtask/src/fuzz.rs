//! `cargo xtask fuzz`: runs libFuzzer on the readers of files. See `docs/reference/damage.md`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::workspace::{cargo, root};
use xtask::{process, setup};

const TRIPLE: &str = "x86_64-unknown-linux-gnu";

/// An input of a few kilobytes that needs more than this is a finding.
const LIMITS: [&str; 3] = ["-timeout=30", "-rss_limit_mb=2048", "-malloc_limit_mb=512"];

#[derive(clap::Args)]
pub struct Args {
    /// Only this one
    target: Option<String>,
    /// How long to run each target
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

/// Every target runs, whether or not an earlier one failed.
pub fn run(Args { target: wanted, seconds }: Args) -> Result<()> {
    let home = root().join("target/fuzz");
    let fuzzer = build(&home.join("build"))?;
    let listed = process::capture(Command::new(&fuzzer).env("ROCTAP_FUZZ_TARGET", ""))?;
    let mut targets = Vec::from_iter(listed.lines());
    let known = targets.join(", ");
    targets.retain(|target| wanted.as_ref().is_none_or(|wanted| wanted == target));
    ensure!(!targets.is_empty(), "there is no such target; choose from {known}");

    let mut failures = Vec::new();
    for target in targets {
        let home = home.join(target);
        fs::create_dir_all(&home)?;
        // A target that is stopped cannot remove its files.
        let scratch = tempfile::tempdir()?;
        let mut command = Command::new(&fuzzer);
        command.env("ROCTAP_FUZZ_TARGET", target).env("ROCTAP_FUZZ_CORPUS", "corpus");
        command.env("TMPDIR", scratch.path()).current_dir(&home).args(LIMITS);
        command.arg(format!("-max_total_time={seconds}")).arg("-max_len=16384");
        command.args(["-print_final_stats=1", "-verbosity=0", "corpus"]);
        process::progress(&format!("\nFuzzing {target} for {seconds} s in {}", home.display()));
        failures.extend(process::run(&mut command).err().map(|_| target));
    }
    ensure!(
        failures.is_empty(),
        "these targets failed: {}. Each has left its input in {}/TARGET; to repeat one, run \
         `ROCTAP_FUZZ_TARGET=TARGET {} INPUT`",
        failures.join(", "),
        home.display(),
        fuzzer.display()
    );
    Ok(())
}

/// With overflow checks and no sanitizer, which stable Rust does not offer.
fn build(directory: &Path) -> Result<PathBuf> {
    let mut command = cargo();
    // Cargo looks for its subcommands on `PATH`.
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places = [setup::cargo_fuzz()?].into_iter().chain(std::env::split_paths(&path));
    command.env("PATH", std::env::join_paths(places)?).env("CARGO_PROFILE_DEV_OPT_LEVEL", "1");
    command.args(["fuzz", "build", "--dev", "--sanitizer=none", "--features=libfuzzer"]);
    command.args(["--fuzz-dir=fuzz", "--target", TRIPLE, "--target-dir"]).arg(directory);
    process::run_echoed(&mut command)?;
    Ok(directory.join(TRIPLE).join("debug/fuzzer"))
}
