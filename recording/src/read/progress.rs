//! How far this process's long work has come, for another thread to show.
//!
//! Work is measured in bytes of input, which the reader counts once for each chunk. There is one
//! count for the whole process, as its threads all work on one stage.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

static IS_WATCHED: AtomicBool = AtomicBool::new(false);
static STAGE: Mutex<(&str, u64)> = Mutex::new(("reading", 0));
static DONE_BYTES: AtomicU64 = AtomicU64::new(0);

/// What is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage {
    /// Such as `reading`.
    pub name: &'static str,
    /// How much it has read.
    pub done_bytes: u64,
    /// An estimate of how much it will read, or 0 if there is none.
    pub expected_bytes: u64,
}

/// Until this is called, [`begin`] does nothing.
pub fn watch() {
    IS_WATCHED.store(true, Relaxed);
}

/// Ends the stage before. The estimate may take a look at every file, so it is made only if needed.
pub fn begin(name: &'static str, expected_bytes: impl FnOnce() -> u64) {
    if IS_WATCHED.load(Relaxed) {
        let stage = (name, expected_bytes());
        let mut current = STAGE.lock().unwrap_or_else(PoisonError::into_inner);
        DONE_BYTES.store(0, Relaxed);
        *current = stage;
    }
}

/// Counts input that has been read.
pub fn advance(bytes: u64) {
    DONE_BYTES.fetch_add(bytes, Relaxed);
}

/// The current stage.
pub fn stage() -> Stage {
    let current = STAGE.lock().unwrap_or_else(PoisonError::into_inner);
    Stage { name: current.0, done_bytes: DONE_BYTES.load(Relaxed), expected_bytes: current.1 }
}

/// The size of some files together. Those that cannot be seen count as empty.
pub fn bytes_of(paths: impl IntoIterator<Item: AsRef<std::path::Path>>) -> u64 {
    let sizes = paths.into_iter().filter_map(|path| Some(path.as_ref().metadata().ok()?.len()));
    sizes.fold(0, u64::saturating_add)
}
