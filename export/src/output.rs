//! Files that reach their destination only when they are whole.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use roctap_support::private;
use rustix::fs::{Advice, fadvise};
use tempfile::{Builder, NamedTempFile, TempDir};

use crate::Error;

const DRAFT_PREFIX: &str = ".roctap-export-";

/// Replaces the file at `path` with what `write` writes, unless that fails.
///
/// A symbolic link is followed unless it was [planted](private::check_path), and a pipe
/// or device such as `/dev/stdout` is written in place.
/// So is a descriptor that leads to a file, which the shell may be adding to.
pub fn replace_file<T>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<T, Error>,
) -> Result<T, Error> {
    private::check_path(path)?;
    match in_place(path)? {
        Some(mut out) => write(&mut out),
        None => {
            through_draft(path, |it| write(&mut Uncached { file: it.as_file_mut(), written: 0 }))
        }
    }
}

/// Like [`replace_file`], for a writer that needs a file's path. A pipe or device gets a copy.
pub fn replace_file_by_path(
    path: &Path,
    write: impl FnOnce(&Path) -> Result<(), Error>,
) -> Result<(), Error> {
    private::check_path(path)?;
    if let Some(mut out) = in_place(path)? {
        let mut scratch = NamedTempFile::with_prefix(DRAFT_PREFIX).map_err(Error::Scratch)?;
        write(scratch.path())?;
        return Ok(io::copy(&mut scratch, &mut out).map(drop)?);
    }
    through_draft(path, |draft| write(draft.path()))
}

fn in_place(path: &Path) -> io::Result<Option<Box<dyn Write>>> {
    let is_in = |folder| path.parent() == Some(Path::new(folder));
    Ok(if path == Path::new("/dev/stdout") {
        // It may be a socket, which cannot be opened by its name.
        Some(Box::new(File::from(io::stdout().as_fd().try_clone_to_owned()?)))
    } else if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        Some(Box::new(File::create(path)?))
    } else if path == Path::new("/dev/stderr") || is_in("/dev/fd") || is_in("/proc/self/fd") {
        Some(Box::new(File::options().append(true).open(path)?))
    } else {
        None
    })
}

fn through_draft<T>(
    path: &Path,
    write: impl FnOnce(&mut NamedTempFile) -> Result<T, Error>,
) -> Result<T, Error> {
    let path = follow_links(path)?;
    let directory = path.parent().unwrap_or(&path);
    // Asked first, so that the error names no draft.
    fs::metadata(directory)?;
    let mut draft = draft_for(&path)?;
    let result = write(&mut draft)?;
    draft.persist(&path).map_err(io::Error::from)?;
    Ok(result)
}

/// Sends all but the start of a large file on to the disk, and out of the page cache. There it would push
/// out the recording, and taking gigabytes of fresh pages can cost more than the export itself.
struct Uncached<'a> {
    file: &'a mut File,
    written: u64,
}

impl Write for Uncached<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const CACHED_BYTES: u64 = 64 << 20;
        const STEP_BYTES: u64 = 8 << 20;
        let (before, count) = (self.written, self.file.write(bytes)?);
        self.written += count as u64;
        if before > CACHED_BYTES && before / STEP_BYTES != self.written / STEP_BYTES {
            // It starts to write what is new, and drops what has been written. It is only advice.
            _ = fadvise(&self.file, CACHED_BYTES, None, Advice::DontNeed);
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Where a path leads, though nothing may be there yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path = path.with_file_name("").join(target);
    }
    Err(io::Error::other("its symbolic links lead in a circle"))
}

/// A hidden file beside `path`, which is removed when dropped. Nobody can read it who could not read
/// the file that it is to replace.
pub fn draft_for(path: &Path) -> io::Result<NamedTempFile> {
    let mut builder = Builder::new();
    builder.prefix(DRAFT_PREFIX).permissions(Permissions::from_mode(widest_mode(path)));
    builder.tempfile_in(path.parent().unwrap_or(path))
}

/// Moves a draft from [`drafts_in`] to its place, under the same rule.
pub fn publish(draft: &Path, path: &Path) -> io::Result<()> {
    let mode = fs::metadata(draft)?.permissions().mode() & widest_mode(path);
    // Not every file system has modes.
    let _ = fs::set_permissions(draft, Permissions::from_mode(mode));
    fs::rename(draft, path)
}

/// Creates `directory`, and inside it a private one for drafts that is removed when dropped.
pub fn drafts_in(directory: &Path) -> io::Result<TempDir> {
    create_directory(directory)?;
    let private = Permissions::from_mode(0o700);
    Builder::new().prefix(DRAFT_PREFIX).permissions(private).tempdir_in(directory)
}

/// Creates the directory that the user named, unless it is there.
pub fn create_directory(directory: &Path) -> io::Result<()> {
    private::check_path(directory)?;
    fs::create_dir_all(directory)
}

/// Fails if a directory whose name the export chose is a link, whoever made it.
pub fn refuse_link(folder: &Path) -> io::Result<()> {
    if !folder.is_symlink() {
        return Ok(());
    }
    let folder = folder.display();
    Err(io::Error::other(format!(
        "{folder} is a symbolic link, which is not followed; move it away"
    )))
}

fn widest_mode(replaced: &Path) -> u32 {
    let old = fs::symlink_metadata(replaced).map_or(0o666, |old| old.permissions().mode());
    old & 0o666 | 0o600
}
