//! Says what is missing from the samples, and what could mislead in them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use roctap_analysis::Summary;
use roctap_analysis::samples::{Counts, Samples, Sampling, Weights};
use roctap_analysis::symbols::Trouble;

use crate::report::grid::{percent_of, time};
use crate::report::notes::{MAX_FILES_NAMED, no_names};
use crate::terminal::counted;

/// A wait of fewer wall periods than this may have gone unsampled by chance.
const MIN_MISSED_LOOKS: u64 = 10;

/// Why there is no sample, if the sampler ran and none can have been lost.
pub fn none_taken(summary: &Summary) -> Option<String> {
    let settings = summary.sampled().map(|(_, overview)| overview.settings);
    let settings = settings.max_by_key(|settings| settings.cpu_period_ns)?;
    if summary.sum(|entry| entry.samples() | entry.lost_events | entry.damaged_chunks) > 0 {
        return None;
    }
    let (delay, lower) = match settings.delay_ns {
        0 => (String::new(), ""),
        ns => (format!(" after the {} of sampler.delay_s", time(ns)), "lower sampler.delay_s, "),
    };
    let period = match settings.cpu_period_ns {
        0 => "long enough".into(),
        ns => format!("for {}", time(ns)),
    };
    let or_wait = or_wait(summary);
    Some(format!(
        "no sample was taken, as no thread ran {period}{delay} while not paused; {lower}give the \
         program more work or raise sampler.frequency_hz{or_wait}"
    ))
}

/// What there is to say of the samples that were visited, besides what the summary knows.
pub fn explain(summary: &Summary, samples: &Samples) -> Vec<String> {
    let counts = samples.counts();
    let mut notes = truncation(summary, &counts);
    if counts.samples() == 0 && summary.sum(|entry| entry.samples()) > 0 {
        notes.push(format!(
            "none of the samples is among those chosen; choose more, or raise \
             sampler.frequency_hz{}",
            or_wait(summary)
        ));
    }
    if counts.beside_range > 0 {
        notes.push(format!(
            "a pushed range chooses only its own thread's samples; --all-threads adds the {} that \
             other threads have in that time",
            counts.beside_range
        ));
    }
    notes.extend(mixed_settings(summary));
    notes.extend(unnamed_files(summary, samples));
    notes
}

/// The files in which sampled frames have no name, besides those that the summary knows of.
pub fn unnamed_files(summary: &Summary, samples: &Samples) -> Vec<String> {
    let mut troubles = samples.symbol_troubles();
    troubles.retain(|trouble| !summary.symbol_troubles.contains(trouble));
    unnamed(troubles)
}

/// Where no blocked thread was sampled, and a fifth of the wall time was not CPU time.
pub fn off_cpu(summary: &Summary, total: &Weights, counts: &Counts) -> Option<String> {
    let off_ns = total.wall_ns.saturating_sub(total.cpu_ns);
    let periods = summary.sampled().map(|(_, overview)| overview.settings.wall_period_ns);
    let (least_ns, cure) = match periods.max()? {
        0 => (0, "sampler.clock=both shows where threads block"),
        period_ns => (
            period_ns.saturating_mul(MIN_MISSED_LOOKS),
            "no thread was found blocked, so either threads waited for a CPU, or \
             /proc/self/task/TID/syscall was unreadable, as after chroot or setuid, or in another \
             pid namespace",
        ),
    };
    (counts.blocked == 0 && off_ns > least_ns.max(total.wall_ns / 5)).then(|| {
        format!(
            "{} of the wall time was off the CPU, and is charged to the next stack that was \
             sampled; {cure}",
            percent(off_ns, total.wall_ns)
        )
    })
}

/// Names the measurements that were asked for and that no sample has.
pub fn not_measured(summary: &Summary) -> Option<String> {
    let sampled = || summary.sampled().map(|(_, it)| it).filter(|overview| overview.samples() > 0);
    let taken: BTreeSet<_> = sampled().flat_map(|overview| overview.taken()).collect();
    let asked: BTreeSet<_> = sampled().flat_map(|overview| &overview.measurements).collect();
    let missing: Vec<&str> = asked.difference(&taken).map(|name| &***name).collect();
    (!missing.is_empty()).then(|| {
        format!(
            "sampler.measure asked for {}, which no sample has; the run's stderr says why, and \
             `perf list` shows this machine's events",
            missing.join(", ")
        )
    })
}

/// For an export that counts samples, where a blocked one stands for another time than the others.
pub fn unequal_samples(summary: &Summary, counts: &Counts) -> Option<&'static str> {
    let differ = |it: &Sampling| ![0, it.cpu_period_ns].contains(&it.wall_period_ns);
    let is_mixed = counts.blocked > 0 && counts.blocked < counts.samples();
    (is_mixed && summary.sampled().any(|(_, overview)| differ(&overview.settings))).then_some(
        "these are counts of samples, and blocked threads were sampled at another rate than \
         running ones; `--weight wall` makes them comparable",
    )
}

/// A report gives one process's settings, and adds up samples that may not be alike.
fn mixed_settings(summary: &Summary) -> Option<String> {
    let all = summary.sampled().map(|(_, overview)| overview.settings);
    // Those that were lost are all zero.
    let all = all.filter(|settings| settings.cpu_period_ns > 0);
    let kinds: BTreeSet<_> =
        all.map(|it| (it.cpu_period_ns, it.wall_period_ns, it.max_depth, it.delay_ns)).collect();
    (kinds.len() > 1).then(|| {
        "the processes differ in the sampler's clock, rates, depth or delay, so their samples are \
         not comparable; give one process's file to see it alone"
            .into()
    })
}

/// The further cure for having no sample, unless it is in use.
fn or_wait(summary: &Summary) -> &'static str {
    match has_wall_clock(summary) {
        true => "",
        false => ", or set sampler.clock=both to see where it waits",
    }
}

/// Whether blocked threads were sampled.
pub fn has_wall_clock(summary: &Summary) -> bool {
    summary.sampled().any(|(_, overview)| overview.settings.wall_period_ns > 0)
}

pub fn percent(part: u64, whole: u64) -> String {
    match whole {
        0 => "-".into(),
        _ => format!("{:.1}%", percent_of(part, whole)),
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
             debug files, or name their directory in ROCTAP_DEBUG_DIRS",
            names.join(", ")
        ));
    }
    notes
}
