//! What recording the dependencies costs the program, beside the default profile and no profiler.

use std::process::Command;

use anyhow::{Result, ensure};
use serde::Deserialize;
use xtask::{Build, process, release_dir};

use super::{Answer, Size, record};
use crate::bench::Table;
use crate::bench::measures::{directory_bytes, median, scratch};

#[derive(Deserialize)]
struct Outcome {
    mutex_ns: f64,
    launch_ns: f64,
    #[serde(skip)]
    launch_bytes: f64,
}

const PROFILES: [Option<&str>; 3] = [None, Some("default"), Some("critical-path")];

pub fn run(table: &mut Table, size: Size) -> Result<()> {
    let program = Build::new("xtask/src/bench/critical/capture.hip").compile()?;
    let launches = size.launches.to_string();
    let run = |profile: Option<&str>| -> Result<Outcome> {
        let dir = scratch()?;
        let Some(profile) = profile else {
            let mut alone = Command::new(&program);
            alone.env("LD_PRELOAD", release_dir()?.join("libroctap_virtual_gpu.so"));
            alone.env("VKFD_ROOT", dir.path()).arg(&launches);
            return Ok(serde_json::from_str(&process::capture(&mut alone)?)?);
        };
        let recording = dir.path().join("run");
        let outcome = serde_json::from_str(&record(&recording, profile, &program, &[&launches])?)?;
        let answer = Answer::of(&recording, &[])?;
        let kernels: u64 =
            answer.on_gpu().filter(|it| it.name == "empty()").map(|it| it.count).sum();
        ensure!(kernels == size.launches, "{kernels} of {launches} kernels were recorded");
        let launch_bytes = directory_bytes(&recording)? as f64 / kernels as f64;
        Ok(Outcome { launch_bytes, ..outcome })
    };
    let round = |_| PROFILES.into_iter().map(run).collect::<Result<Vec<_>>>();
    let rounds = (0..2 * size.rounds - 1).map(round).collect::<Result<Vec<_>>>()?;
    for (at, profile) in PROFILES.into_iter().enumerate() {
        let name = profile.map_or("No profiler".into(), |name| format!("Profile {name}"));
        table.row(&name, median(&rounds, |round| round[at].mutex_ns), "ns a lock and unlock", None);
        table.row(&name, median(&rounds, |round| round[at].launch_ns), "ns a launch", None);
        if profile.is_some() {
            table.row(
                &name,
                median(&rounds, |round| round[at].launch_bytes),
                "bytes a launch",
                None,
            );
        }
    }
    Ok(())
}
