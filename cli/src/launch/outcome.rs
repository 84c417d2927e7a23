//! Says what a run left. No failure here may change the exit status.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use roctap_analysis::{Recording, Summary};
use roctap_config::plugin;
use roctap_config::schema::QUIET;
use roctap_recording::Refusal;
use roctap_recording::ending::{Ending, Sighting};
use roctap_recording::read::{Header, process_files};
use roctap_support::clock_ns;

use super::{Setup, digest};
use crate::report::notes;
use crate::terminal::{counted, say, shell_word};

/// Tells the recording how the program ended, which began after `start_ns`.
pub fn note_ending(directory: &Path, pid: u32, start_ns: u64, status: ExitStatus) -> Option<()> {
    let time_ns = clock_ns(libc::CLOCK_BOOTTIME);
    let ending = Ending::of_wait_status(status.into_raw())?;
    // Thousands of ranks may share the directory, so the name comes before the header.
    let infix = format!("-{pid}-");
    let files = process_files(directory).ok()?.into_iter().filter_map(|file| {
        file.file_name()?.to_str()?.contains(&infix).then_some(())?;
        let Header { process, ending: own, .. } = Header::of(&file).ok()?;
        let is_childs =
            process.pid == pid && process.start_ns >= start_ns && process.still_runs().is_some();
        is_childs.then_some((process.exec_count, own, file))
    });
    let (_, own, last) = files.max()?;
    let is_news = Ending::of(own, Some(ending)) != own;
    is_news.then(|| Sighting { ending, time_ns }.write_to(&last))?.ok()
}

/// Of the ranks that share a directory one speaks, and for itself alone: the others may still run.
pub fn describe(setup: &Setup) {
    let Setup { directory, settings, launch, .. } = setup;
    let is_speaker = launch.as_ref().is_none_or(|launch| {
        let first = settings.ranks().first();
        launch.rank == if launch.size.is_some_and(|size| first < size) { first } else { 0 }
    });
    let is_chosen = launch.as_ref().is_none_or(|launch| settings.ranks().has(launch.rank));
    if !is_speaker && (directory.is_shared || !is_chosen) {
        return;
    }
    if !directory.absolute.exists() {
        let (shown, why) = (directory.path.display(), Refusal::DELETED);
        return say(format_args!("there is nothing in {shown}, as {why}"));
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
    let directory = shell_word(directory.path.as_os_str());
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
    // A dozen lines from each of a thousand ranks would bury the program's own.
    let is_wanted = is_speaker && !settings.is_on(&QUIET);
    let has_path = processes > 0 && is_wanted && digest::say_all(&recording, &summary);
    notes::explain(&summary).into_iter().for_each(say);
    if launch.is_none() && summary.choice.is_none() {
        missing_ranks(&recording).inspect(|note| say(note));
    }
    if processes > 0 {
        say(format_args!("next: roctap report {directory}"));
        if has_path || summary.has_links() {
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
