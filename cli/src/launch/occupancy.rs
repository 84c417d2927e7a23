//! Decides whether the recording in a directory may be replaced.
//!
//! `--force` never removes what a running process writes. Whether a process on another host still
//! runs cannot be seen from here.

use std::path::{Path, PathBuf};

use roctap_recording::Process;
use roctap_recording::read::ProcessFile;

use super::removal;
use crate::inspect::Fault;

/// Why `record` would refuse a directory that holds these process files of another run.
pub fn obstacle(path: &Path, files: &[PathBuf], force: bool) -> Option<Fault> {
    // Every rank of a large job may come here at once, only to be refused.
    const MOST_LOOKED_AT: usize = 64;
    let looked_at = if force { files } else { &files[..files.len().min(MOST_LOOKED_AT)] };
    if let Some(stranger) = removal::stranger(path, looked_at) {
        return Some(Fault {
            cause: format!(
                "{} has the name of a recording's file, but is none",
                stranger.display()
            ),
            cure: "choose another directory, or move that away".into(),
        });
    }
    let mut writers = looked_at.iter().filter_map(|file| ProcessFile::process_of(file).ok());
    let (what, cure) = if let Some(Process { pid, .. }) = writers.find(still_runs) {
        (format!(" that process {pid} is still writing"), "wait for it to end")
    } else if files.is_empty() || force {
        return None;
    } else {
        (String::new(), "add --force to replace it")
    };
    Some(Fault {
        cause: format!("{} already holds a recording{what}", path.display()),
        cure: format!("choose another directory, or {cure}"),
    })
}

/// After `roctap env`, this very command has a file in the directory, which is no obstacle.
fn still_runs(writer: &Process) -> bool {
    writer.pid != std::process::id() && writer.still_runs() == Some(true)
}
