//! Which directory this process records to. The first file settles it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, path};

/// The settings' directory or the usual one, and the one that the program has asked for. They are
/// absolute, so that the program may change directory.
static PLANNED: OnceLock<PathBuf> = OnceLock::new();
static REQUESTED: OnceLock<PathBuf> = OnceLock::new();

/// The one of them that the first file went to. Children of `fork` use it too.
static DIRECTORY: OnceLock<Option<&Path>> = OnceLock::new();

/// Takes the settings' directory, if they have one.
pub(super) fn plan(output: Option<&Path>) {
    PLANNED.get_or_init(|| {
        absolute(output.map_or_else(|| usual_directory(Path::new("")), Into::into))
    });
}

/// Whether something has made the planned one.
pub(super) fn is_made() -> bool {
    PLANNED.get().is_some_and(|directory| directory.exists())
}

/// Whether [`settle`] has run, here or in a parent.
pub(super) fn is_settled() -> bool {
    DIRECTORY.get().is_some()
}

/// Where a program of this name records when `output` is not set. A path with no file name, such
/// as `..` or an empty one, stands for this program.
pub fn usual_directory(program: &Path) -> PathBuf {
    // A file's name has at most 255 bytes.
    const MAX_NAME_BYTES: usize = 200;
    let own = env::current_exe().unwrap_or_default();
    let name = program.file_name().or(own.file_name()).unwrap_or_default().to_string_lossy();
    let name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].replace(char::is_control, "_");
    format!("roctap-{name}-{}", std::process::id()).into()
}

/// Records to `directory` instead. Only the first request counts, and only until a file is made.
pub fn redirect(directory: PathBuf) -> bool {
    !is_settled() && REQUESTED.set(absolute(directory)).is_ok()
}

fn absolute(directory: PathBuf) -> PathBuf {
    path::absolute(&directory).unwrap_or(directory)
}

/// Ends the choice, and gives the directory.
pub(super) fn settle() -> Option<&'static Path> {
    *DIRECTORY.get_or_init(|| Some(REQUESTED.get().or(PLANNED.get())?))
}

/// Where the file is or would be now. Unlike [`settle`], this leaves the choice open.
pub(crate) fn place() -> Option<&'static Path> {
    DIRECTORY.get().copied().unwrap_or_else(|| Some(REQUESTED.get().or(PLANNED.get())?))
}
