//! Runs `roctap` on a synthetic recording.

// Each test program uses a part of this.
#![allow(dead_code)]

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use roctap_recording::samples::Sampling;
use serde_json::Value;
use tempfile::TempDir;

use crate::synthetic::process;
use crate::synthetic::samples::Sampler;

/// A directory with a recording named `run`.
pub struct Run(TempDir);

impl Run {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// One complete process, with the id 100.
    pub fn sampled(
        settings: Sampling,
        measurements: &str,
        script: impl FnOnce(&mut Sampler),
    ) -> Self {
        let run = Self::new();
        let mut sampler = Sampler::new(&run.input(), process(100), settings, measurements);
        script(&mut sampler);
        sampler.finish();
        run
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn input(&self) -> PathBuf {
        self.path("run")
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_roctap"));
        command.args(args).current_dir(&self.0);
        command
    }

    pub fn roctap(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    #[track_caller]
    pub fn text(&self, options: &[&str]) -> String {
        let output = self.roctap(&[&["report", "run"], options].concat());
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, options: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[&["--json"], options].concat())).unwrap()
    }

    /// The output's path, and stderr.
    #[track_caller]
    pub fn export(&self, format: &str, options: &[&str]) -> (PathBuf, String) {
        let args = ["export", "run", "--format", format, "-o", format];
        let output = self.roctap(&[&args, options].concat());
        assert!(output.status.success(), "{output:?}");
        (self.path(format), String::from_utf8(output.stderr).unwrap())
    }

    /// Writes `run.html`. Gives the JSON in it, and stderr.
    #[track_caller]
    pub fn page(&self, options: &[&str]) -> (Value, String) {
        let output = self.roctap(&[&["report", "run", "--html"], options].concat());
        assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
        let page = fs::read_to_string(self.path("run.html")).unwrap();
        let json = page.split_once(r#"id="report">"#).unwrap().1.split_once('<').unwrap().0;
        (serde_json::from_str(json).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    #[track_caller]
    pub fn folded(&self, options: &[&str]) -> Vec<String> {
        let text = fs::read_to_string(self.export("folded", options).0).unwrap();
        text.lines().map(String::from).collect()
    }

    /// Checks that these options fail for the reason given, and that nothing is written.
    #[track_caller]
    pub fn refuses(&self, options: &[&str], reason: &str) {
        for command in
            [&["export", "run", "--format", "folded", "-o", "refused"][..], &["report", "run"]]
        {
            let output = self.roctap(&[command, options].concat());
            assert!(String::from_utf8_lossy(&output.stderr).contains(reason), "{output:?}");
            assert_eq!((output.status.code(), &*output.stdout), (Some(1), &[][..]));
            assert!(!self.path("refused").exists());
        }
    }
}
