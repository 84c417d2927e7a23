//! Reads the kernel's small files, through libc's `open` so that the virtual GPU can stand in.

use std::ffi::CString;
use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;

use crate::procfs;

/// The most that sysfs puts in a file.
const MAX_BYTES: usize = 4096;

/// A file's text, without the space around it.
pub fn text(path: &str) -> Option<String> {
    let mut bytes = vec![0; MAX_BYTES];
    // The kernel gives it all at once.
    let length = open(path)?.read(&mut bytes).ok()?;
    Some(str::from_utf8(&bytes[..length]).ok()?.trim().into())
}

/// The decimal number that is all of a file.
pub fn number(path: &str) -> Option<u64> {
    text(path)?.parse().ok()
}

/// Opening a sensor's file does not yet ask the device.
pub fn exists(path: &str) -> bool {
    open(path).is_some()
}

/// The names in a directory, but for hidden ones.
pub fn names(directory: &str) -> Vec<String> {
    let mut names = Vec::new();
    open(directory).map(|it| procfs::for_each_name(&it, |name| names.push(name.into())));
    names
}

fn open(path: &str) -> Option<File> {
    let path = CString::new(path).ok()?;
    // SAFETY: the path is NUL-terminated, and the descriptor is new.
    unsafe {
        let descriptor = libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor))
    }
}
