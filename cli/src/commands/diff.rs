//! `roctap diff`.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use roctap_analysis::Summary;
use roctap_analysis::diff::{Diff, Gate, Section, Side};
use roctap_config::{Kind, Raw, Value};

use crate::diff::{json, text, verdict, warnings};
use crate::input;
use crate::report::grid::Page;
use crate::report::notes;
use crate::status::{Status, unless_closed};
use crate::terminal::{bar, say};

/// Show what changed between two runs, and fail a build that has become slower
#[derive(clap::Args)]
#[command(after_help = "\
With --fail-above, exits with 4 if something has become slower, and with 1 if
the runs cannot be judged, as when one is empty or incomplete.

Examples:
  roctap diff old new
  roctap diff old new --fail-above 10%
  roctap diff old new --fail-above 5 --gate kernels --only gemm --floor 200us
  roctap diff old new --json | jq '.kernels[0]'")]
pub struct Args {
    /// The earlier run: a recording's directory, one process file in it, or another profiler's trace
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The later run
    #[arg(value_name = "B")]
    after: PathBuf,
    /// Print JSON, with every row, in place of tables
    #[arg(long)]
    json: bool,
    /// Do not cut tables and names short
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    gating: Gating,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Failing a build")]
struct Gating {
    /// Fail if a time has grown by more than this percentage, such as 10 or 10%
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_negative_numbers = true)]
    fail_above: Option<f64>,
    /// Take less growth than this for noise [default: 1ms for kernels and copies, else 20ms]
    #[arg(long, value_name = "TIME", value_parser = nanoseconds, requires = "fail_above")]
    floor: Option<u64>,
    /// Judge only these kinds of row, with commas between them
    #[arg(long, value_name = "KINDS", value_delimiter = ',', requires = "fail_above")]
    #[arg(value_parser = PossibleValuesParser::new(Section::ALL.map(Section::name)).try_map(section))]
    gate: Vec<Section>,
    /// Judge only the rows with TEXT in their names. It may be repeated
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new(), requires = "fail_above")]
    only: Vec<String>,
    /// Do not judge the rows with TEXT in their names. It may be repeated
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new(), requires = "fail_above")]
    ignore: Vec<String>,
    /// Also fail for a row that only B has, if it reaches the floor
    #[arg(long, requires = "fail_above")]
    fail_on_new: bool,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).trim().parse::<f64>().ok();
    let number = number.filter(|number| number.is_finite() && *number >= 0.0);
    number.ok_or("write a percentage of 0 or more, such as 10 or 2.5%")
}

fn nanoseconds(text: &str) -> Result<u64, &'static str> {
    match Raw::One(text.into()).read("floor", Kind::Duration) {
        Ok(Value::Nanoseconds(ns)) => Ok(ns),
        _ => Err("write a time with its unit, such as 500us or 2ms"),
    }
}

fn section(name: String) -> Result<Section, &'static str> {
    Section::ALL.into_iter().find(|it| it.name() == name).ok_or("there is no such kind of row")
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let inputs = [&self.before, &self.after].map(|path| path.display().to_string());
        let mut notes = Vec::new();
        let diff = Diff::of(read(&self.before, &mut notes)?, read(&self.after, &mut notes)?);
        notes.extend(warnings::explain(&diff, &inputs));
        let judged = self.gating.into_gate().map(|gate| {
            let verdict = gate.judge(&diff);
            (gate, verdict)
        });

        let mut out = BufWriter::new(bar::stdout().lock());
        let written = if self.json {
            notes.iter().for_each(say);
            json::write(&mut out, &diff, &inputs, &notes, judged.as_ref())
        } else {
            text::write(&mut Page::new(&mut out, self.all), &diff, &inputs, &notes)
        };
        // A reader that stops early must not turn a regression into a pass.
        unless_closed(written.and_then(|()| out.flush())).context("cannot write the changes")?;
        Ok(judged.map_or(Status::Success, |(gate, found)| {
            verdict::say(&gate, &found, &inputs, self.all);
            verdict::status(&found)
        }))
    }
}

impl Gating {
    fn into_gate(self) -> Option<Gate> {
        Some(Gate {
            percent: self.fail_above?,
            floor_ns: self.floor,
            sections: self.gate,
            only: self.only,
            ignored: self.ignore,
            fails_new_rows: self.fail_on_new,
        })
    }
}

/// Adds to `notes` what a report would say of it. Only one recording is open at a time.
fn read(path: &Path, notes: &mut Vec<String>) -> Result<Side> {
    let recording = input::open_keeping_notes(path)?;
    let summary = Summary::totals(&recording);
    let of_import = recording.notes().iter().filter(|note| note.is_partial());
    let own = of_import.map(|note| note.message.clone()).chain(notes::explain(&summary));
    notes.extend(own.map(|note| format!("{}: {note}", path.display())));
    Ok(Side::of(&recording, &summary)?)
}
