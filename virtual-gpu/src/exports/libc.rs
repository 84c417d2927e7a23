//! libc's entry points for files: those that ROCr, rocm_smi, Python and Rust's `std::fs` use.
//!
//! `open` and `ioctl` are variadic in C. On x86-64 their optional argument arrives in the same
//! register as a fixed one, so it is always read and passed on. The functions are `C-unwind`
//! because `pthread_cancel` unwinds through them.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::{mem, ptr};

use libc::{off_t, syscall};
use roctap_support::c_name;

use super::next::Next;
use super::{failure, guarded, keeping_errno};
use crate::device::{self, Device};
use crate::log::warn;
use crate::{drm, ioctl, kfd, settings, sysfs};

/// Exports each of `$name`, which share a signature. In `$body`, `$next` calls the definition that
/// the name hides, or evaluates `$fallback` when none can be had.
macro_rules! interpose {
    ([$($name:ident),+] $signature:tt => $next:ident else $fallback:tt $body:block) => {
        $(interpose!($name $signature => $next else $fallback $body);)+
    };
    ($name:ident { fn($($arg:ident: $type:ty),*) -> $result:ty } => $next:ident else { $fallback:expr } $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($arg: $type),*) -> $result {
            static NEXT: Next = Next::new(c_name!($name));

            // Searching at load time keeps `dlsym`, which locks and clears `dlerror`, out of later calls.
            #[used]
            #[unsafe(link_section = ".init_array")]
            static SEARCH: extern "C" fn() = {
                extern "C" fn search() {
                    NEXT.get();
                }
                search
            };

            type Function = unsafe extern "C-unwind" fn($($type),*) -> $result;
            // SAFETY: the next definition has this signature, and the caller vouches for the
            // arguments as it would to libc.
            unsafe {
                let $next = |$($arg: $type),*| {
                    match mem::transmute::<*mut c_void, Option<Function>>(NEXT.get()) {
                        Some(next) => next($($arg),*),
                        None => $fallback,
                    }
                };
                $body
            }
        }
    };
}

interpose!([open, open64] { fn(path: *const c_char, flags: c_int, mode: c_uint) -> c_int }
=> next else { syscall(libc::SYS_open, path, flags, mode) as c_int } {
    let call = |path, is_link| next(path, if is_link { flags & !libc::O_NOFOLLOW } else { flags }, mode);
    open_device_node(path).unwrap_or_else(|| opened(path, call))
});

interpose!([fopen, fopen64] { fn(path: *const c_char, mode: *const c_char) -> *mut libc::FILE }
=> next else { failure(libc::ENOSYS, ptr::null_mut()) } {
    opened(path, |path, _| next(path, mode))
});

interpose!([opendir] { fn(path: *const c_char) -> *mut libc::DIR }
=> next else { failure(libc::ENOSYS, ptr::null_mut()) } {
    redirected(path, next)
});

interpose!([access] { fn(path: *const c_char, mode: c_int) -> c_int }
=> next else { syscall(libc::SYS_access, path, mode) as c_int } {
    redirected(path, |path| next(path, mode))
});

interpose!([stat, stat64] { fn(path: *const c_char, out: *mut c_void) -> c_int }
=> next else { syscall(libc::SYS_stat, path, out) as c_int } {
    redirected(path, |path| next(path, out))
});

// What `stat` became in programs that were built for glibc before 2.33.
interpose!([__xstat, __xstat64] { fn(version: c_int, path: *const c_char, out: *mut c_void) -> c_int }
=> next else { syscall(libc::SYS_stat, path, out) as c_int } {
    redirected(path, |path| next(version, path, out))
});

interpose!([statx]
{ fn(dir: c_int, path: *const c_char, flags: c_int, mask: c_uint, out: *mut c_void) -> c_int }
=> next else { syscall(libc::SYS_statx, dir, path, flags, mask, out) as c_int } {
    redirected(path, |path| next(dir, path, flags, mask, out))
});

interpose!([ioctl] { fn(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int }
=> next else { syscall(libc::SYS_ioctl, fd, request, argument) as c_int } {
    driver_ioctl(fd, request, argument).unwrap_or_else(|| next(fd, request, argument))
});

interpose!([mmap, mmap64]
{ fn(at: *mut c_void, bytes: usize, access: c_int, flags: c_int, fd: c_int, offset: off_t) -> *mut c_void }
=> next else { syscall(libc::SYS_mmap, at, bytes, access, flags, fd, offset) as *mut c_void } {
    map_buffer(at, fd, offset).unwrap_or_else(|| next(at, bytes, access, flags, fd, offset))
});

/// # Safety
/// `path` must be a C string, or null: Rust's `std` probes `statx` with that.
unsafe fn bytes_of<'a>(path: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if path.is_null() { b"" } else { unsafe { CStr::from_ptr(path) }.to_bytes() }
}

/// Makes a call with `path`, or with its place under `VKFD_ROOT` if it is one of the driver's.
///
/// # Safety
/// As for [`bytes_of`].
unsafe fn redirected<R>(path: *const c_char, call: impl FnOnce(*const c_char) -> R) -> R {
    // SAFETY: the caller's promise.
    let bytes = unsafe { bytes_of(path) };
    if sysfs::is_redirected(bytes)
        && let Ok(Some(moved)) = guarded(|| Ok(under_root(bytes)))
    {
        let result = call(moved.as_ptr());
        keeping_errno(|| drop(moved));
        return result;
    }
    call(path)
}

/// As [`redirected`], for a call that opens the file. One that follows the device is made afresh for
/// each reader, who so never sees half a value. `call` is told if its path is a link to that.
///
/// # Safety
/// As for [`bytes_of`].
unsafe fn opened<R>(path: *const c_char, call: impl FnOnce(*const c_char, bool) -> R) -> R {
    let open = |moved: *const c_char| {
        // SAFETY: both are C strings.
        let make = || unsafe { live_file(bytes_of(path), bytes_of(moved)) };
        if moved != path
            && let Ok(Some((file, link))) = guarded(|| Ok(make()))
        {
            let result = call(link.as_ptr(), true);
            keeping_errno(|| drop((file, link)));
            return result;
        }
        call(moved, false)
    };
    // SAFETY: the caller's promise.
    unsafe { redirected(path, open) }
}

/// A file in memory with the present value of `path`, and a link to it. If the tree's own file has
/// been removed, there is none.
#[cold]
fn live_file(path: &[u8], moved: &[u8]) -> Option<(File, CString)> {
    let value = sysfs::live_value(&settings::root()?, path)?;
    fs::metadata(OsStr::from_bytes(moved)).ok()?;
    let mut file = device::memory_file().ok()?;
    file.write_all(format!("{value}\n").as_bytes()).ok()?;
    // The thread may have a table of descriptors of its own.
    let link = CString::new(format!("/proc/thread-self/fd/{}", file.as_raw_fd())).ok()?;
    Some((file, link))
}

#[cold]
fn under_root(path: &[u8]) -> Option<CString> {
    let root = settings::root()?;
    if settings::tracing() {
        warn(format_args!("path {}", path.escape_ascii()));
    }
    // If this fails the call fails too, rather than show the machine's real GPUs.
    sysfs::prepare(&root);
    CString::new([&root.into_os_string().into_vec(), path].concat()).ok()
}

/// # Safety
/// As for [`bytes_of`].
unsafe fn open_device_node(path: *const c_char) -> Option<c_int> {
    // SAFETY: the caller's promise.
    let path = unsafe { bytes_of(path) };
    if path == b"/dev/kfd" || path.starts_with(b"/dev/dri/renderD") { open_device() } else { None }
}

/// A new descriptor for the device, or -1 with `errno` set. `None` if the library is inert.
pub(super) fn open_device() -> Option<c_int> {
    let opened = guarded(|| settings::root().map(|root| Device::open(&root)).transpose());
    opened.unwrap_or_else(|errno| failure(errno, Some(-1)))
}

/// # Safety
/// As for [`ioctl::serve`].
unsafe fn driver_ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> Option<c_int> {
    let [number, kind, ..] = request.to_le_bytes();
    if kind != kfd::IOCTL_TYPE && kind != drm::IOCTL_TYPE {
        return None;
    }
    let device = keeping_errno(|| Device::behind(fd))?;
    let served = guarded(|| {
        // SAFETY: the caller's promise.
        let served = unsafe {
            match kind {
                drm::IOCTL_TYPE => drm::serve(number, argument),
                _ => ioctl::serve(device, number, argument),
            }
        };
        device.log.trace(format_args!("ioctl {number:#04x} = {}", served.err().unwrap_or(0)));
        served
    });
    Some(served.map_or_else(|errno| failure(errno, -1), |()| 0))
}

/// A buffer's offset in the device file is its address, and it was backed when it was allocated.
/// Offset 0 is the doorbell page, which really is mapped from the file.
fn map_buffer(at: *mut c_void, fd: c_int, offset: off_t) -> Option<*mut c_void> {
    if offset == 0 {
        return None;
    }
    keeping_errno(|| Device::behind(fd))?;
    Some(if at as off_t == offset { at } else { failure(libc::EINVAL, libc::MAP_FAILED) })
}
