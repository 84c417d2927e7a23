//! What roctap adds to a HIP program that ends as soon as it can, on the real runtimes and the virtual GPU.
//!
//! A round runs the program alone and in each other way, in a changing order. A figure is the median of
//! the rounds' differences.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use xtask::{Build, process, release_dir};

use super::cost::{self, Cost};
use super::measures::{instructions, median, roctap, scratch};
use super::report::{self, rows};
use super::{SCALES, Table};

const KERNELS: u64 = 100;
const MOST_MS: f64 = 5.0;
const MOST_MB: f64 = 4.0;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Alone,
    /// With the variables that `roctap env` gives for a profile.
    Loaded(&'static str),
    /// Under `roctap record`.
    Wrapped,
}

const DEFAULT: Way = Way::Loaded("default");
const FULL: Way = Way::Loaded("full");
/// The second run alone shows how far the method can be trusted.
const WAYS: [Way; 5] = [Way::Alone, DEFAULT, Way::Wrapped, FULL, Way::Alone];

/// What the program prints, as it ends.
#[derive(Deserialize)]
struct Memory {
    private_kib: f64,
    parent_kib: f64,
}

struct Run(Cost, Memory);

pub fn run(table: &mut Table) -> Result<()> {
    let mut libraries = 0;
    for scale in SCALES {
        let program = Program::build(KERNELS * scale, libraries * (scale as usize - 1))?;
        libraries = process::capture(Command::new("ldd").arg(&program.path))?.lines().count();
        table.heading(&format!("{libraries} libraries and {} kernels", KERNELS * scale));
        for (name, mode, rounds) in [("Ending at once", "idle", 101), ("One kernel", "kernel", 21)]
        {
            let rounds = (0..rounds).map(|round| program.round(mode, round));
            // With a kernel, the runtime makes up to a million calls, whose tracing is not start-up.
            let has_targets = scale == 1 && mode == "idle";
            show(table, name, &rounds.collect::<Result<Vec<_>>>()?, has_targets);
        }
    }
    Ok(())
}

/// Each round has a run for each of [`WAYS`].
fn show(table: &mut Table, name: &str, rounds: &[Vec<Run>], has_targets: bool) {
    let wall_ms = |run: &Run| run.0.seconds * 1e3;
    let cpu_ms = |run: &Run| (run.0.user_seconds + run.0.system_seconds) * 1e3;
    let peak_mb = |run: &Run| run.0.peak_gb * 1e3;
    let private_mb = |run: &Run| run.1.private_kib * 1024e-6;
    let more = |way: usize, than: usize, of: &dyn Fn(&Run) -> f64| {
        median(rounds, |round| of(&round[way]) - of(&round[than]))
    };
    let worst_ms = |way: usize| rounds.iter().map(|it| wall_ms(&it[way])).fold(0.0, f64::max);
    let [alone, default, wrapped, full, again] = [0, 1, 2, 3, 4];

    let title = format!("{name}, alone");
    table.row(&title, median(rounds, |round| wall_ms(&round[alone])), "ms", None);
    table.row(&title, worst_ms(alone), "ms at worst", None);
    table.row(&title, more(again, alone, &wall_ms), "ms more, run again", None);
    for (profile, way, has_targets) in [("default", default, has_targets), ("full", full, false)] {
        let title = format!("{name}, profile {profile}");
        let [most_ms, most_mb] = [MOST_MS, MOST_MB].map(|most| has_targets.then_some(most));
        table.row(&title, more(way, alone, &wall_ms), "ms more", most_ms);
        table.row(&title, more(way, alone, &cpu_ms), "ms more of CPU time", most_ms);
        table.row(&title, worst_ms(way), "ms in all, at worst", None);
        table.row(&title, more(way, alone, &peak_mb), "MB more at the peak", most_mb);
        table.row(&title, more(way, alone, &private_mb), "MB more that is private", None);
    }
    let title = format!("{name}, roctap record itself");
    table.row(&title, more(wrapped, default, &wall_ms), "ms more", None);
    table.row(&title, more(wrapped, default, &cpu_ms), "ms more of CPU time", None);
    table.row(&title, median(rounds, |it| it[wrapped].1.parent_kib * 1024e-6), "MB", None);
}

/// Counts a program with no runtime, since valgrind takes seconds to start ROCm's libraries.
pub fn count_instructions(table: &mut Table) -> Result<()> {
    let dir = scratch()?;
    let (mut command, recording) = (Command::new("true"), dir.path().join("run"));
    // The settings' loader looks at every variable.
    for (name, _) in env::vars_os().filter(|(name, _)| name != "PATH") {
        command.env_remove(name);
    }
    let alone = instructions(&command)?;
    let loaded = instructions(command.envs(variables("default", &recording)?))?;
    let report = report::of(&recording)?;
    let is_it = |it: &Value| it["program"].as_str().is_some_and(|it| it.ends_with("/true"));
    ensure!(rows(&report, "/processes").any(is_it), "the program was not recorded");
    table.row(
        "Start and end, with no runtime",
        (loaded - alone) / 1e3,
        "thousand instructions",
        Some(3200.0),
    );
    Ok(())
}

struct Program {
    path: PathBuf,
    /// It has the libraries, and the virtual GPU's files.
    dir: TempDir,
}

impl Program {
    fn build(kernels: u64, more_libraries: usize) -> Result<Self> {
        let dir = scratch()?;
        let library = Build::new("xtask/src/bench/startup_library.c").shared().compile()?;
        let mut flags = vec![format!("-DKERNELS={kernels}"), "-Wl,--no-as-needed".into()];
        for number in 0..more_libraries {
            let copy = dir.path().join(format!("libmore{number}.so"));
            fs::copy(&library, &copy)?;
            flags.push(format!("-Wl,{}", copy.display()));
        }
        let build = Build::new("xtask/src/bench/startup.hip").flags(flags);
        let new = Self { path: build.compile_to(dir.path().join("startup"))?, dir };
        // This makes the virtual GPU's files, and fills the page cache.
        new.round("kernel", 0)?;
        Ok(new)
    }

    fn round(&self, mode: &str, number: usize) -> Result<Vec<Run>> {
        let order = WAYS.iter().cycle().skip(number).take(WAYS.len());
        let mut runs = order.map(|&way| self.run(way, mode)).collect::<Result<Vec<_>>>()?;
        runs.rotate_right(number % WAYS.len());
        Ok(runs)
    }

    fn run(&self, way: Way, mode: &str) -> Result<Run> {
        let dir = scratch()?;
        let (recording, printed) = (dir.path().join("run"), dir.path().join("printed"));
        let mut command = Command::new(&self.path);
        command.env_remove("LD_LIBRARY_PATH").env_remove("ROCP_TOOL_LIBRARIES");
        match way {
            Way::Alone => {
                command.env("LD_PRELOAD", release_dir()?.join("libroctap_virtual_gpu.so"));
            }
            Way::Loaded(profile) => _ = command.envs(variables(profile, &recording)?),
            Way::Wrapped => {
                command = roctap("record")?;
                command.args(["--virtual-gpu", "-o"]).arg(&recording).arg("--").arg(&self.path);
            }
        }
        command.arg(mode).env("VKFD_ROOT", self.dir.path().join("gpu"));
        let cost =
            cost::measure(command.stderr(fs::File::create(dir.path().join("said"))?), &printed)?;
        if way != Way::Alone {
            check(&report::of(&recording)?, (mode == "kernel").into())?;
        }
        Ok(Run(cost, serde_json::from_slice(&fs::read(printed)?)?))
    }
}

/// Those that `roctap env` prints, as a shell reads them.
fn variables(profile: &str, recording: &Path) -> Result<Vec<(String, String)>> {
    let mut env = roctap("env")?;
    env.args(["--virtual-gpu", "--profile", profile, "-o"]).arg(recording);
    let script = process::capture(&mut env)?.replace("export ", "printf '%s\\n' ");
    let lines = process::capture(Command::new("sh").args(["-c", &script]))?;
    let pair = |line: &str| line.split_once('=').map(|(name, value)| (name.into(), value.into()));
    lines.lines().map(|line| pair(line).context("roctap env printed no assignment")).collect()
}

fn check(report: &Value, launches: u64) -> Result<()> {
    let calls = |list, name| report::calls(report, list, |it| it == name);
    let found = [calls("/api", "hipLaunchKernel"), calls("/kernels", "void step<0>(int*)")];
    ensure!(found == [launches; 2], "{found:?} calls and kernels of {launches} were recorded");
    let complete: Vec<_> = rows(report, "/processes").map(|it| &it["complete"]).collect();
    ensure!(complete == [true], "the recording is not that of one whole process");
    Ok(())
}
