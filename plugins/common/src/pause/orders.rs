//! Reads the standing order of `roctap ctl` from the recording's directory.
//!
//! A look takes no descriptor, which the program may count on getting, and calls no `malloc`.

use std::ffi::CStr;
use std::io::{self, Write};
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use roctap_recording::window::{CONTROL_FILE, Order};

use crate::output;

const LOCAL_POLL_NS: u64 = 100_000_000;
const LEAST_SHARED_POLL_NS: u64 = 1_000_000_000;
/// So a whole job looks at most a thousand times a second.
const POLL_NS_PER_RANK: u64 = 1_000_000;
const LONGEST_POLL_NS: u64 = 60_000_000_000;

struct Status {
    bytes: u64,
    owner: u32,
    mode: u32,
}

/// The standing order, unless it is `known` or somebody else could have given it.
pub(super) fn newer(known: Order) -> Option<Order> {
    // The program may have given up its privileges since, or entered a user namespace.
    static FIRST_USER: OnceLock<u32> = OnceLock::new();
    // SAFETY: takes no argument.
    let user = unsafe { libc::geteuid() };
    let users = [*FIRST_USER.get_or_init(|| user), user];
    if known == Order::default() && is_shared() {
        // A client remembers that a name is absent until it sees that the directory has changed.
        with_path("", status);
    }
    let Status { bytes, owner, mode } = with_path(CONTROL_FILE, status)?;
    let is_trusted =
        mode & libc::S_IFMT == libc::S_IFREG && mode & 0o022 == 0 && users.contains(&owner);
    Some(Order(bytes)).filter(|&order| is_trusted && order != known)
}

/// Whether each look may be a request to a server.
pub(super) fn is_shared() -> bool {
    /// As in `linux/magic.h`: ext2 to ext4, XFS, Btrfs, tmpfs, ramfs, overlayfs and F2FS. Then ZFS.
    const LOCAL: [u32; 8] = [
        0xef53,
        0x5846_5342,
        0x9123_683e,
        0x0102_1994,
        0x8584_58f6,
        0x794c_7630,
        0xf2f5_2010,
        0x2fc1_2fc1,
    ];
    static IS_SHARED: OnceLock<bool> = OnceLock::new();
    let ask = |path: &CStr| {
        // SAFETY: zeros are a valid result, which the kernel fills in, and the path has a NUL.
        unsafe {
            let mut found: libc::statfs = mem::zeroed();
            let is_there = libc::syscall(libc::SYS_statfs, path.as_ptr(), &mut found) == 0;
            is_there.then(|| *IS_SHARED.get_or_init(|| !LOCAL.contains(&(found.f_type as u32))))
        }
    };
    IS_SHARED.get().copied().or_else(|| with_path("", ask)).unwrap_or(false)
}

pub(super) fn usual_poll_ns() -> u64 {
    poll_ns(is_shared(), output::rank_count())
}

fn poll_ns(is_shared: bool, ranks: u64) -> u64 {
    match is_shared {
        true => (ranks * POLL_NS_PER_RANK).clamp(LEAST_SHARED_POLL_NS, LONGEST_POLL_NS),
        false => LOCAL_POLL_NS,
    }
}

/// Lends the path of a name in the directory. Only a long one takes a page of the program's stack.
fn with_path<T>(name: &str, body: impl FnOnce(&CStr) -> Option<T>) -> Option<T> {
    const USUAL_BYTES: usize = 512;
    let parts = [output::place()?.as_os_str().as_bytes(), b"/", name.as_bytes(), b"\0"];
    match parts.iter().map(|part| part.len()).sum() {
        ..=USUAL_BYTES => with_joined::<USUAL_BYTES, _>(parts, body),
        _ => with_joined::<{ libc::PATH_MAX as usize }, _>(parts, body),
    }
}

#[inline(never)]
fn with_joined<const BYTES: usize, T>(
    parts: [&[u8]; 4],
    body: impl FnOnce(&CStr) -> Option<T>,
) -> Option<T> {
    let mut path = [0; BYTES];
    let mut rest = &mut path[..];
    parts.into_iter().try_for_each(|part| rest.write_all(part)).ok()?;
    body(CStr::from_bytes_until_nul(&path).ok()?)
}

/// Asks the server, and not a network file system's cache.
fn status(path: &CStr) -> Option<Status> {
    let flags = libc::AT_SYMLINK_NOFOLLOW | libc::AT_STATX_FORCE_SYNC;
    let mask = libc::STATX_TYPE | libc::STATX_MODE | libc::STATX_UID | libc::STATX_SIZE;
    // SAFETY: zeros are valid results, which the kernel fills in, and the path has a NUL.
    unsafe {
        let mut new: libc::statx = mem::zeroed();
        if libc::syscall(libc::SYS_statx, libc::AT_FDCWD, path.as_ptr(), flags, mask, &mut new) == 0
        {
            return Some(Status {
                bytes: new.stx_size,
                owner: new.stx_uid,
                mode: new.stx_mode.into(),
            });
        }
        // Old kernels and old containers have no `statx`.
        let is_refused =
            matches!(io::Error::last_os_error().raw_os_error()?, libc::ENOSYS | libc::EPERM);
        let mut old: libc::stat = mem::zeroed();
        (is_refused && libc::syscall(libc::SYS_lstat, path.as_ptr(), &mut old) == 0)
            .then_some(Status { bytes: old.st_size as u64, owner: old.st_uid, mode: old.st_mode })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_larger_job_looks_less_often_at_a_shared_file_system() {
        let looks_a_second = |ranks| ranks * 1_000_000_000 / poll_ns(true, ranks);
        assert_eq!([1, 64, 1000, 10_000, 60_000].map(looks_a_second), [1, 64, 1000, 1000, 1000]);
        assert_eq!(poll_ns(false, 10_000), LOCAL_POLL_NS);
    }
}
