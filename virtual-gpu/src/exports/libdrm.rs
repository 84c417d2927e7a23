//! The libdrm functions with which the runtime opens a GPU's render node.
//!
//! Replacing them spares the device the graphics driver's ioctls. The handle of the virtual GPU is
//! the address of the [`Device`]; any other handle goes to the real library.

use std::ffi::{c_char, c_int, c_void};
use std::{mem, ptr};

use roctap_support::c_name;

use super::libc::open_device;
use super::{keeping_errno, next};
use crate::clock::GPU_HZ;
use crate::device::Device;
use crate::gpu::FAMILY_GFX9;

type Handle = *const Device;

/// `struct amdgpu_gpu_info` as 32-bit words.
type GpuInfo = [u32; 104];
const FAMILY_ID: usize = 3;
const GPU_COUNTER_KHZ: usize = 18;

/// Exports `$name`. Where `$ours` gives `None`, the call goes to `$library`, or returns `$missing`.
macro_rules! replace {
    ($library:literal fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty, else $missing:expr, $ours:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: $type),*) -> $result {
            type Function = unsafe extern "C" fn($($type),*) -> $result;
            // SAFETY: the real function has this signature, and the caller vouches for the
            // arguments as it would to libdrm.
            unsafe {
                $ours.unwrap_or_else(|| {
                    let real = keeping_errno(|| next::in_library($library, c_name!($name)));
                    let real = mem::transmute::<*mut c_void, Option<Function>>(real);
                    real.map_or($missing, |real| real($($arg),*))
                })
            }
        }
    };
}

fn device_of(handle: Handle) -> Option<&'static Device> {
    Device::current().filter(|&device| ptr::eq(device, handle))
}

replace!(c"libdrm.so.2" fn drmOpenRender(minor: c_int) -> c_int, else -libc::ENODEV, open_device());

replace!(c"libdrm.so.2" fn drmClose(fd: c_int) -> c_int, else -libc::ENODEV,
    keeping_errno(|| Device::behind(fd)).map(|_| libc::close(fd))
);

replace!(c"libdrm_amdgpu.so.1"
    fn amdgpu_device_initialize(fd: c_int, major: *mut u32, minor: *mut u32, out: *mut Handle) -> c_int,
    else -libc::ENODEV,
    keeping_errno(|| Device::behind(fd)).map(|device| {
        (*major, *minor, *out) = (3, 57, device);
        0
    })
);

replace!(c"libdrm_amdgpu.so.1" fn amdgpu_device_deinitialize(handle: Handle) -> c_int,
    else -libc::ENODEV,
    device_of(handle).map(|_| 0)
);

// The runtime closes its own descriptor in favour of this one, which must therefore stay open.
replace!(c"libdrm_amdgpu.so.1" fn amdgpu_device_get_fd(handle: Handle) -> c_int,
    else -libc::ENODEV,
    device_of(handle).map(Device::fd)
);

replace!(c"libdrm_amdgpu.so.1" fn amdgpu_get_marketing_name(handle: Handle) -> *const c_char,
    else ptr::null(),
    device_of(handle).map(|_| c"Virtual KFD GPU".as_ptr())
);

replace!(c"libdrm_amdgpu.so.1" fn amdgpu_query_gpu_info(handle: Handle, info: *mut GpuInfo) -> c_int,
    else -libc::ENODEV,
    device_of(handle).map(|_| {
        *info = [0; _];
        (*info)[FAMILY_ID] = FAMILY_GFX9;
        (*info)[GPU_COUNTER_KHZ] = (GPU_HZ / 1000) as u32;
        0
    })
);
