//! The one function of this library's own, with which a program makes the driver report an event.

use std::ffi::{c_char, c_int, c_uint};
use std::slice;

use super::{failure, guarded};
use crate::device::Device;

/// Returns the number of descriptors that took `text`, or -1 with `errno` set.
///
/// # Safety
/// `text` must be null or point to `bytes` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn vkfd_inject_event(
    gpu: c_uint,
    event: c_uint,
    text: *const c_char,
    bytes: usize,
) -> c_int {
    let injected = guarded(|| {
        let device = Device::current().filter(|device| device.is_ours()).ok_or(libc::ENODEV)?;
        let gpu = device.gpus().nth(gpu as usize).filter(|_| !text.is_null());
        let gpu = gpu.ok_or(libc::EINVAL)?;
        // SAFETY: the caller's promise.
        device.readers.inject(gpu, event, unsafe { slice::from_raw_parts(text.cast(), bytes) })
    });
    injected.map_or_else(|errno| failure(errno, -1), |count| count as c_int)
}
