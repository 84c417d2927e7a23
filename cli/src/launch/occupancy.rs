//! Decides whether the recording in a directory may be replaced.
//!
//! `--force` never removes what a running process writes, or what another rank recorded. Whether
//! a process on another host still runs cannot be seen from here.

use std::fs;
use std::path::{Path, PathBuf};

use roctap_recording::Process;
use roctap_recording::read::ProcessFile;

use crate::inspect::Fault;

const ONE_EACH: &str = "If every rank runs roctap, give each its own, as with -o 'run/{rank}'";

/// Why `record`, as this rank, would refuse a directory that holds these process files.
pub fn obstacle(path: &Path, files: &[PathBuf], force: bool, rank: Option<u32>) -> Option<Fault> {
    let opened = files.iter().filter_map(|file| ProcessFile::open(file).ok());
    let writers: Vec<_> = opened.map(|file| file.process).collect();
    let (what, cure) = if let Some(other) = rank.and_then(|rank| other_rank(&writers, rank)) {
        (format!(" of rank {other}"), "remove it yourself")
    } else if let Some(Process { pid, .. }) = writers.iter().find(|writer| still_runs(writer)) {
        (format!(" that process {pid} is still writing"), "wait for it to end")
    } else if files.is_empty() || force {
        return None;
    } else {
        (String::new(), "add --force to replace it")
    };
    let ranks = rank.map(|_| format!(". {ONE_EACH}")).unwrap_or_default();
    Some(Fault {
        cause: format!("{} already holds a recording{what}", path.display()),
        cure: format!("choose another directory, or {cure}{ranks}"),
    })
}

/// A rank that recorded here on its own account. Those that `rank` launched do not count: Slurm
/// gives rank 0 to a batch script, and so to the `roctap record -- srun` in it.
fn other_rank(writers: &[Process], rank: u32) -> Option<u32> {
    let first = writers.iter().min_by_key(|writer| writer.start_unix_ns)?;
    let has_parent = |child: &Process| {
        writers.iter().any(|it| it.pid == child.parent_pid && it.boot_id == child.boot_id)
    };
    let is_launched = |writer: &Process| {
        first.rank == Some(rank) && (writer.program != first.program || has_parent(writer))
    };
    let others = writers.iter().filter(|writer| writer.rank != Some(rank));
    others.filter(|writer| !is_launched(writer)).find_map(|writer| writer.rank)
}

/// After `roctap env`, this very command has a file in the directory, which is no obstacle.
fn still_runs(writer: &Process) -> bool {
    let text =
        |path: &str| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let stat = text(&format!("/proc/{}/stat", writer.pid));
    // The state and the start time are the 1st and 20th fields after the program's name.
    let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
    writer.pid != std::process::id()
        && fields.get(19).and_then(|ticks| ticks.parse().ok()) == Some(writer.start_ticks)
        && fields[0] != "Z"
        && text("/proc/sys/kernel/random/boot_id").trim() == writer.boot_id
}
