//! Runs `sampling.c` under one sampler, and counts the whole stacks in that sampler's own output.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xtask::{Build, process, release_dir, setup};

use super::measures::{directory_bytes, scratch};

/// The calls below `main`.
const FRAMES: usize = 30;
const DEEP_FRAMES: usize = 300;
pub const HZ: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sampler {
    None,
    /// A perf clock whose signal's handler only counts.
    Floor,
    Roctap {
        hz: u32,
        perf_events: bool,
    },
    /// On the build with ten times the frames.
    RoctapDeep,
    PerfDwarf,
    PerfFramePointers,
    GperftoolsCpu,
    GperftoolsReal,
}

#[derive(Deserialize)]
pub struct Outcome {
    pub loop_ns: f64,
    pub short_gaps_ns: f64,
    /// Those of over 0.2 ms, which on a busy machine are mostly other programs' turns.
    pub long_gaps_ns: f64,
    /// The CPU time of other threads and of the recorder, during the loop.
    pub helpers_ns: f64,
    pub handler_ns: Vec<f64>,
    thread_ns: f64,
    /// The return address in `main`.
    in_main: u64,
    /// All CPU time but that of the sampled thread, with the start and the end.
    #[serde(skip)]
    pub elsewhere_ns: f64,
    /// Those with whole stacks, or the floor's signals.
    #[serde(skip)]
    pub samples: f64,
    #[serde(skip)]
    pub bytes: f64,
}

/// Builds and installs everything, so that no compiler runs between the rounds.
pub struct Samplers {
    program: PathBuf,
    deep: PathBuf,
    with_frame_pointers: PathBuf,
    floor: PathBuf,
    roctap: PathBuf,
    perf: PathBuf,
    gperftools: PathBuf,
}

impl Samplers {
    pub fn build() -> Result<Self> {
        let build =
            |flags: &[&str]| Build::new("xtask/src/bench/sampling.c").flags(flags).compile();
        Ok(Self {
            program: build(&["-fomit-frame-pointer"])?,
            deep: build(&["-fomit-frame-pointer", "-DDEEP"])?,
            with_frame_pointers: build(&["-fno-omit-frame-pointer", "-DFRAME_POINTERS"])?,
            floor: Build::new("xtask/src/bench/sampling_floor.c").shared().compile()?,
            roctap: release_dir()?.join("roctap"),
            perf: setup::perf()?,
            gperftools: setup::gperftools()?,
        })
    }

    pub fn run(&self, sampler: Sampler, arguments: &[&str]) -> Result<Outcome> {
        let scratch = scratch()?;
        let (directory, file) = (scratch.path(), scratch.path().join("samples"));
        let before_ns = children_cpu_ns();
        let printed = process::capture(self.command(sampler, directory, &file).args(arguments))?;
        let mut outcome: Outcome = serde_json::from_str(&printed)?;
        outcome.elsewhere_ns = children_cpu_ns() - before_ns - outcome.thread_ns;
        outcome.bytes = directory_bytes(directory)? as f64;
        let stacks = match sampler {
            Sampler::None => return Ok(outcome),
            Sampler::Floor => {
                outcome.samples = fs::read_to_string(&file)?.parse()?;
                ensure!(outcome.samples > 0.0, "the floor's perf clock sent no signal");
                return Ok(outcome);
            }
            Sampler::Roctap { .. } | Sampler::RoctapDeep => self.roctap_stacks(directory)?,
            Sampler::PerfDwarf | Sampler::PerfFramePointers => self.perf_stacks(&file)?,
            _ => gperftools_stacks(&file, outcome.in_main)?,
        };
        let all: u64 = stacks.iter().map(|stack| stack.samples).sum();
        let frames = if sampler == Sampler::RoctapDeep { DEEP_FRAMES } else { FRAMES };
        let whole: u64 =
            stacks.iter().filter(|stack| stack.below_main >= frames).map(|s| s.samples).sum();
        // The others are of the start-up, or of a change of path.
        ensure!(whole * 10 > all * 9, "{sampler:?} gave {whole} whole stacks of {all}");
        outcome.samples = whole as f64;
        Ok(outcome)
    }

    fn command(&self, sampler: Sampler, directory: &Path, file: &Path) -> Command {
        let mut command = Command::new(match sampler {
            Sampler::Roctap { .. } | Sampler::RoctapDeep => &self.roctap,
            Sampler::PerfDwarf | Sampler::PerfFramePointers => &self.perf,
            _ => &self.program,
        });
        for name in ["LD_LIBRARY_PATH", "LD_PRELOAD", "ROCP_TOOL_LIBRARIES"] {
            command.env_remove(name);
        }
        let mut record = |hz, setting: &str, program: &Path| {
            command.args(["record", "--profile=sampling", "-o"]).arg(directory);
            command.arg(format!("--set=sampler.frequency_hz={hz}"));
            command.arg(format!("--set=sampler.{setting}")).arg("--").arg(program);
        };
        match sampler {
            Sampler::None => {}
            Sampler::Floor => {
                command.env("LD_PRELOAD", &self.floor).env("FLOOR_FILE", file);
                command.env("FLOOR_HZ", HZ.to_string());
            }
            Sampler::Roctap { hz, perf_events } => {
                record(hz, &format!("perf_events={perf_events}"), &self.program);
            }
            Sampler::RoctapDeep => record(HZ, "max_depth=512", &self.deep),
            Sampler::PerfDwarf | Sampler::PerfFramePointers => {
                let (mode, program) = match sampler {
                    Sampler::PerfDwarf => ("dwarf", &self.program),
                    _ => ("fp", &self.with_frame_pointers),
                };
                command.args(["record", "--event=task-clock:u", "--no-buildid-cache"]);
                command.args([format!("--freq={HZ}"), format!("--call-graph={mode}")]);
                command.arg("-o").arg(file).arg("--").arg(program);
            }
            Sampler::GperftoolsCpu | Sampler::GperftoolsReal => {
                command.env("LD_PRELOAD", &self.gperftools).env("CPUPROFILE", file);
                command.env("CPUPROFILE_FREQUENCY", HZ.to_string());
                // Its default needs frame pointers. Of the two that do not, this is the quicker.
                command.env("TCMALLOC_STACKTRACE_METHOD", "libgcc");
                if sampler == Sampler::GperftoolsReal {
                    command.env("CPUPROFILE_REALTIME", "1");
                }
            }
        }
        command
    }

    fn roctap_stacks(&self, recording: &Path) -> Result<Vec<Stack>> {
        let output = scratch()?;
        let folded = output.path().join("folded");
        let mut export = Command::new(&self.roctap);
        process::capture(
            export.args(["export", "--format=folded", "-o"]).arg(&folded).arg(recording),
        )?;
        let parse = |line: &str| {
            let (frames, samples) = line.rsplit_once(' ').context("a line has no count")?;
            Ok(Stack::named(frames.rsplit(';'), samples.parse()?))
        };
        fs::read_to_string(folded)?.lines().map(parse).collect()
    }

    fn perf_stacks(&self, file: &Path) -> Result<Vec<Stack>> {
        let mut script = Command::new(&self.perf);
        script.args(["script", "--fields=ip,sym", "--no-inline", "--input"]).arg(file);
        let text = process::capture(&mut script)?;
        let samples = text.split("\n\n").filter(|sample| !sample.trim().is_empty());
        let parse = |sample: &str| {
            Stack::named(sample.lines().filter_map(|line| line.split_whitespace().nth(1)), 1)
        };
        Ok(samples.map(parse).collect())
    }
}

struct Stack {
    /// 0 if it does not reach `main`.
    below_main: usize,
    samples: u64,
}

impl Stack {
    fn named<'a>(innermost_first: impl Iterator<Item = &'a str>, samples: u64) -> Self {
        // Only roctap's output has the inlined frame of the intrinsic.
        let below_main =
            innermost_first.filter(|&name| name != "__rdtsc").position(|n| n == "main");
        Self { below_main: below_main.unwrap_or(0), samples }
    }
}

/// The file is words: five of header, then a count, a depth and that many addresses for each
/// stack, until a count of 0.
fn gperftools_stacks(file: &Path, in_main: u64) -> Result<Vec<Stack>> {
    let bytes = fs::read(file)?;
    let words: Vec<_> =
        bytes.as_chunks().0.iter().skip(5).map(|w| u64::from_ne_bytes(*w)).collect();
    let (mut rest, mut stacks) = (&words[..], Vec::new());
    while let &[samples @ 1..=u64::MAX, depth, ref more @ ..] = rest {
        let addresses;
        (addresses, rest) =
            more.split_at_checked(depth as usize).context("a stack is cut short")?;
        let below_main = addresses.iter().position(|&address| address == in_main).unwrap_or(0);
        stacks.push(Stack { below_main, samples });
    }
    Ok(stacks)
}

fn children_cpu_ns() -> f64 {
    // SAFETY: the structure is plain integers, which the call fills in.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|t| t.tv_sec as f64 * 1e9 + t.tv_usec as f64 * 1e3)
        .sum()
}
