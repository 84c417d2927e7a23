//! Unpacks the libraries to a directory that only their user can write.
//!
//! Its name follows from its contents, and a file gets its name only once it is whole. So any number of
//! processes on any number of machines may unpack at once, and what a purge has taken is put back.
//! Nothing is removed, as a running job may have it loaded.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use roctap_support::private;
use rustix::fs::{StatVfsMountFlags, statvfs};

/// The name that linkers and rocprofiler-register look for, and the file that it leads to.
const HOST_LINK: [&str; 2] = ["librocprofiler-sdk.so", "librocprofiler-sdk.so.1"];

/// How long to wait for another process, which may have been stopped, before doing its work too.
const PATIENCE: Duration = Duration::from_secs(30);

const CURE: &str = "set XDG_CACHE_HOME to a directory of your own from which programs may run, or \
                    install roctap's tarball, which needs no cache";

/// Which files must be looked for. If one is missing, all are.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// A few, for every rank of a job to check on a file server.
    Libraries,
    /// The headers and the pkg-config and CMake files too.
    Everything,
}

type Files<'a> = &'a [(&'a str, &'a [u8])];

/// The user's cache, by the XDG Base Directory Specification, which ignores relative paths.
pub fn home(variable: impl Fn(&str) -> Option<OsString>) -> Result<PathBuf> {
    let absolute = |name| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache"))).with_context(
        || {
            format!(
                "cannot unpack roctap's libraries, as HOME is not set to an absolute path; {CURE}"
            )
        },
    )
}

/// Returns `HOME/roctap/NAME`, with `files` in it.
pub fn unpack(home: &Path, name: &str, files: Files, need: Need) -> Result<PathBuf> {
    let directory = home.join("roctap").join(name);
    let fill = || {
        ensure!(
            !home.as_os_str().as_encoded_bytes().contains(&b':'),
            "the dynamic loader cannot be given a path with a colon"
        );
        if !home.is_dir() {
            private::create_directory(home)?;
        }
        private::check_path(home)?;
        [&home.join("roctap"), &directory].into_iter().try_for_each(|folder| claim(folder))?;
        let is_noexec = statvfs(&directory)?.f_flag.contains(StatVfsMountFlags::NOEXEC);
        ensure!(!is_noexec, "its file system is mounted noexec");
        if !is_whole(&directory, files, need) {
            let _turn = take_turn(&directory, || is_whole(&directory, files, need));
            if !is_whole(&directory, files, need) {
                write_missing(&directory, files)?;
            }
        }
        Ok(())
    };
    fill().map_err(|cause| {
        anyhow!("cannot unpack roctap's libraries to {}: {cause:#}; {CURE}", directory.display())
    })?;
    Ok(directory)
}

/// Makes or checks a folder from which code will be loaded.
fn claim(folder: &Path) -> Result<()> {
    if !private::has_folder(folder)? {
        private::create_folder(folder)?;
    }
    let is_shared = fs::metadata(folder)?.mode() & 0o022 != 0;
    ensure!(!is_shared, "other users can write {}", folder.display());
    Ok(())
}

fn is_library(path: &str) -> bool {
    !path.contains('/')
}

fn is_whole(directory: &Path, files: Files, need: Need) -> bool {
    let mut needed = files.iter().filter(|(path, _)| need == Need::Everything || is_library(path));
    needed.all(|(path, bytes)| is_written(&directory.join(path), bytes)) && has_link(directory)
}

fn is_written(file: &Path, bytes: &[u8]) -> bool {
    fs::symlink_metadata(file).is_ok_and(|it| it.is_file() && it.len() == bytes.len() as u64)
}

fn has_link(directory: &Path) -> bool {
    fs::read_link(directory.join(HOST_LINK[0])).is_ok_and(|to| to == Path::new(HOST_LINK[1]))
}

/// Spares a file server a thousand copies. Some have no locks, and nothing depends on this one.
fn take_turn(directory: &Path, is_done: impl Fn() -> bool) -> Option<File> {
    let mut options = File::options();
    let lock = options.create(true).append(true).mode(0o600).open(directory.join(".lock")).ok()?;
    let deadline = Instant::now() + PATIENCE;
    while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
        thread::sleep(Duration::from_millis(100));
        if is_done() || Instant::now() > deadline {
            return None;
        }
    }
    Some(lock)
}

fn write_missing(directory: &Path, files: Files) -> io::Result<()> {
    for (path, bytes) in files {
        let file = directory.join(path);
        if !is_written(&file, bytes) {
            write(&file, bytes, is_library(path))?;
        }
    }
    let link = directory.join(HOST_LINK[0]);
    if symlink(HOST_LINK[1], &link).is_err() && !has_link(directory) {
        let _ = fs::remove_file(&link);
        symlink(HOST_LINK[1], &link)
            .or_else(|error| has_link(directory).then_some(()).ok_or(error))?;
    }
    Ok(())
}

fn write(file: &Path, bytes: &[u8], is_library: bool) -> io::Result<()> {
    let folder = file.parent().ok_or(ErrorKind::InvalidInput)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    if is_library {
        draft.as_file().set_permissions(Permissions::from_mode(0o700))?;
        // After a crash, some file systems have the length of a file and not its data.
        draft.as_file().sync_all()?;
    }
    // A whole one is left alone: on NFS, replacing it would kill those that have it mapped.
    match draft.persist_noclobber(file) {
        Err(refused) if !is_written(file, bytes) => Ok(refused.file.persist(file).map(drop)?),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests;
