//! The few questions that only `libc` can ask.

use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

fn c_path(path: &Path) -> Option<CString> {
    CString::new(path.as_os_str().as_bytes()).ok()
}

/// How running this file would raise the user's privileges, which puts the loader on its guard.
pub fn gained_privilege(program: &Path) -> Option<&'static str> {
    let (file, path) = (fs::metadata(program).ok()?, c_path(program)?);
    // SAFETY: the strings are NUL-terminated, and a size of 0 asks only for the length.
    let (user, group, capability_bytes) = unsafe {
        let name = c"security.capability".as_ptr();
        (libc::getuid(), libc::getgid(), libc::getxattr(path.as_ptr(), name, [].as_mut_ptr(), 0))
    };
    if is_privilege_withheld(&path) {
        return None;
    }
    let has_bits = |bits| file.mode() & bits == bits;
    if has_bits(libc::S_ISUID) && file.uid() != user {
        Some("is setuid")
    } else if has_bits(libc::S_ISGID | libc::S_IXGRP) && file.gid() != group {
        Some("is setgid")
    } else {
        (capability_bytes > 0 && user != 0).then_some("has file capabilities")
    }
}

/// Containers often have `no_new_privs`, and shared file systems `nosuid`.
fn is_privilege_withheld(program: &CStr) -> bool {
    let mut status = MaybeUninit::uninit();
    // SAFETY: the request takes no pointer, and a successful `statvfs` fills `status`.
    unsafe {
        libc::prctl(libc::PR_GET_NO_NEW_PRIVS, 0_u64, 0_u64, 0_u64, 0_u64) == 1
            || libc::statvfs(program.as_ptr(), status.as_mut_ptr()) == 0
                && status.assume_init().f_flag & libc::ST_NOSUID != 0
    }
}

/// What the user may still write there, unless the file system does not say.
pub fn free_bytes(directory: &Path) -> Option<u64> {
    let (path, mut status) = (c_path(directory)?, MaybeUninit::uninit());
    // SAFETY: the path is NUL-terminated, and a successful call fills `status`.
    let status = unsafe {
        (libc::statvfs(path.as_ptr(), status.as_mut_ptr()) == 0).then(|| status.assume_init())
    }?;
    (status.f_blocks > 0).then(|| status.f_bavail.saturating_mul(status.f_frsize))
}

/// `ulimit -f`, if there is one.
pub fn file_size_limit() -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur)
}

/// Opens and closes the kind of perf event that the sampler gives each thread.
pub fn try_task_clock() -> io::Result<()> {
    const SOFTWARE: u64 = 1;
    const TASK_CLOCK: u64 = 1;
    const PERIOD_NS: u64 = 1_000_000;
    const DISABLED_AND_USER_ONLY: u64 = 1 | 1 << 5 | 1 << 6;
    // The first version of `perf_event_attr`, whose first word has its type and its size.
    let attributes =
        [SOFTWARE | 64 << 32, TASK_CLOCK, PERIOD_NS, 0, 0, DISABLED_AND_USER_ONLY, 0, 0];
    let (this_thread, any_cpu, no_group, flags) = (0_i64, -1_i64, -1_i64, 0_i64);
    // SAFETY: the attributes are valid for reading, and the descriptor is closed only once.
    unsafe {
        let call = libc::SYS_perf_event_open;
        match libc::syscall(call, &attributes, this_thread, any_cpu, no_group, flags) {
            -1 => return Err(io::Error::last_os_error()),
            event => libc::close(event as libc::c_int),
        };
    }
    Ok(())
}

fn look_up(library: *mut c_void, name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the handle is the loader's, and the name is NUL-terminated.
    Some(unsafe { libc::dlsym(library, name.as_ptr()) }).filter(|address| !address.is_null())
}

/// Makes one ROCTx call, if anything here defines ROCTx.
pub fn call_roctx() -> bool {
    let Some(address) = look_up(libc::RTLD_DEFAULT, c"roctxMarkA") else { return false };
    // SAFETY: this is the type of `roctxMarkA`.
    let mark: extern "C" fn(*const libc::c_char) = unsafe { std::mem::transmute(address) };
    mark(c"roctap doctor".as_ptr());
    true
}

/// Opens a HIP runtime and asks how many GPUs it has. The error is the loader's.
pub fn count_hip_devices(runtime: &Path) -> Result<u32, String> {
    let path = c_path(runtime).unwrap_or_default();
    // SAFETY: the path is NUL-terminated, and names the runtime that the user's program loads.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
    let address = (!library.is_null()).then(|| look_up(library, c"hipGetDeviceCount")).flatten();
    let Some(address) = address else {
        // SAFETY: the result is null or a string that lasts until the next loader call.
        let error = unsafe { libc::dlerror().as_ref().map(|text| CStr::from_ptr(text)) };
        return Err(error.unwrap_or_default().to_string_lossy().into());
    };
    // SAFETY: this is the type of `hipGetDeviceCount`.
    let get_count: extern "C" fn(&mut u32) -> i32 = unsafe { std::mem::transmute(address) };
    let mut count = 0;
    Ok(if get_count(&mut count) == 0 { count } else { 0 })
}
