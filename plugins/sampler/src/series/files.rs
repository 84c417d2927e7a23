//! Reads the kernel's small files, through libc's `open` so that the virtual GPU can stand in.

use std::ffi::CStr;
use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;

/// The most that sysfs puts in a file.
const MAX_BYTES: usize = 4096;

/// A file's text, without the space around it.
pub fn text(path: &str) -> Option<String> {
    let mut bytes = vec![0; MAX_BYTES];
    // The kernel gives it all at once.
    let length = File::open(path).ok()?.read(&mut bytes).ok()?;
    Some(str::from_utf8(&bytes[..length]).ok()?.trim().into())
}

/// The decimal number that is all of a file.
pub fn number(path: &str) -> Option<u64> {
    text(path)?.parse().ok()
}

/// Opening a sensor's file does not yet ask the device.
pub fn exists(path: &str) -> bool {
    File::open(path).is_ok()
}

/// The first names in a directory, but for hidden ones. `opendir` would call `malloc`.
pub fn names(directory: &str) -> Vec<String> {
    /// Offsets in `struct linux_dirent64`.
    const LENGTH: usize = 16;
    const NAME: usize = 19;
    let Ok(file) = File::open(directory) else { return Vec::new() };
    let mut bytes = vec![0_u8; MAX_BYTES];
    // SAFETY: the pointer and the length describe `bytes`.
    let filled = unsafe {
        libc::syscall(libc::SYS_getdents64, file.as_raw_fd(), bytes.as_mut_ptr(), bytes.len())
    };
    let mut rest = &bytes[..filled.max(0) as usize];
    let entries = std::iter::from_fn(|| {
        let length = u16::from_ne_bytes(*rest.get(LENGTH..)?.first_chunk()?);
        CStr::from_bytes_until_nul(rest.split_off(..length.into())?.get(NAME..)?).ok()
    });
    let names = entries.filter_map(|name| name.to_str().ok());
    names.filter(|name| !name.starts_with('.')).map(String::from).collect()
}
