//! Files that reach their destination only when they are whole.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::{Builder, NamedTempFile, TempDir};

use crate::Error;

const DRAFT_PREFIX: &str = ".roctap-export-";

/// Replaces the file at `path` with what `write` writes, unless that fails.
///
/// A symbolic link is followed, and a pipe or device such as `/dev/stdout` is written in place.
/// So is `/dev/stdout` when it leads to a file, which the shell may be adding to.
pub fn replace_file<T>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<T, Error>,
) -> Result<T, Error> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return write(&mut File::create(path)?);
    }
    if path == Path::new("/dev/stdout") {
        return write(&mut io::stdout().lock());
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().unwrap_or(&path);
    // Asked first, so that the error names no draft.
    fs::metadata(directory)?;
    let mut draft = draft_in(directory)?;
    let result = write(draft.as_file_mut())?;
    draft.persist(&path).map_err(io::Error::from)?;
    Ok(result)
}

/// A hidden file, which is removed when dropped.
pub fn draft_in(directory: &Path) -> io::Result<NamedTempFile> {
    let permissions = Permissions::from_mode(0o666);
    Builder::new().prefix(DRAFT_PREFIX).permissions(permissions).tempfile_in(directory)
}

/// Creates `directory`, and inside it one for drafts that is removed when dropped.
pub fn drafts_in(directory: &Path) -> io::Result<TempDir> {
    fs::create_dir_all(directory)?;
    Builder::new().prefix(DRAFT_PREFIX).tempdir_in(directory)
}
