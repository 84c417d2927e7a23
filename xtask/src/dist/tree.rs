//! Copies and archives trees of files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::NAME;
use crate::lint::is_foreign;
use crate::process;

/// Copies a file or a directory, without build output or history, and with files in place of links.
/// Each keeps its time, which is how cargo knows what to build again.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_dir() {
        for entry in from.read_dir()? {
            let entry = entry?;
            if !is_foreign(&entry.path()) {
                copy(&entry.path(), &to.join(entry.file_name()))?;
            }
        }
        return Ok(());
    }
    let copy_file = || {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        fs::copy(from, to)?;
        File::open(to)?.set_modified(from.metadata()?.modified()?)
    };
    copy_file().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

/// Makes a gzipped tar file with one directory, [`NAME`], which `fill` fills.
pub fn archive(file: PathBuf, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    // Not under target/, where cargo would take a package for a stray member of our workspace.
    let stage = tempfile::tempdir()?;
    fill(&stage.path().join(NAME))?;
    let draft = file.with_added_extension("draft");
    fs::create_dir_all(file.parent().unwrap_or(&file))?;
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--owner=0", "--group=0", "--numeric-owner", "--sort=name"]);
    tar.args(["--mode=u+w,go=rX", "--format=posix", "--pax-option=delete=atime,delete=ctime"]);
    process::capture(tar.arg("--file").arg(&draft).arg("-C").arg(stage.path()).arg(NAME))?;
    fs::rename(draft, &file)?;
    Ok(file)
}
