//! Opens the INPUT of a subcommand that reads a recording.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use roctap_analysis::Recording;
use roctap_recording::FILE_EXTENSION;

use crate::launch::directory::VIRTUAL_GPU_FOLDER;
use crate::report::notes::NOT_LOADED;

/// A directory with no process file is a recording only if it holds nothing foreign either.
pub fn open(path: &Path) -> Result<Recording> {
    let recording = Recording::open(path)?;
    if recording.is_empty()
        && fs::read_dir(path)?.flatten().any(|entry| entry.file_name() != VIRTUAL_GPU_FOLDER)
    {
        bail!(
            "{} holds no .{FILE_EXTENSION} file; give the directory that `roctap record` wrote. \
             If this is it, {NOT_LOADED}",
            path.display()
        );
    }
    Ok(recording)
}
