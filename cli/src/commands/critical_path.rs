//! `roctap critical-path`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use roctap_analysis::Note;
use roctap_analysis::critical::{self, Caveat, Question, WhatIf};
use roctap_analysis::samples::RangeName;

use crate::critical::{Shown, json, text};
use crate::input;
use crate::spool::Spool;
use crate::terminal::{bar, say};

/// Find what bounds a run, and predict what a speed-up would buy
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  roctap record --profile critical-path -o run -- ./app
  roctap critical-path run
  roctap critical-path run --range step --what-if gemm=0.5
  roctap critical-path trace.json.gz --json | jq '.by_name[0]'")]
pub struct Args {
    /// The recording's directory, one process file in it, or another profiler's trace
    input: PathBuf,
    /// Print JSON, with every row, in place of text
    #[arg(long)]
    json: bool,
    /// Only the slowest of the ranges or regions whose names start with NAME, or the Nth, from 0
    #[arg(long, value_name = "NAME[#N]")]
    range: Option<RangeName>,
    /// Predict the length if all events with NAME in their names took FACTOR times as long
    #[arg(long, value_name = "NAME=FACTOR")]
    what_if: Vec<WhatIf>,
    /// This process alone, in place of the job or the process that kept its GPUs busiest
    #[arg(long)]
    pid: Option<u32>,
    /// This rank alone
    #[arg(long, conflicts_with = "pid")]
    rank: Option<u32>,
    /// Also list the events, on the path or off it, each with its slack
    #[arg(long)]
    events: bool,
    /// Do not condense the path, or cut tables and names short
    #[arg(long)]
    all: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let recording = input::open_keeping_notes(&self.input)?;
        let Self { range, pid, rank, what_if, .. } = self;
        let question = Question { range, pid, rank, what_if };
        // A trace that is cut off may be why there is no answer.
        let mut answer =
            critical::ask(&recording, &question).inspect_err(|_| input::say_notes(&recording))?;
        answer.caveats.splice(..0, recording.notes().iter().map(caveat));
        let shown = Shown {
            answer: &answer,
            range: question.range.as_ref(),
            is_imported: recording.is_imported(),
            lists_events: self.events,
        };
        let mut out = Spool::new(bar::stdout()).context("cannot start a thread")?;
        let written = if self.json {
            answer.caveats.iter().for_each(|caveat| say(&caveat.text));
            json::write(&mut out, shown)
        } else {
            text::write(&mut out, shown, self.all)
        };
        written.and_then(|()| out.finish()).context("cannot write the critical path")
    }
}

fn caveat(note: &Note) -> Caveat {
    Caveat { code: note.code, is_partial: note.is_partial(), text: note.message.clone() }
}
