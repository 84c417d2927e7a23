//! Finds the processes that this roctap converts, in a directory that other ranks may still write.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{fs, io};

use roctap_recording::Process;
use roctap_recording::read::{ProcessFile, process_files};
use roctap_support::launch::Launch;

use crate::launch::Setup;

/// A process as its last image has it, and the files of all its images.
pub type Found = (Process, Vec<PathBuf>);

/// In the order in which they started. `child` is the id of the program that roctap ran.
pub fn own(setup: &Setup, child: u32) -> io::Result<Vec<Found>> {
    let mut files = process_files(&setup.directory.path)?;
    let sharer = setup.launch.as_ref().filter(|_| setup.directory.is_shared);
    if sharer.is_some() {
        // Thousands of ranks may share the directory, so the name comes before the header.
        let host = fs::read_to_string("/proc/sys/kernel/hostname")?.trim().to_owned();
        let name = Process { host, ..Process::default() }.file_name();
        let start = name.split_inclusive('-').next().unwrap_or_default().as_bytes();
        files
            .retain(|it| it.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(start)));
    }
    let read = |file: PathBuf| Some((ProcessFile::process_of(&file).ok()?, file));
    let mut images = Vec::from_iter(files.into_iter().filter_map(read));
    images.sort_by_key(|(it, _)| (it.host.clone(), it.start_ticks, it.pid, it.exec_count));
    let by_process = images.chunk_by(|a, b| a.0.same_process(&b.0));
    let found = |images: &[(Process, PathBuf)]| {
        (images[images.len() - 1].0.clone(), images.iter().map(|it| it.1.clone()).collect())
    };
    let all = by_process.map(found).collect();
    Ok(match sharer {
        Some(launch) => started_here(all, child, launch),
        None => all,
    })
}

/// The child's descendants, whatever ranks they give themselves. Where a process between left no
/// file, the rank decides.
fn started_here(mut all: Vec<Found>, child: u32, launch: &Launch) -> Vec<Found> {
    let place = |it: &Process, pid| (it.host.clone(), it.pid_namespace, pid);
    let by_pid = HashMap::<_, _>::from_iter(all.iter().map(|(it, _)| (place(it, it.pid), it)));
    let is_child = |it: &Process| it.pid == child && it.parent_pid == std::process::id();
    let has_own_rank = |it: &Process| {
        it.rank == Some(launch.rank) && it.rank_count.is_none_or(|it| Some(it) == launch.size)
    };
    // MPI may number the ranks otherwise than their launcher does.
    let are_ranks_alike = all.iter().all(|(it, _)| !is_child(it) || has_own_rank(it));
    let is_own = |process: &Process| {
        let parent = |it: &&Process| by_pid.get(&place(it, it.parent_pid)).copied();
        // Ids that were used twice could lead in a circle.
        let line = std::iter::successors(Some(process), parent).take(all.len());
        let top = line.reduce(|found, above| if is_child(found) { found } else { above });
        top.is_some_and(|top| {
            is_child(top) || top.parent_pid == child || are_ranks_alike && has_own_rank(top)
        })
    };
    let mut verdicts = Vec::from_iter(all.iter().map(|(it, _)| is_own(it))).into_iter();
    all.retain(|_| verdicts.next() == Some(true));
    all
}
