//! A job on disk, and the commands that are run on it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::job::{Shape, Totals};
use super::streams::Profile;
use crate::bench::cost::{Cost, measure};
use crate::bench::measures::{directory_bytes, roctap, scratch};

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Report,
    CriticalPath,
    Parquet,
}

pub struct Written {
    pub shape: Shape,
    pub totals: Totals,
    pub bytes: f64,
    home: TempDir,
}

impl Written {
    pub fn new(shape: Shape) -> Result<Self> {
        let home = scratch()?;
        let totals = shape.write(&home.path().join("run"), Profile::CriticalPath)?;
        let bytes = directory_bytes(&home.path().join("run"))? as f64;
        let (Shape { ranks, steps }, events) = (shape, totals.events());
        println!("{ranks} ranks, {steps} steps: {events} events in {:.0} MB", bytes / 1e6);
        Ok(Self { shape, totals, bytes, home })
    }

    pub fn name(&self, task: Task) -> String {
        let Shape { ranks, steps } = self.shape;
        format!("{ranks} ranks, {steps} steps, {}", ["report", "path", "Parquet"][task as usize])
    }

    /// Has what the latest command printed.
    pub fn output(&self) -> PathBuf {
        self.home.path().join("output")
    }

    pub fn export(&self) -> PathBuf {
        self.home.path().join("parquet")
    }

    pub fn command(&self, task: Task) -> Result<Command> {
        let mut command = roctap(["report", "critical-path", "export"][task as usize])?;
        command.arg(self.home.path().join("run"));
        if task == Task::Parquet {
            command.args(["--format", "parquet", "-o"]).arg(self.export());
        }
        Ok(command)
    }

    pub fn measure(&self, task: Task) -> Result<Cost> {
        _ = fs::remove_dir_all(self.export());
        measure(&mut self.command(task)?, &self.output())
    }
}
