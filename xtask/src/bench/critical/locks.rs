//! What the hooks on locks cost the program, with and without a critical trace that listens.

use std::process::Command;

use anyhow::Result;
use xtask::{Build, process};

use super::{Size, record};
use crate::bench::Table;
use crate::bench::measures::{median, scratch};

const PROFILES: [Option<&str>; 3] = [None, Some("default"), Some("critical-path")];

pub fn run(table: &mut Table, size: Size) -> Result<()> {
    let program = Build::new("xtask/src/bench/critical/locks.c").compile()?;
    let run = |profile: Option<&str>| -> Result<f64> {
        let printed = match profile {
            Some(profile) => record(&scratch()?.path().join("run"), profile, &program, &[])?,
            None => process::capture(&mut Command::new(&program))?,
        };
        Ok(printed.trim().parse()?)
    };
    let round = |_| PROFILES.into_iter().map(run).collect::<Result<Vec<_>>>();
    let rounds = (0..2 * size.rounds - 1).map(round).collect::<Result<Vec<_>>>()?;
    for (at, profile) in PROFILES.into_iter().enumerate() {
        let name = profile.map_or("No profiler".into(), |name| format!("Profile {name}"));
        table.row(&name, median(&rounds, |round| round[at]), "ns a lock and unlock", None);
    }
    Ok(())
}
