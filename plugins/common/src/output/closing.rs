//! Marks the file as finished, and tells the user what was recorded, or why nothing was.

use std::sync::atomic::Ordering::Relaxed;

use roctap_config::filter::{ASK_DOCTOR, NOTHING_LEFT};
use roctap_recording::Refusal;
use roctap_recording::write::{Recorder, leave_mark};
use roctap_support::{guard, say};

use super::{HAS_RUNTIME, IS_QUIET, PLUGIN, current, directory, existing_recorder, this_process};
use crate::{image, pause, streams};

/// Notes that the plugin ended in good order. This is async-signal-safe.
pub extern "C" fn finish_immediately() {
    guard(|| existing_recorder().map(Recorder::finish));
}

/// Like [`finish_immediately`], and says what was recorded.
pub fn finish() {
    finish_with("");
}

/// Like [`finish`], with a remark on the recording that follows its place.
pub fn finish_with(remark: &str) {
    streams::notice_fork();
    existing_recorder().filter(|_| image::is_followed()).map(Recorder::note_exiting);
    finish_immediately();
    let (Some(output), Some(directory)) = (current(), directory::settle()) else { return };
    if existing_recorder().is_some_and(Recorder::is_deleted) {
        let is_first = leave_mark(directory, &this_process(), Refusal::DELETED);
        // A launcher notices only if the whole directory is gone.
        if is_first && (!IS_QUIET.load(Relaxed) || directory.exists()) {
            say!("nothing is left in {}, as {}", directory.display(), Refusal::DELETED);
        }
        return;
    }
    if IS_QUIET.load(Relaxed) {
        return;
    }
    match (output.recorder.get(), output.has_events.load(Relaxed)) {
        (Some(Some(recorder)), true) => {
            let lost = match recorder.lost_events() {
                0 => String::new(),
                count => {
                    let why = recorder.refusal().map(|why| format!(" ({why})")).unwrap_or_default();
                    format!(", but lost {count} events that could not be written{why}")
                }
            };
            say!("recorded to {}{lost}{remark}; read it with `roctap report`", directory.display());
        }
        (Some(None), _) => {}
        _ if output.forks > 0 => {}
        _ => explain_empty_trace(),
    }
}

fn explain_empty_trace() {
    let process = this_process();
    let paused = pause::reasons_throughout().map(|reasons| reasons.explain_empty());
    let reason = if let Some(paused) = &paused {
        paused
    } else if process.filtered && HAS_RUNTIME.load(Relaxed) {
        NOTHING_LEFT
    } else if PLUGIN.get().is_some_and(|plugin| plugin.traces_functions) {
        match process.preloaded {
            true => {
                "it ran no function built with -finstrument-functions, began no region, and made no HIP, HSA, ROCTx or RCCL call"
            }
            false => "functions and regions are seen only with libroctap_preload.so in LD_PRELOAD",
        }
    } else if process.preloaded {
        "it made no HIP, HSA, ROCTx or RCCL call. For its own functions and regions, set ROCTAP_CONFIG=functions"
    } else {
        "no runtime reported a call. If its runtime lacks rocprofiler-register, add libroctap_preload.so to LD_PRELOAD"
    };
    say!("nothing was traced in {} (pid {}): {reason}. {ASK_DOCTOR}", process.program, process.pid);
}
