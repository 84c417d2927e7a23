//! What tracing costs a kernel launch on the real runtime, beside the least that it could cost.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use xtask::{Build, process, release_dir, setup};

use super::measures::{directory_bytes, median, quantile, roctap, scratch};
use super::tail::{self, Tail};
use super::{SCALES, Table, report};

const LAUNCHES: u64 = 10_000;
/// One long kernel leads each batch of this many.
const BATCH: u64 = 500;
/// The figure is the slowest of this share of quickest batches. In a virtual machine the others take up to
/// three times as long, by who shares the core and how far away the virtual GPU's thread runs.
const QUIET_SHARE: f64 = 0.02;

/// HIP's three calls and HSA's four have two times each, and the launch has one.
const TIMES_OF_A_LAUNCH: u32 = 15;

#[derive(Clone, Copy, PartialEq)]
enum Tracer {
    None,
    /// `floor.cpp`, which reads the time-stamp counter so many times.
    Floor(u32),
    Profile(&'static str),
    /// The default profile, with `api_trace.launch_stacks`.
    Stacks,
}

const ALL_TRACING: Tracer = Tracer::Profile("default");

const TRACERS: [(Tracer, &str); 9] = [
    (Tracer::None, "No profiler"),
    (Tracer::Floor(0), "The floor: the runtime's interception"),
    (Tracer::Floor(TIMES_OF_A_LAUNCH), "The floor, with the times of the calls"),
    (Tracer::Profile("markers"), "Profile markers, which traces none of it"),
    (Tracer::Profile("gpu"), "Profile gpu"),
    (ALL_TRACING, "Profile default, all tracing"),
    (Tracer::Stacks, "Profile default, with launch stacks"),
    (Tracer::Profile("critical-path"), "Profile critical-path"),
    (Tracer::Profile("full"), "Profile full"),
];

#[derive(Deserialize)]
struct Outcome {
    /// For each batch.
    launch_ns: Vec<f64>,
    tail: Tail,
    #[serde(skip)]
    bytes: u64,
}

struct Launches {
    program: PathBuf,
    floor: PathBuf,
}

pub fn run(table: &mut Table) -> Result<()> {
    let headers = setup::rocm_prefix()?.join("include/hsa");
    let floor = Build::new("xtask/src/bench/launches/floor.cpp").shared();
    let launches = Launches {
        program: Build::new("xtask/src/bench/launches/launches.hip").compile()?,
        floor: floor.flags(["-isystem".into(), headers]).compile()?,
    };
    for scale in SCALES {
        println!("Runs of {} launches", LAUNCHES * scale);
        launches.compare(table, LAUNCHES * scale, if scale == 1 { 15 } else { 7 })?;
        for (tracer, name) in
            TRACERS.into_iter().filter(|it| [Tracer::None, ALL_TRACING].contains(&it.0))
        {
            let run = |_| Ok(launches.run(tracer, "tail", LAUNCHES * scale)?.tail);
            tail::show(table, name, &(0..3).map(run).collect::<Result<Vec<_>>>()?);
        }
    }
    Ok(())
}

impl Launches {
    fn compare(&self, table: &mut Table, count: u64, rounds: usize) -> Result<()> {
        let round = |_| TRACERS.iter().map(|it| self.run(it.0, "cost", count)).collect();
        let rounds: Vec<Vec<Outcome>> = (0..rounds).map(round).collect::<Result<_>>()?;
        let launch_ns = |at: usize, share| {
            quantile(rounds.iter().flat_map(|round| &round[at].launch_ns), share, |&ns| ns)
        };
        for (at, (tracer, name)) in TRACERS.into_iter().enumerate() {
            table.row(name, launch_ns(at, QUIET_SHARE), "ns a launch", None);
            table.row(name, launch_ns(at, 0.5), "ns in the median batch", None);
            if tracer != Tracer::None {
                let ratio = launch_ns(at, QUIET_SHARE) / launch_ns(0, QUIET_SHARE);
                let most = (tracer == ALL_TRACING).then_some(1.25);
                table.row(name, ratio, "times the untraced CPU time", most);
            }
            if tracer.has_kernels() {
                let bytes = median(&rounds, |round| round[at].bytes as f64);
                table.row(name, bytes / count as f64, "bytes a launch", None);
            }
        }
        Ok(())
    }

    fn run(&self, tracer: Tracer, mode: &str, count: u64) -> Result<Outcome> {
        let dir = scratch()?;
        let recording = dir.path().join("run");
        let record = |option: [&str; 2]| {
            let mut record = roctap("record")?;
            record.args(option).args(["--virtual-gpu", "-o"]).arg(&recording);
            record.arg("--").arg(&self.program);
            anyhow::Ok(record)
        };
        let mut command = match tracer {
            Tracer::Profile(profile) => record(["--profile", profile])?,
            Tracer::Stacks => record(["--set", "api_trace.launch_stacks=true"])?,
            _ => {
                let mut alone = Command::new(&self.program);
                alone.env("LD_PRELOAD", release_dir()?.join("libroctap_virtual_gpu.so"));
                alone.env("VKFD_ROOT", dir.path());
                alone
            }
        };
        if let Tracer::Floor(reads) = tracer {
            command.env("HSA_TOOLS_LIB", &self.floor).env("FLOOR_READS", reads.to_string());
        }
        let printed = process::capture(command.args([mode, &count.to_string()]))?;
        let (ours, floors) = printed.split_once('\n').context("the program printed nothing")?;
        let mut outcome: Outcome = serde_json::from_str(ours)?;
        let counts = match tracer {
            Tracer::Floor(_) => serde_json::from_str(floors)?,
            _ if tracer.has_kernels() => {
                outcome.bytes = directory_bytes(&recording)?;
                report::of(&recording)?
            }
            _ => return Ok(outcome),
        };
        check(&counts, tracer, count + count / BATCH)?;
        Ok(outcome)
    }
}

impl Tracer {
    fn has_kernels(self) -> bool {
        self == Self::Stacks || matches!(self, Self::Profile(name) if name != "markers")
    }
}

/// The floor's counts have the shape of a report's.
fn check(report: &Value, tracer: Tracer, launches: u64) -> Result<()> {
    let calls = |list, name| report::calls(report, list, |it| it.starts_with(name));
    let kernels = calls("/kernels", "");
    ensure!(kernels == launches, "{kernels} of {launches} kernels were seen");
    if tracer == Tracer::Stacks {
        let sites = report::rows(report, "/launch_sites").filter(|site| site["line"].is_u64());
        let traced: u64 = sites.filter_map(|site| site["calls"].as_u64()).sum();
        ensure!(traced == launches, "{traced} of {launches} launches have a line");
    }
    if tracer == ALL_TRACING {
        let (hip, hsa) = (calls("/api", "hipLaunchKernel"), calls("/api", "hsa_queue_add_write"));
        ensure!(hip == launches && hsa >= launches, "{hip} and {hsa} calls were recorded");
    }
    Ok(())
}
