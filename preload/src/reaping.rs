//! Tells the plugins how the program's children ended, which a child that is killed cannot do itself.
//!
//! Once [`prepare`] has run, nothing allocates or takes a lock, so a handler of `SIGCHLD` may wait.

use std::ffi::c_int;

use libc::{id_t, idtype_t, pid_t, rusage, siginfo_t};

use crate::ending::tell_ending;
use crate::wrap::wrap;

wrap! {
    waitid(kind: idtype_t, id: id_t, info: *mut siginfo_t, options: c_int) => |call| with_info(info, call);
    wait(status: *mut c_int) => |_| with_status(status, |to| next::wait::call(to));
    waitpid(pid: pid_t, status: *mut c_int, options: c_int) => |_| with_status(status, |to| next::waitpid::call(pid, to, options));
    wait3(status: *mut c_int, options: c_int, usage: *mut rusage) => |_| with_status(status, |to| next::wait3::call(to, options, usage));
    wait4(pid: pid_t, status: *mut c_int, options: c_int, usage: *mut rusage) => |_| with_status(status, |to| next::wait4::call(pid, to, options, usage));
}

/// # Safety
/// `call` writes a status where it is told to, if it gives a child's id.
unsafe fn with_status(status: *mut c_int, call: impl FnOnce(*mut c_int) -> pid_t) -> pid_t {
    let mut unwanted = 0;
    let status = if status.is_null() { &raw mut unwanted } else { status };
    let child = call(status);
    if child > 0 {
        // SAFETY: the call has written there.
        tell_ending(child, unsafe { *status });
    }
    child
}

/// # Safety
/// `call` fills `info`, unless that is null or it fails.
unsafe fn with_info(info: *mut siginfo_t, call: impl FnOnce() -> c_int) -> c_int {
    let result = call();
    // SAFETY: the caller vouches for it, and these codes have these fields.
    unsafe {
        match info.as_ref().filter(|_| result == 0).map(|info| (info.si_code, info)) {
            Some((libc::CLD_EXITED, it)) => {
                tell_ending(it.si_pid(), libc::W_EXITCODE(it.si_status(), 0))
            }
            Some((libc::CLD_KILLED | libc::CLD_DUMPED, it)) => {
                tell_ending(it.si_pid(), libc::W_EXITCODE(0, it.si_status()))
            }
            _ => {}
        }
    }
    result
}
