//! Each way to install, from a copy of the sources that is gone before anything runs.
//!
//! The builds are not optimized, and share one directory so that the dependencies are compiled once.

mod cargo;
mod installed;
mod tarball;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use xtask::dist;

/// Calls `install` with a copy of the sources and the directory to build in, which it has to itself.
fn from_sources<R>(install: impl FnOnce(&Path, &Path) -> R) -> R {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    // One path, so that runs which fail leave one clone in cargo's home between them.
    let directory = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("install");
    let sources = directory.join("roctap");
    let _ = fs::remove_dir_all(&sources);
    dist::copy(xtask::root(), &sources).unwrap();
    let result = install(&sources, &directory);
    fs::remove_dir_all(sources).unwrap();
    result
}
