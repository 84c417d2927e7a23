//! Finds what there is to copy, before anything is written.

use std::collections::BTreeSet;
use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use roctap_recording::FILE_EXTENSION;
use roctap_recording::read::{MAX_DEPTH, process_files_below};

use crate::terminal::say;

pub struct Sources {
    pub process_files: Vec<PathBuf>,
    /// The `perf-PID.map` files beside them.
    pub maps: Vec<PathBuf>,
}

impl Sources {
    /// Refuses an `output` that would change one of them.
    pub fn find(sources: &[PathBuf], output: &Path) -> Result<Self> {
        let (resolved, mut process_files) = (resolve(output)?, Vec::new());
        for source in sources {
            let shown = source.display();
            let failure = || format!("cannot read {shown}");
            let real = source.canonicalize().with_context(failure)?;
            let is_in_output = real.is_file() && real.parent() == Some(&resolved);
            ensure!(
                !is_in_output && !resolved.starts_with(&real),
                "merging into {} would change the source {shown}; give -o a directory outside the \
                 sources. To add to a recording, name it only after -o",
                output.display()
            );
            let found = process_files_below(source).with_context(failure)?;
            if found.is_empty() {
                say(format_args!(
                    "{shown} holds no .{FILE_EXTENSION} file, down to {MAX_DEPTH} levels below it"
                ));
            }
            process_files.extend(found);
        }
        ensure!(
            !process_files.is_empty(),
            "there is nothing to merge; give the directories that `roctap record` wrote"
        );
        let directories: BTreeSet<_> =
            process_files.iter().map(|it| it.with_file_name(".")).collect();
        let beside = directories.iter().flat_map(fs::read_dir).flatten().flatten();
        let mut maps: Vec<_> = beside.map(|entry| entry.path()).filter(|it| is_map(it)).collect();
        maps.sort();
        Ok(Self { process_files, maps })
    }
}

fn is_map(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let pid = name.strip_prefix("perf-").and_then(|rest| rest.strip_suffix(".map"));
    pid.is_some_and(|pid| pid.parse::<u32>().is_ok()) && path.is_file()
}

/// The real path of a directory that may not exist yet.
fn resolve(path: &Path) -> Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for part in &path::absolute(path).context("cannot find the current directory")? {
        if part == ".." {
            resolved.pop();
        } else {
            resolved.push(part);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    Ok(resolved)
}
