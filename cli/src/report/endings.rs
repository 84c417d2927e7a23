//! Says how processes ended, and why they lost events.

use std::collections::{BTreeMap, BTreeSet};

use roctap_analysis::Summary;
use roctap_analysis::summary::ProcessSummary;
use roctap_recording::ending::Ending;
use serde::Serialize;

use crate::terminal::counted;

/// A process's `ending` in the JSON.
#[derive(Serialize)]
pub struct Fields {
    how: &'static str,
    status: Option<u8>,
    signal: Option<u8>,
    signal_name: Option<String>,
}

pub fn fields(ending: Ending) -> Fields {
    Fields {
        how: match ending {
            Ending::Exit(_) => "exit",
            Ending::ImmediateExit(_) => "_exit",
            Ending::Exec => "exec",
            Ending::Signal(_) => "signal",
        },
        status: ending.status(),
        signal: ending.signal().map(|signal| signal.0),
        signal_name: ending.signal().map(|signal| signal.to_string()),
    }
}

/// For the table of processes.
pub fn state(entry: &ProcessSummary) -> String {
    let state = match (entry.damaged_chunks, entry.complete) {
        (0, true) => "complete",
        (0, false) if entry.coverage.is_running => "running",
        (0, false) => "incomplete",
        (_, true) => "damaged",
        (_, false) => "incomplete, damaged",
    };
    match entry.ending.map(|ending| (ending.signal(), ending.status())) {
        Some((Some(signal), _)) => format!("{state} ({signal})"),
        Some((_, Some(status @ 1..))) => format!("{state} (status {status})"),
        _ => state.into(),
    }
}

/// One for each signal, and one for each cause of loss.
pub fn notes(summary: &Summary) -> Vec<String> {
    let (mut killed, mut lost, mut cramped) = (BTreeMap::new(), BTreeMap::new(), BTreeSet::new());
    for entry in &summary.processes {
        // An importer has said why its trace is cut off.
        if !(entry.complete || entry.coverage.is_running || summary.is_imported) {
            *killed.entry(entry.ending.and_then(Ending::signal)).or_insert(0) += 1;
        }
        if entry.coverage.flight.is_some_and(|flight| flight.dropped_bytes > 0) {
            cramped.extend(entry.refusal);
        }
        if entry.lost_events > 0 {
            let count = lost.entry(entry.refusal).or_insert(0);
            *count = entry.lost_events.saturating_add(*count);
        }
    }
    let killed = killed.into_iter().map(|(signal, count)| {
        let how = signal.map_or("killed, crashed or still running".into(), |signal| {
            format!("killed by {signal}")
        });
        let count = counted(count, "process is", "processes are");
        format!("{count} incomplete ({how}); what was recorded until then is kept")
    });
    let lost = lost.into_iter().map(|(refusal, count)| {
        let why = refusal.map_or(
            "; check the disk's free space, your quota, `ulimit -f`, `ulimit -v` and vm.max_map_count".into(),
            |refusal| format!(", as {refusal}"),
        );
        format!("{} lost while recording{why}", counted(count, "event was", "events were"))
    });
    let cramped = cramped.into_iter().map(|refusal| {
        format!("the flight recorder dropped events before it had reached its size, as {refusal}")
    });
    killed.chain(lost).chain(cramped).collect()
}
