//! Says what is missing from the samples, and what could mislead in them.

use std::path::PathBuf;

use roctap_analysis::Summary;
use roctap_analysis::samples::{Counts, Samples, Weights};
use roctap_analysis::symbols::Trouble;

use super::grid::time;
use super::notes::{MAX_FILES_NAMED, no_names};
use crate::terminal::counted;

/// Why there is no sample, if the sampler ran and none can have been lost.
pub fn none_taken(summary: &Summary) -> Option<String> {
    let settings = summary.sampled().map(|(_, overview)| overview.settings);
    let settings = settings.max_by_key(|settings| settings.cpu_period_ns)?;
    if summary.sum(|entry| entry.samples() | entry.lost_events | entry.damaged_chunks) > 0 {
        return None;
    }
    let delay = match settings.delay_ns {
        0 => String::new(),
        ns => format!(" after the {} of sampler.delay_s", time(ns)),
    };
    let period = match settings.cpu_period_ns {
        0 => "long enough".into(),
        ns => format!("for {}", time(ns)),
    };
    let or_wait = match settings.wall_period_ns {
        0 => ", or set sampler.clock=both to see where it waits",
        _ => "",
    };
    Some(format!(
        "no sample was taken, as no thread ran {period}{delay} while not paused; give the program \
         more work or raise sampler.frequency_hz{or_wait}"
    ))
}

/// What there is to say of the samples that were visited, besides what the summary knows.
pub fn explain(summary: &Summary, samples: &Samples) -> Vec<String> {
    let counts = samples.counts();
    let mut notes = truncation(summary, &counts);
    if counts.samples() == 0 && summary.sum(|entry| entry.samples()) > 0 {
        notes.push(
            "none of the samples is among those chosen; choose more, or raise sampler.frequency_hz"
                .into(),
        );
    }
    if counts.beside_range > 0 {
        notes.push(format!(
            "a pushed range chooses only its own thread's samples; --all-threads adds the {} that \
             other threads have in that time",
            counts.beside_range
        ));
    }
    let mut troubles = samples.symbol_troubles();
    troubles.retain(|trouble| !summary.symbol_troubles.contains(trouble));
    notes.extend(unnamed(troubles));
    notes
}

/// Where only running threads were sampled, and a fifth of the wall time was not CPU time.
pub fn off_cpu(summary: &Summary, total: &Weights) -> Option<String> {
    let off_ns = total.wall_ns.saturating_sub(total.cpu_ns);
    (!has_wall_clock(summary) && off_ns > total.wall_ns / 5).then(|| {
        format!(
            "{} of the wall time was off the CPU, and is charged to the next stack that was \
             sampled; sampler.clock=both shows where threads block",
            percent(off_ns, total.wall_ns)
        )
    })
}

/// Whether blocked threads were sampled.
pub fn has_wall_clock(summary: &Summary) -> bool {
    summary.sampled().any(|(_, overview)| overview.settings.wall_period_ns > 0)
}

pub fn percent(part: u64, whole: u64) -> String {
    match whole {
        0 => "-".into(),
        _ => format!("{:.1}%", 100.0 * part as f64 / whole as f64),
    }
}

/// A report counts them all. A note is for a cause that has one sample in a hundred.
fn truncation(summary: &Summary, counts: &Counts) -> Vec<String> {
    let depth = summary.sampled().map(|(_, overview)| overview.settings.max_depth).max();
    let too_deep = format!("at {} frames; raise sampler.max_depth", depth.unwrap_or(0));
    let lost = "where a caller could not be found, as in code with no unwind tables; keep \
        -fasynchronous-unwind-tables, or frame pointers in generated code";
    let causes = [(counts.cut_by_depth, &*too_deep), (counts.cut_by_unwinding, lost)].into_iter();
    let common = causes.filter(|&(count, _)| count > 0 && count >= counts.samples().div_ceil(100));
    let note = |(count, why)| {
        format!("{} of the stacks are [truncated] {why}", percent(count, counts.samples()))
    };
    common.map(note).collect()
}

/// Most system libraries are stripped, so those share a note.
fn unnamed(troubles: Vec<(PathBuf, Trouble)>) -> Vec<String> {
    let (stripped, others): (Vec<_>, Vec<_>) =
        troubles.into_iter().partition(|(_, trouble)| *trouble == Trouble::Stripped);
    let named = others.iter().take(MAX_FILES_NAMED);
    let mut notes: Vec<_> = named.map(|(path, trouble)| no_names(path, trouble)).collect();
    if let more @ 1.. = others.len().saturating_sub(MAX_FILES_NAMED) as u64 {
        let files = counted(more, "more file has", "more files have");
        notes.push(format!("{files} functions that show as offsets"));
    }
    if !stripped.is_empty() {
        let names = stripped.iter().map(|(path, _)| path.file_name().unwrap_or_default());
        let mut names: Vec<_> = names.map(|name| name.display().to_string()).collect();
        if let more @ 1.. = names.len().saturating_sub(MAX_FILES_NAMED) {
            names.splice(MAX_FILES_NAMED.., [format!("and {more} more")]);
        }
        notes.push(format!(
            "some functions show as offsets, because these files are stripped: {}; install their \
             debug files",
            names.join(", ")
        ));
    }
    notes
}
