//! Input that is cut off, corrupted or made to do harm.

mod files;
mod libraries;
mod limits;
mod survival;
mod targets;

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use proptest::test_runner::{Config, RngSeed};

/// Far below what each input here would take, if it were believed.
const MEMORY_BYTES: u64 = 512 << 20;
/// It only ends a hang. CPU time does not depend on the machine's load.
const CPU_SECONDS: u64 = 60;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() }
}

/// Runs `roctap` with little memory. Gives its status, its stdout and its stderr.
#[track_caller]
fn roctap(directory: &Path, words: &str) -> (i32, String, String) {
    roctap_within(MEMORY_BYTES, directory, words)
}

#[track_caller]
fn roctap_within(memory_bytes: u64, directory: &Path, words: &str) -> (i32, String, String) {
    let limit = move || {
        for (resource, most) in [(libc::RLIMIT_AS, memory_bytes), (libc::RLIMIT_CPU, CPU_SECONDS)] {
            // SAFETY: the limit is valid for reading.
            if unsafe {
                libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most })
            } != 0
            {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    };
    let mut command = Command::new(env!("CARGO_BIN_EXE_roctap"));
    // glibc would reserve 64 MiB of addresses for each thread.
    command.args(words.split(' ')).current_dir(directory).env("MALLOC_ARENA_MAX", "1");
    // SAFETY: `limit` only makes system calls.
    let output = unsafe { command.pre_exec(limit) }.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    let status = output.status.code().filter(|&code| code <= 1);
    (status.unwrap_or_else(|| panic!("{words}: {}: {stderr}", output.status)), stdout, stderr)
}

/// Each report and each export of the recording `run`.
fn commands() -> impl Iterator<Item = String> {
    let reports = [
        "report run",
        "report run --json",
        "report run --tree",
        "report run --html",
        "critical-path run",
        "critical-path run --json --events",
    ];
    let exports =
        xtask::EXPORT_FORMATS.map(|format| format!("export run --format {format} -o {format}"));
    reports.map(String::from).into_iter().chain(exports)
}
