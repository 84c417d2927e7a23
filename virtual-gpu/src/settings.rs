//! The environment variables. They are read on use, so nothing depends on a constructor having run.

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::gpu::MAX_GPUS;
use crate::kfd::{self, Errno};
use crate::log::warn;

const DEFAULT_GPUS: u32 = 2;

/// `VKFD_ROOT`: the directory that holds the driver's sysfs files. Without it the library is inert.
pub fn root() -> Option<PathBuf> {
    variable(c"VKFD_ROOT").map(PathBuf::from)
}

/// `VKFD_LOG`: the file that gets one line per kernel or copy.
pub fn log_file() -> Option<PathBuf> {
    variable(c"VKFD_LOG").map(PathBuf::from)
}

/// `VKFD_TRACE`: whether to print every ioctl, packet and redirected path.
pub fn tracing() -> bool {
    variable(c"VKFD_TRACE").is_some()
}

/// `VKFD_GPUS`: how many GPUs a newly written topology has.
pub fn gpus() -> Result<u32, String> {
    let Some(text) = variable(c"VKFD_GPUS") else { return Ok(DEFAULT_GPUS) };
    let count = text.to_str().and_then(|text| text.parse().ok());
    count
        .filter(|count| (1..=MAX_GPUS).contains(count))
        .ok_or_else(|| format!("VKFD_GPUS is {text:?}; set it to a number from 1 to {MAX_GPUS}"))
}

/// `VKFD_MINOR_VERSION`: the version of the driver's interface that the device claims.
pub fn minor_version() -> Result<u32, Errno> {
    let Some(text) = variable(c"VKFD_MINOR_VERSION") else { return Ok(kfd::MINOR_VERSION) };
    text.to_str().and_then(|text| text.parse().ok()).ok_or_else(|| {
        warn(format_args!("VKFD_MINOR_VERSION is {text:?}; set it to a whole number, such as 15"));
        libc::EINVAL
    })
}

/// `VKFD_SMALL_BAR`: whether a newly written topology has GPUs whose memory the host cannot reach.
pub fn has_small_bar() -> bool {
    variable(c"VKFD_SMALL_BAR").is_some()
}

/// `VKFD_CLOCK_ERROR_NS`: how late the runtime's conversion makes the GPUs' times.
pub fn clock_error_ns() -> Result<i64, Errno> {
    let Some(text) = variable(c"VKFD_CLOCK_ERROR_NS") else { return Ok(0) };
    text.to_str().and_then(|text| text.parse().ok()).ok_or_else(|| {
        warn(format_args!(
            "VKFD_CLOCK_ERROR_NS is {text:?}; set it to a whole number, such as -5000"
        ));
        libc::EINVAL
    })
}

/// An empty variable counts as unset.
fn variable(name: &CStr) -> Option<OsString> {
    // SAFETY: `getenv` returns null or a C string, which is copied at once.
    let value = unsafe { CStr::from_ptr(libc::getenv(name.as_ptr()).as_ref()?) };
    (!value.is_empty()).then(|| OsStr::from_bytes(value.to_bytes()).to_owned())
}
