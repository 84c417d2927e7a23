//! `roctap report`.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use roctap_analysis::Summary;

use crate::report::choice::Choice;
use crate::report::samples::{Sampled, Views};
use crate::report::{exclude_list, html, json, notes, text, tree};
use crate::{allocator, input, terminal};

/// Summarize a recording
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  roctap report run --json | jq '.kernels[0]'
  roctap report run --html -o run.html
  roctap report run --tree
  roctap report run --bottom-up --range 'step#3'
  gcc -finstrument-functions $(roctap report run --exclude-list) app.c")]
pub struct Args {
    /// The recording's directory, one process file in it, or another profiler's trace
    input: PathBuf,
    /// Print JSON, with every row, in place of tables
    #[arg(long)]
    json: bool,
    /// Write one page for a browser, with a timeline, flame graphs, tables and plots
    #[arg(long, conflicts_with_all = ["json", "tree", "exclude_list", "all", "Views", "Choice"])]
    html: bool,
    /// Print call trees in place of tables: that of the samples, and each traced thread's
    #[arg(long)]
    tree: bool,
    /// Print gcc's option for building without the throttled functions
    #[arg(long, conflicts_with_all = ["json", "tree", "Views", "Choice"])]
    exclude_list: bool,
    /// Do not cut long tables, trees, names and warnings short
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    page: html::Options,
    #[command(flatten)]
    views: Views,
    #[command(flatten)]
    choice: Choice,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let recording = input::open(&self.input)?;
        if self.html {
            return html::write(&recording, &self.input, &self.page);
        }
        allocator::keep_freed_blocks();
        let shown_trees = match (self.json, self.tree, self.all) {
            (true, ..) | (_, true, true) => usize::MAX,
            (_, true, false) => tree::MAX_TREES,
            (_, false, _) => 0,
        };
        let mut summary = Summary::with_trees(&recording, shown_trees);
        summary.find_launch_sites(&recording);
        let sampled = match self.exclude_list {
            true => None,
            false => Sampled::of(&recording, &summary, &self.choice, &self.views, self.tree)?,
        };
        let mut notes = notes::explain(&summary);
        notes.extend(sampled.iter().flat_map(Sampled::notes));
        let mut out = BufWriter::new(terminal::bar::stdout().lock());
        let written = if self.json {
            notes.iter().for_each(terminal::say);
            let imported = recording.notes().iter().map(|note| note.message.clone());
            let notes: Vec<_> = imported.chain(notes).collect();
            json::write(&mut out, &summary, sampled.as_ref(), &notes)
        } else if self.exclude_list {
            notes.iter().for_each(terminal::say);
            exclude_list::write(&mut out, &summary, io::stdout().is_terminal(), self.all)
        } else {
            let view = text::View { is_tree: self.tree, shows_all: self.all };
            text::write(&mut out, &summary, sampled.as_ref(), &notes, view)
        };
        written.and_then(|()| out.flush()).context("cannot write the report")
    }
}
