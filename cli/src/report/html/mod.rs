//! The report as one page for a browser. This chooses what it says, and
//! [`roctap_export::html`] draws it.

mod cards;
mod ranks;
mod tables;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use roctap_analysis::critical::{self, Answer, Question, Unanswerable};
use roctap_analysis::{Process, Recording, Summary};
use roctap_export::Error;
use roctap_export::html::{self, Content, Finding, Line, Plot, Sources, Unit};

use super::choice::Choice;
use super::findings::{self, Advice};
use super::samples::{Sampled, Views};
use super::{devices, job, notes};
use crate::input;
use crate::terminal::{bar, say};

/// The path takes some 120 bytes an event.
const MAX_PATH_EVENTS: u64 = 12_000_000;

const NO_EVENT: &str = "this recording has no events, so there is nothing to draw";

#[derive(clap::Args)]
#[command(next_help_heading = "With --html")]
pub struct Options {
    /// The page to write [default: the input's name with .html, in this directory]
    #[arg(short, long, value_name = "FILE", requires = "html")]
    output: Option<PathBuf>,
    /// Up to 16 ranks for the timeline, such as 0,4-7 or 0-1023:64
    #[arg(long, value_name = "LIST", requires = "html")]
    ranks: Option<String>,
}

pub fn write(recording: &Recording, input: &Path, options: &Options) -> Result<()> {
    let output = options.output.clone().unwrap_or_else(|| usual_output(input));
    input::spare_recordings(&output)?;
    let is_input = output.canonicalize().is_ok_and(|it| input.canonicalize().ok() == Some(it));
    ensure!(!is_input, "{} is the input; give -o another name", output.display());

    let mut summary = Summary::with_timelines(recording);
    summary.find_launch_sites(recording);
    let candidates = ranks::candidates(&summary, options.ranks.as_deref())?;
    let (choice, views) = (Choice::default(), Views::default());
    let mut sampled = Sampled::of(recording, &summary, &choice, &views, false)?;
    let mut said = notes::explain(&summary);
    said.extend(sampled.iter().flat_map(Sampled::notes));

    let (path, mut timeline_notes) = critical_path(recording, &summary);
    let shown = ranks::choose(&candidates, &summary.job, path.as_ref());
    timeline_notes.extend(ranks::note(&shown, &summary));
    timeline_notes.extend(notes::not_in_timeline(&summary).map(String::from));
    timeline_notes.extend(job::alignment(&summary.job.clocks));
    let imported = recording.notes().iter().map(|note| note.message.clone());
    let content = Content {
        title: cards::title(&summary, input),
        facts: cards::facts(&summary, input),
        warnings: warnings(&summary),
        cards: cards::all(&summary, path.as_ref()),
        verdict: path.as_ref().map(Answer::verdict),
        findings: findings::all(&summary).into_iter().map(finding).collect(),
        notes: imported.chain(said.iter().cloned()).collect(),
        timeline_notes,
        tables: tables::all(&summary, sampled.as_ref(), path.as_ref()),
        plots: allocated_memory(&summary, &shown).into_iter().collect(),
    };
    said.splice(..0, content.warnings.iter().cloned());

    let sampled = sampled
        .as_mut()
        .and_then(|it| Some((&mut it.samples, it.profile.groups.first()?, &it.weight)));
    let (clocks, path) = (&summary.job.clocks, path.as_ref());
    recording.announce("drawing the page", 2);
    bar::before_writing(&output);
    match html::write(content, Sources { recording, clocks, shown: &shown, path, sampled }, &output)
    {
        Err(Error::Write(error)) => Err(error).with_context(|| {
            format!("cannot write {} (-o must name a file that you can write)", output.display())
        })?,
        other => other?,
    }
    said.iter().for_each(say);
    say(format_args!("wrote {}; open it in a browser", output.display()));
    Ok(())
}

/// Never inside the recording, where it would be taken for a foreign file.
fn usual_output(input: &Path) -> PathBuf {
    Path::new(input.file_name().unwrap_or("roctap-report".as_ref())).with_added_extension("html")
}

fn warnings(summary: &Summary) -> Vec<String> {
    let is_empty = !summary.has_events();
    let is_partial = !summary.unreadable.is_empty()
        || summary.processes.iter().any(|it| {
            (it.has_events && !it.complete) || it.lost_events > 0 || it.damaged_chunks > 0
        });
    let all = [
        (is_empty, NO_EVENT),
        (is_partial, "this recording is incomplete, so the figures cover only part of the run"),
        (summary.simulated(), notes::SIMULATED),
    ];
    all.into_iter().filter(|it| it.0).map(|it| it.1.into()).collect()
}

fn finding(Advice { title, evidence, suggestion, .. }: Advice) -> Finding {
    Finding { title: title.into(), evidence: evidence.join(" "), suggestion: suggestion.into() }
}

/// The highest peaks come first, where there is room for them.
fn allocated_memory(summary: &Summary, shown: &[&Process]) -> Option<Plot> {
    let mut plot = None;
    for (entry, memory) in devices::memories(summary) {
        if shown.contains(&&entry.process) {
            let (mut line, clock) = (
                Line::new(&entry.process, Some(memory.gpu)),
                summary.job.clocks.alignment(&entry.process),
            );
            let until_the_end = entry.end_ns.map(|end_ns| (end_ns, memory.final_bytes));
            for (time_ns, bytes) in memory.timeline.iter().copied().chain(until_the_end) {
                line.add(clock.apply(time_ns), bytes as f64);
            }
            plot.get_or_insert_with(|| Plot::new("Allocated GPU memory", Unit::Bytes)).add(line);
        }
    }
    plot
}

/// With what the reader should know of it, or why there is none.
fn critical_path(recording: &Recording, summary: &Summary) -> (Option<Answer>, Vec<String>) {
    // With no dependency to follow, the path would only repeat one thread.
    let has_gpu_work = summary.sum(|it| it.kernels.saturating_add(it.copies)) > 0;
    if !summary.has_links() && !has_gpu_work && summary.job.transfers.is_empty() {
        return (None, Vec::new());
    }
    if summary.timed_events() > MAX_PATH_EVENTS {
        let note = format!(
            "the critical path is left out above {} million events; `roctap critical-path` finds it",
            MAX_PATH_EVENTS / 1_000_000
        );
        return (None, vec![note]);
    }
    match critical::ask(recording, &Question::default()) {
        Ok(answer) => {
            let notes = answer.caveats.iter().map(|it| format!("critical path: {}", it.text));
            let whose = (answer.members.len() == 1 && !answer.other_pids.is_empty())
                .then(|| format!("the critical path is that of process {}", answer.process.pid));
            let notes = whose.into_iter().chain(notes).collect();
            (Some(answer), notes)
        }
        Err(Unanswerable::Empty) => (None, Vec::new()),
        Err(error) => (None, vec![format!("the critical path is left out: {error}")]),
    }
}
