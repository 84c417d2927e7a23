//! Directories that are filled once and then shared by any number of threads and processes.
//!
//! A stamp, written last, says that a directory is whole and what it holds. One without the right
//! stamp is removed and filled again, so an interrupted install or a changed pin needs no cleaning.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::process::progress;
use crate::workspace::root;

const STAMP: &str = ".installed";

/// Returns `target/tools/NAME`, which `install` creates unless it already holds `contents`.
pub fn tool(
    name: &str,
    contents: &str,
    install: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    // Resolved, so that work trees can share one copy through a link.
    let tools = root().join("target/tools");
    let dir = tools.canonicalize().unwrap_or(tools).join(name);
    fill_once(&dir, contents, install).with_context(|| format!("cannot install {contents}"))?;
    Ok(dir)
}

fn fill_once(dir: &Path, contents: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    // Installed files embed their own path, so a directory that has moved is stale too.
    let stamp = format!("{contents}\n{}\n", dir.display());
    let is_whole = || fs::read_to_string(dir.join(STAMP)).is_ok_and(|found| found == stamp);
    if is_whole() {
        return Ok(());
    }
    let lock = lock_file(dir)?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            progress(&format!("Waiting for another install into {}", dir.display()));
            lock.lock()?;
        }
        other => other?,
    }
    if is_whole() {
        return Ok(());
    }
    progress(&format!("Installing {contents} into {}", dir.display()));
    if dir.join(STAMP).exists() {
        fs::remove_file(dir.join(STAMP))?;
    }
    remove_dir(dir)?;
    install(dir)?;
    Ok(fs::write(dir.join(STAMP), &stamp)?)
}

/// Opens the lock file that guards `path`, without taking the lock.
pub fn lock_file(path: &Path) -> Result<File> {
    let path = path.with_added_extension("lock");
    let create = || {
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        File::create(&path)
    };
    create().with_context(|| format!("cannot create {}", path.display()))
}

/// Removes a directory tree that may not exist.
pub fn remove_dir(dir: &Path) -> Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.with_context(|| format!("cannot remove {}", dir.display())),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};
    use std::thread;

    use super::*;

    fn put(dir: &Path, file: &str) -> Result<()> {
        fs::create_dir(dir)?;
        Ok(fs::write(dir.join(file), "")?)
    }

    #[test]
    fn concurrent_callers_install_once() {
        let temp = tempfile::tempdir().unwrap();
        let (dir, installs) = (temp.path().join("tool"), AtomicU32::new(0));
        let install = |dir: &Path| {
            installs.fetch_add(1, Ordering::Relaxed);
            put(dir, "file")
        };
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    fill_once(&dir, "v1", install).unwrap();
                    assert!(dir.join("file").exists());
                });
            }
        });
        assert_eq!(installs.into_inner(), 1);
    }

    #[test]
    fn a_broken_install_or_a_new_pin_starts_afresh() {
        let temp = tempfile::tempdir().unwrap();
        let dir = temp.path().join("tool");
        let present = || ["half", "v1", "v2"].map(|file| dir.join(file).exists());
        let broken = |dir: &Path| put(dir, "half").and(Err(anyhow::anyhow!("interrupted")));
        fill_once(&dir, "v1", broken).unwrap_err();
        fill_once(&dir, "v1", |dir| put(dir, "v1")).unwrap();
        assert_eq!(present(), [false, true, false]);
        fill_once(&dir, "v2", |dir| put(dir, "v2")).unwrap();
        assert_eq!(present(), [false, false, true]);
    }
}
