//! The one request to the graphics driver that is answered: which family a GPU belongs to.

use std::ffi::c_void;

use crate::gpu::FAMILY_GFX9;
use crate::kfd::Errno;

/// The type byte of every request.
pub const IOCTL_TYPE: u8 = b'd';

const AMDGPU_INFO: u8 = 0x45;
const QUERY_DEVICE: u32 = 0x16;

/// The start of `struct drm_amdgpu_info`.
#[repr(C)]
struct Query {
    answer: *mut u8,
    answer_bytes: u32,
    question: u32,
}

/// Serves one request. The answer is cut to the caller's size, and is zero but for the family.
///
/// # Safety
/// `argument` must be null or point to the request's structure, whose own pointer is valid.
pub unsafe fn serve(number: u8, argument: *mut c_void) -> Result<(), Errno> {
    if number != AMDGPU_INFO {
        return Err(libc::ENOTTY);
    }
    // SAFETY: the caller's promise.
    let query = unsafe { argument.cast::<Query>().as_ref() }.ok_or(libc::EFAULT)?;
    if query.question != QUERY_DEVICE || query.answer.is_null() {
        return Err(libc::EINVAL);
    }
    let device: [u32; 5] = [0, 0, 0, 0, FAMILY_GFX9];
    let bytes = size_of_val(&device).min(query.answer_bytes as usize);
    // SAFETY: the caller has room for that many bytes.
    unsafe { query.answer.copy_from_nonoverlapping(device.as_ptr().cast(), bytes) };
    Ok(())
}
