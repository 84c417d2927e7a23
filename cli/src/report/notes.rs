//! Says what is missing from a recording and why, from the evidence in it.
//!
//! `record`, `report` and `export` all show these, so that they give one explanation.

use roctap_analysis::Summary;
use roctap_analysis::summary::MAX_OPEN_LISTED;
use roctap_config::filter::{ASK_DOCTOR, NOTHING_LEFT};

use crate::terminal::counted;

pub const SIMULATED: &str =
    "simulated: this ran on the virtual GPU, so its times say nothing about hardware";

pub const NOT_LOADED: &str = "no process loaded roctap's libraries. The loader skips LD_PRELOAD \
    for a statically linked or setuid program; record a dynamically linked build without setuid";

/// One sentence or two for each problem. A whole recording of a GPU program has none.
pub fn explain(summary: &Summary) -> Vec<String> {
    let mut notes: Vec<_> = [no_events(summary), no_gpu(summary)].into_iter().flatten().collect();
    notes.extend(summary.unreadable.iter().map(|file| format!("skipped a file: {file}")));
    let mut note = |count, one, many, explanation| {
        if count > 0 {
            notes.push(format!("{} {explanation}", counted(count, one, many)));
        }
    };
    note(
        summary.sum(|entry| (!entry.complete).into()),
        "process is",
        "processes are",
        "incomplete (killed, crashed or still running); what was recorded until then is kept",
    );
    note(
        summary.sum(|entry| entry.lost_events),
        "event was",
        "events were",
        "lost while recording; check the disk's free space, your quota and `ulimit -f`",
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

fn no_events(summary: &Summary) -> Option<String> {
    let processes = &summary.processes;
    let has_loss = summary.sum(|entry| entry.lost_events | entry.damaged_chunks) > 0;
    let why = if processes.iter().any(|entry| entry.has_events) {
        return None;
    } else if has_loss || !summary.unreadable.is_empty() {
        "no event could be read from the recording"
    } else if processes.is_empty() {
        NOT_LOADED
    } else if processes.iter().any(|entry| entry.process.filtered) {
        NOTHING_LEFT
    } else if processes.iter().all(|entry| entry.process.preloaded) {
        "the program made no HIP, HSA, ROCTx or RCCL call"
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
