//! `roctap doctor`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::inspect::checks::{self, Finding, Level};
use crate::inspect::{Subject, probe};
use crate::self_test;
use crate::terminal::{Screen, Tone, counted, escape, escape_json, print};

/// Say what can be traced here, and the cure for what cannot
#[derive(clap::Args)]
#[command(after_help = "\
Exits with 1 if there is an error among the findings or a check fails.

Examples:
  roctap doctor
  roctap doctor --self-test
  roctap doctor -o /scratch/run -- python train.py")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Record a known workload on the GPUs, check the recording, and print a block for a bug report
    #[arg(long, conflicts_with_all = ["json", "output", "force", "no_record", "profile", "assignments", "tools"])]
    self_test: bool,
    #[command(flatten)]
    subject: Subject,
    /// Be the probe's child, with the file to answer in and a HIP runtime to try
    #[arg(long, hide = true, num_args = 1..=2)]
    probe: Vec<PathBuf>,
    /// Be the child of `--self-test`, with the folder to answer in and a HIP runtime
    #[arg(long, hide = true, num_args = 2)]
    workload: Vec<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if let Some(answer) = self.probe.first() {
            return probe::act(answer, self.probe.get(1).map(PathBuf::as_path));
        }
        if let [folder, runtime] = &self.workload[..] {
            return self_test::workload::act(folder, runtime);
        }
        if self.self_test {
            return self_test::run(&self.subject);
        }
        let findings = checks::run(&self.subject);
        let count = |level| findings.iter().filter(|finding| finding.level == level).count() as u64;
        let (errors, warnings) = (count(Level::Error), count(Level::Warning));
        let text = if self.json {
            let json =
                serde_json::json!({"errors": errors, "warnings": warnings, "findings": findings});
            escape_json(&format!("{json:#}\n"))
        } else {
            findings.iter().map(lines).collect()
        };
        let written = print(text);
        ensure!(errors == 0, "found {}", counted(errors, "error", "errors"));
        written
    }
}

fn lines(Finding { check, level, message, cure }: &Finding) -> String {
    let (tone, level) = match level {
        Level::Ok => (Tone::Good, "ok"),
        Level::Note => (Tone::Plain, "note"),
        Level::Warning => (Tone::Warning, "WARNING"),
        Level::Error => (Tone::Bad, "ERROR"),
    };
    let level = Screen::stdout().paint(tone, &format!("{level:<9}"));
    let cure = cure.as_ref().map(|cure| format!("{:20}Cure: {}\n", "", escape(cure)));
    format!("{level}{check:<11}{}\n{}", escape(message), cure.unwrap_or_default())
}
