//! Says what a run left. No failure here may change the exit status.

use std::collections::BTreeSet;

use roctap_analysis::{Recording, Summary};
use roctap_config::plugin;
use roctap_recording::read::process_files;

use super::Setup;
use crate::report::notes;
use crate::terminal::{counted, say, shell_word};

/// Of the ranks that share a directory one speaks, and for itself alone: the others may still run.
pub fn describe(setup: &Setup) {
    let Setup { directory, settings, launch, .. } = setup;
    if let Some(launch) = launch {
        let first = settings.ranks().first();
        let speaker = if launch.size.is_some_and(|size| first < size) { first } else { 0 };
        if launch.rank != speaker && (directory.is_shared || !settings.ranks().has(launch.rank)) {
            return;
        }
    }
    if !settings.plugins().iter().any(|item| plugin::bundled_file(item).is_some())
        && process_files(&directory.path).is_ok_and(|files| files.is_empty())
    {
        return say(
            "nothing was recorded, as `plugins` does not name api-trace, tracer, sampler or critical-trace",
        );
    }
    let mut recording = match Recording::open(&directory.path) {
        Ok(recording) => recording.chosen_by(settings.choice_of_processes()),
        Err(error) => return say(error),
    };
    let sharer = launch.as_ref().filter(|_| directory.is_shared);
    if let Some(own) = sharer {
        recording.retain(|process| process.rank == Some(own.rank));
    }
    let summary = Summary::with_trees(&recording, 0);
    let quoted = shell_word(directory.path.as_os_str());
    let directory = String::from_utf8_lossy(&quoted);
    let processes = summary.sum(|entry| entry.has_events.into());
    let contents = notes::contents(&summary);
    let source = counted(processes, "process", "processes");
    match sharer.map(|own| own.rank) {
        Some(rank) if processes == 0 => {
            say(format_args!("the ranks record in {directory}, and this is about rank {rank}"))
        }
        Some(rank) => say(format_args!(
            "rank {rank} recorded {contents} from {source} in {directory}, which all ranks share"
        )),
        None if processes > 0 => {
            say(format_args!("recorded {contents} from {source} in {directory}"))
        }
        None => {}
    }
    if processes > 0 && summary.simulated() {
        say(notes::SIMULATED);
    }
    notes::explain(&summary).into_iter().for_each(say);
    if launch.is_none() && summary.choice.is_none() {
        missing_ranks(&recording).inspect(|note| say(note));
    }
    if processes > 0 {
        say(format_args!("next: roctap report {directory}"));
        if summary.has_links() {
            say(format_args!("next: roctap critical-path {directory}"));
        }
    }
}

/// Ranks on other nodes run as if nothing were wrong when the variables do not reach them.
fn missing_ranks(recording: &Recording) -> Option<String> {
    let launched = recording.processes().filter_map(|process| process.rank_count).max()?;
    let found: BTreeSet<_> = recording.processes().filter_map(|process| process.rank).collect();
    (found.len() < launched as usize).then(|| {
        format!(
            "only {} of the {launched} ranks recorded here. Other nodes need this directory and \
             roctap's variables, which OpenMPI passes on only with -x; or have the launcher run \
             `roctap record`",
            found.len()
        )
    })
}
