//! Says what is missing from a recording and why, from the evidence in it.
//!
//! `record`, `report` and `export` all show these, so that they give one explanation.

use std::path::Path;

use roctap_analysis::Summary;
use roctap_analysis::summary::MAX_OPEN_LISTED;
use roctap_analysis::symbols::Trouble;
use roctap_config::filter::{ASK_DOCTOR, NOTHING_LEFT};

use super::{coverage, damage, endings, samples};
use crate::terminal::counted;

pub const SIMULATED: &str =
    "simulated: this ran on the virtual GPU, so its times say nothing about hardware";

pub const NOT_LOADED: &str = "no process loaded roctap's libraries. The loader skips LD_PRELOAD \
    for a statically linked or setuid program; record a dynamically linked build without setuid";

const NO_CALL: &str = "the program made no HIP, HSA, ROCTx or RCCL call. For its own functions and \
    regions, record with `--profile functions`; `--profile sampling` needs no instrumentation";

const NO_HOOK: &str = "the program ran no instrumented function or region, and made no HIP, HSA, \
    ROCTx or RCCL call. Build it with -finstrument-functions (for hipcc, after -Xarch_host)";

const NO_HOOK_OR_NOTHING_LEFT: &str = "the program ran no instrumented function or region (build \
    it with -finstrument-functions), and no other event was among those that the settings choose \
    (check `domains`, `include`, `exclude` and `api_trace.start_paused`)";

const ALL_LEFT_OUT: &str = "`tracer.include` and `tracer.exclude` leave none of the functions, regions and ranges that ran";

/// The other files that were skipped, or whose functions have no names, are only counted.
pub const MAX_FILES_NAMED: usize = 10;

/// Such as `3 calls, 2 kernels and 1 copy`, with the samples if there are any.
pub fn contents(summary: &Summary) -> String {
    let counts = [
        summary.sum(|entry| entry.calls.saturating_add(entry.function_calls)),
        summary.sum(|entry| entry.kernels),
        summary.sum(|entry| entry.copies),
    ];
    let traced = format!(
        "{}, {} and {}",
        counted(counts[0], "call", "calls"),
        counted(counts[1], "kernel", "kernels"),
        counted(counts[2], "copy", "copies"),
    );
    match summary.sum(|entry| entry.samples()) {
        0 if counts == [0; 3] && summary.has_links() => "the dependencies between threads".into(),
        0 => traced,
        samples if counts == [0; 3] => counted(samples, "sample", "samples"),
        samples => format!("{}, {traced}", counted(samples, "sample", "samples")),
    }
}

/// What the report counts and a timeline cannot show.
pub fn not_in_timeline(summary: &Summary) -> Option<&'static str> {
    if summary.trees().any(|(entry, _)| entry.is_summary_only) {
        return Some(
            "under tracer.summary_only the function tracer keeps no timeline; `roctap report` has its totals",
        );
    }
    summary.functions.rows().iter().any(|(_, totals)| totals.skipped_calls() > 0).then_some(
        "the timeline lacks most calls of throttled functions; `roctap report` counts them all",
    )
}

/// One sentence or two for each problem. A whole recording of a GPU program has none.
pub fn explain(summary: &Summary) -> Vec<String> {
    // Advice on recording would not fit another tool's trace, and its importer has said the rest.
    let is_ours = !summary.is_imported;
    let nothing = no_events(summary).or_else(|| samples::notes::none_taken(summary));
    let advice = [nothing, no_gpu(summary)].into_iter().flatten();
    let mut notes: Vec<_> = advice.filter(|_| is_ours).collect();
    let skipped = summary.unreadable.iter().take(MAX_FILES_NAMED);
    notes.extend(skipped.map(|file| format!("skipped a file: {file}")));
    notes.extend(damage::notes(summary));
    notes.extend(coverage::notes(summary));
    notes.extend(endings::notes(summary));
    let (named, others) = (summary.symbol_troubles.iter(), summary.symbol_troubles.len());
    notes.extend(named.take(MAX_FILES_NAMED).map(|(path, trouble)| no_names(path, trouble)));
    let said = notes.clone();
    notes.extend(super::kernels::notes(summary).into_iter().filter(|note| !said.contains(note)));
    let mut note = |count, one, many, explanation| {
        if count > 0 {
            notes.push(format!("{} {explanation}", counted(count, one, many)));
        }
    };
    note(
        summary.unreadable.len().saturating_sub(MAX_FILES_NAMED) as u64,
        "more file was",
        "more files were",
        "skipped",
    );
    note(
        others.saturating_sub(MAX_FILES_NAMED) as u64,
        "more file has",
        "more files have",
        "functions that show as offsets",
    );
    note(
        summary.sum(|entry| entry.damaged_chunks),
        "chunk is",
        "chunks are",
        "damaged or missing, so some events are absent; if this is a copy, copy it again",
    );
    let is_cut = |count| count > MAX_OPEN_LISTED as u64;
    if is_cut(summary.sum(|entry| entry.open_calls))
        || is_cut(summary.sum(|entry| entry.open_kernels))
        || is_cut(summary.sum(|entry| entry.open_ranges))
    {
        notes.push(format!(
            "a report lists only {MAX_OPEN_LISTED} open calls, kernels or ranges; the Perfetto \
             export has them all"
        ));
    }
    notes
}

pub fn no_names(path: &Path, trouble: &Trouble) -> String {
    const PUT_BACK: &str = "report where the program ran, put the same file at that path, or \
        name its debug file's directory in ROCTAP_DEBUG_DIRS";
    let why = match trouble {
        Trouble::Unreadable(error) => format!("it cannot be read ({error}); {PUT_BACK}"),
        Trouble::Changed => {
            "it has changed since the run; put back the file that ran, name its debug file's \
             directory in ROCTAP_DEBUG_DIRS, or record again"
                .into()
        }
        Trouble::Stripped => {
            "it is stripped; install its debug file, name that one's directory in \
             ROCTAP_DEBUG_DIRS, or record a build that is not stripped"
                .into()
        }
        Trouble::Swollen => {
            return format!(
                "lines and inlined functions of {} may be missing: a compressed debug section claims \
                 over 250 times its size, or 4 GiB. If that is true, expand it with `objcopy \
                 --decompress-debug-sections`",
                path.display()
            );
        }
        Trouble::Refused(why) => {
            return format!(
                "generated code shows as [unknown]: {} is not used, because {why}; copy the \
                 process's own map into the recording's directory",
                path.display()
            );
        }
    };
    format!("functions of {} show as offsets, because {why}", path.display())
}

fn no_events(summary: &Summary) -> Option<String> {
    let processes = &summary.processes;
    let has_loss = summary.sum(|entry| entry.lost_events | entry.damaged_chunks) > 0;
    let has_tracer = processes.iter().any(|entry| entry.has_tracer);
    let none_taken = samples::notes::none_taken(summary);
    let stayed_paused = coverage::stayed_paused(summary);
    let why = if summary.has_events() {
        return None;
    } else if has_loss || !summary.unreadable.is_empty() {
        "no event could be read from the recording"
    } else if let Some(choice) = &summary.choice {
        let outcome =
            if processes.is_empty() { "no process" } else { "only processes with no event" };
        return Some(format!(
            "nothing was traced: {choice} chose {outcome}. Loosen that; a process counts as rank 0 \
             unless a launcher's variable gives its rank, and ROCTAP_LOG=1 has each say why it is \
             left out"
        ));
    } else if processes.is_empty() {
        NOT_LOADED
    } else if let Some(why) = stayed_paused.as_ref().or(none_taken.as_ref()) {
        why
    } else if processes.iter().any(|entry| entry.has_left_out) {
        ALL_LEFT_OUT
    } else if processes.iter().any(|entry| entry.process.filtered) {
        if has_tracer { NO_HOOK_OR_NOTHING_LEFT } else { NOTHING_LEFT }
    } else if processes.iter().all(|entry| entry.process.preloaded) {
        if has_tracer { NO_HOOK } else { NO_CALL }
    } else if has_tracer {
        "libroctap_preload.so was not loaded, and the hooks of -finstrument-functions are in it. \
         Set LD_PRELOAD as `roctap env` shows, or use `roctap record`"
    } else {
        "libroctap_preload.so was not loaded, and a runtime built without rocprofiler-register \
         needs it. Set LD_PRELOAD as `roctap env` shows, or use `roctap record`"
    };
    Some(format!("nothing was traced: {why}. {ASK_DOCTOR}"))
}

fn no_gpu(summary: &Summary) -> Option<String> {
    // Compiler-table calls only register code, and do not make the runtime look for a GPU.
    let used_hip = summary.api.rows().iter().any(|((domain, _), _)| domain == "HIP_RUNTIME_API");
    let gpu_evidence = summary.sum(|entry| entry.gpus as u64 | entry.kernels | entry.open_kernels);
    let cure = if summary.simulated() {
        "The virtual GPU did not start; check VKFD_ROOT, and that LD_PRELOAD still has it"
    } else {
        "Check the driver and your access to /dev/kfd, or record with --virtual-gpu"
    };
    (used_hip && gpu_evidence == 0).then(|| {
        format!("no GPU work was traced: the program called HIP, but no AMD GPU was found. {cure}")
    })
}
