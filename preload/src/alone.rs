//! Tells the listeners when they must have no threads, and when they may start them again.
//!
//! Once [`prepare`] has run, nothing here allocates or takes a lock, so a child of `vfork` may call it.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use libc::{CLONE_NEWNS, CLONE_NEWTIME, CLONE_NEWUSER, CLONE_SIGHAND, CLONE_THREAD, CLONE_VM};
use libc::{gid_t, uid_t};
use roctap_plugin_api::program::{ROCTAP_PROGRAM_ALONE, ROCTAP_PROGRAM_ALONE_END};
use roctap_support::guard;

use crate::threads::tell;
use crate::wrap::wrap;
use crate::{interrupted, listeners};

wrap! {
    unshare(flags: c_int) => |call| alone_if(|| unshare_needs_it(flags), call);
    setns(file: c_int, kinds: c_int) => |call| alone_if(|| setns_needs_it(file, kinds), call);

    // glibc repeats these on every thread, and aborts if the results differ. They do once the caller
    // has changed its capabilities or `PR_SET_KEEPCAPS`, which each thread has for itself.
    setuid(user: uid_t) => alone;
    setgid(group: gid_t) => alone;
    seteuid(user: uid_t) => alone;
    setegid(group: gid_t) => alone;
    setreuid(real: uid_t, effective: uid_t) => alone;
    setregid(real: gid_t, effective: gid_t) => alone;
    setresuid(real: uid_t, effective: uid_t, saved: uid_t) => alone;
    setresgid(real: gid_t, effective: gid_t, saved: gid_t) => alone;
    setgroups(count: usize, groups: *const gid_t) => alone;
    initgroups(user: *const c_char, group: gid_t) => alone;

    fork() => forking_from_anywhere;
    // These two reach glibc's `fork` directly.
    daemon(keeps_directory: c_int, keeps_files: c_int) => forking;
    forkpty(master: *mut c_int, name: *mut c_char, modes: *const c_void, size: *const c_void) => forking;
}

fn alone(call: impl FnOnce() -> c_int) -> c_int {
    alone_if(|| true, call)
}

fn alone_if(is_needed: impl FnOnce() -> bool, call: impl FnOnce() -> c_int) -> c_int {
    // Starting a thread again may call `malloc`.
    if !(listeners::exist() && is_needed()) || interrupted::is_in_malloc() {
        return call();
    }
    tell(ROCTAP_PROGRAM_ALONE, ptr::null());
    let result = call();
    tell(ROCTAP_PROGRAM_ALONE_END, ptr::null());
    result
}

/// glibc's `fork` would wait for the lock that its caller holds, and a thread in the child would too.
fn forking_from_anywhere(call: impl FnOnce() -> c_int) -> c_int {
    interrupted::lockless_fork().map_or_else(|| forking(call), |fork| fork())
}

/// A child cannot safely make a thread until every `pthread_atfork` handler has let go of its locks.
fn forking(call: impl FnOnce() -> c_int) -> c_int {
    let result = call();
    if result == 0 && listeners::exist() {
        tell(ROCTAP_PROGRAM_ALONE_END, ptr::null());
    }
    result
}

fn unshare_needs_it(flags: c_int) -> bool {
    flags & (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM) != 0
}

fn setns_needs_it(file: c_int, kinds: c_int) -> bool {
    // SAFETY: the request takes no argument. Its failure gives -1, which stands for every kind.
    let ask = || unsafe { libc::syscall(libc::SYS_ioctl, file, libc::NS_GET_NSTYPE) as c_int };
    let actual = if kinds == 0 { guard(ask).unwrap_or(-1) } else { kinds };
    actual & (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWTIME) != 0
}
