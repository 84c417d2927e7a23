//! Keeps what roctap writes to its owner, in directories that other users can write too.
//!
//! The kernel's `fs.protected_symlinks` may be off, and covers only directories like `/tmp`. These
//! checks come before the use, so they find what was planted, not what is swapped in meanwhile.
//! `docs/reference/security.md` has the rules.

use std::fs::{self, DirBuilder, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt};
use std::path::{self, Component, Path, PathBuf};

/// As many as Linux follows.
const MAX_LINKS: u32 = 40;

/// Fails if the way to `path` has a link or a pipe that another user has put in a shared directory.
/// Any other fault, such as a missing part, is left to whoever uses the path.
pub fn check_path(path: &Path) -> io::Result<()> {
    let Ok(path) = path::absolute(path) else { return Ok(()) };
    walk(&mut PathBuf::new(), &path, &mut 0, &is_trusted)
}

/// Makes a directory that the user has named, and any that lead to it, for the owner alone.
/// Gives `false` if something had that name.
pub fn create_directory(path: &Path) -> io::Result<bool> {
    check_path(path)?;
    let mut builder = DirBuilder::new();
    let made = builder.mode(0o700).create(path).or_else(|error| match path.parent() {
        Some(parent) if error.kind() == ErrorKind::NotFound => {
            builder.recursive(true).create(parent)?;
            builder.recursive(false).create(path)
        }
        _ => Err(error),
    });
    match made {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        made => made.map(|()| true),
    }
}

/// Makes a folder whose name roctap chose, for the owner alone, or [checks](has_folder) the one that is there.
pub fn create_folder(path: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => has_folder(path).map(drop),
        made => made,
    }
}

/// Whether a folder whose name roctap chose is there. It fails for a link, whoever made it, and for
/// another user's folder, in which anything may be one.
pub fn has_folder(path: &Path) -> io::Result<bool> {
    let found = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        found => found?,
    };
    let what = if found.is_symlink() {
        "is a symbolic link, which is not followed".into()
    } else if !found.is_dir() {
        "is not a directory".into()
    } else if !is_trusted(found.uid()) && owner_of_new_folder(path) != Some(found.uid()) {
        format!("belongs to user {}", found.uid())
    } else {
        return Ok(true);
    };
    Err(io::Error::other(format!("{} {what}; move it away", path.display())))
}

/// Some file systems give what is made to another user, as NFS does for root.
fn owner_of_new_folder(beside: &Path) -> Option<u32> {
    let now_ns = crate::clock_ns(libc::CLOCK_REALTIME);
    let trial = beside.with_added_extension(format!("{}-{now_ns}", crate::thread_id()));
    DirBuilder::new().mode(0o700).create(&trial).ok()?;
    let found = fs::symlink_metadata(&trial);
    let _ = fs::remove_dir(trial);
    Some(found.ok()?.uid())
}

/// In a user namespace, root has the id that the root directory shows.
fn is_trusted(user: u32) -> bool {
    // SAFETY: takes no argument.
    [0, unsafe { libc::geteuid() }].contains(&user)
        || fs::metadata("/").is_ok_and(|root| root.uid() == user)
}

/// Resolves `rest` from `real`, which has no link in it, as the kernel would.
fn walk(
    real: &mut PathBuf,
    rest: &Path,
    links: &mut u32,
    trusts: &impl Fn(u32) -> bool,
) -> io::Result<()> {
    for part in rest.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            _ => real.push(part),
        }
        let Component::Normal(_) = part else { continue };
        let Ok(found) = fs::symlink_metadata(&real) else { continue };
        let is_pipe = found.file_type().is_fifo();
        if (found.is_symlink() || is_pipe) && !trusts(found.uid()) && is_exposed(real, trusts) {
            return Err(refusal(real, &found));
        }
        if found.is_symlink() && *links < MAX_LINKS {
            let Ok(target) = fs::read_link(&real) else { continue };
            *links += 1;
            real.pop();
            walk(real, &target, links, trusts)?;
        }
    }
    Ok(())
}

/// Whether it is in a directory that others can write, or in one that they have made in such a one.
fn is_exposed(path: &Path, trusts: &impl Fn(u32) -> bool) -> bool {
    let is_shared = |directory: &Metadata| directory.mode() & 0o022 != 0;
    let mut above = path.ancestors().skip(1).filter_map(|it| fs::metadata(it).ok());
    above.find(|it| is_shared(it) || trusts(it.uid())).is_some_and(|it| is_shared(&it))
}

#[cold]
fn refusal(path: &Path, found: &Metadata) -> io::Error {
    let (what, cure) = match fs::read_link(path) {
        Ok(target) => ("symbolic link", format!("if you mean {}, name that", target.display())),
        Err(_) => ("pipe", "give another name".into()),
    };
    let (path, user) = (path.display(), found.uid());
    io::Error::other(format!("{path} is user {user}'s {what} in a shared directory; {cure}"))
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_strangers_link_is_found_however_the_path_reaches_it() {
        let place = tempfile::tempdir().unwrap();
        let at = |name: &str| place.path().canonicalize().unwrap().join(name);
        fs::create_dir_all(at("shared/theirs")).unwrap();
        fs::set_permissions(at("shared"), Permissions::from_mode(0o770)).unwrap();
        fs::set_permissions(at("shared/theirs"), Permissions::from_mode(0o755)).unwrap();
        for (name, target) in [("shared/link", "."), ("shared/theirs/link", "."), ("loop", "loop")]
        {
            symlink(target, at(name)).unwrap();
        }
        let passes = |name, is_trusted: bool| {
            walk(&mut PathBuf::new(), &at(name), &mut 0, &|_| is_trusted).is_ok()
        };
        for name in ["shared/link", "shared/link/a/b", "no/../shared/./link", "shared/theirs/link"]
        {
            assert_eq!([passes(name, true), passes(name, false)], [true, false], "{name}");
        }
        assert!(passes("shared/theirs/new", false) && passes("loop/a", true));
    }
}
